/* `hutch backup`: opens the state folder and the file for the job that writes the archive. */
#include "root/backup/backup.h"

#include <libgen.h>
#include <sys/file.h>

#include "lib/io.h"
#include "lib/random.h"
#include "lib/socket.h"
#include "lib/tree.h"
#include "proto/images.h"
#include "proto/layout.h"
#include "root/backup/command.h"
#include "root/common/state.h"

struct instance {
    int folder;     /* without a server it is locked, so that none starts */
    int supervisor; /* with one */
    char *scratch;
};

static void instance_close(struct instance *instance)
{
    struct supervisor_reply last;
    if (shutdown(instance->supervisor, SHUT_WR) == 0) {
        while (read(instance->supervisor, &last, sizeof(last)) > 0)
            continue;
    }
    if (instance->scratch)
        tree_remove(AT_FDCWD, instance->scratch);
    free(instance->scratch);
    drop_fd(&instance->supervisor);
    drop_fd(&instance->folder);
}

/* Without a supervisor nothing can hold them still. */
static int refuse_running_sandboxes(struct error *err)
{
    owned_dir DIR *guests = dir_open(AT_FDCWD, GUESTS_DIR);
    for (struct dirent *entry; guests && (entry = dir_next(guests));) {
        owned_mem char *path = xformat(GUESTS_DIR "/%s", entry->d_name);
        owned_fd int guest = socket_dial(path, SOCK_STREAM, err);
        if (guest >= 0 || guest == -EAGAIN)
            return error_set(err, EBUSY,
                             "the server was killed, and its sandboxes still run; start it again");
    }
    return 0;
}

static int call_supervisor(struct instance *instance, const char *scratch, uint64_t reserve,
                           struct error *err)
{
    struct supervisor_request request = { .op = SUPERVISOR_BACKUP, .snapshot.headroom = reserve };
    struct supervisor_reply reply;
    memcpy(request.snapshot.id, scratch, SNAPSHOT_ID_SIZE);

    int peer = instance->supervisor = socket_dial(SUPERVISOR_SOCKET, SOCK_SEQPACKET, err);
    if (peer < 0 || write(peer, &request, sizeof(request)) < 0)
        return error_set(err, EAGAIN, SERVER_CHANGING);
    if (await_input(peer, err) < 0)
        return error_result(err);
    if (read(peer, &reply, sizeof(reply)) <= 0)
        return error_set(err, EAGAIN, SERVER_CHANGING);
    if (reply.error.code)
        return error_set(err, EPROTO,
                         "the server refuses (%.200s); if it is an older Hutch, stop or restart it",
                         reply.error.text);
    return 0;
}

/* Binds the folder at STATE_DIR. */
static int instance_open(struct instance *instance, const char *path, struct backup_job *job,
                         struct error *err)
{
    instance->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    job->live = flock(instance->folder, LOCK_SH | LOCK_NB) < 0;
    if (state_check(JOB_CHECK_FOR_BACKUP, path, err) < 0 || state_bind(path, err) < 0)
        return error_result(err);

    random_name(job->draft, SNAPSHOT_ID_SIZE, SNAPSHOT_ID_PREFIX);
    instance->scratch = xformat(TRASH_DIR "/%s", job->draft);
    return job->live ? call_supervisor(instance, job->draft, job->reserve, err)
                     : refuse_running_sandboxes(err);
}

/* The job runs as the database's owner, and can write nowhere else than the workers can. */
static int show_folders(struct jail_call *call, const struct instance *instance, const char *images,
                        struct error *err)
{
    struct stat owner;
    owned_mem char *scratch = xformat("%s/db", instance->scratch);
    if (stat(DATABASE_DIR, &owner) < 0 || make_path(scratch, 0700) < 0 ||
        chown(scratch, owner.st_uid, owner.st_gid) < 0)
        return error_errno(err, "make a folder for the database's copy in the state folder");

    if (jail_show(call, "state", AT_FDCWD, STATE_DIR, err) < 0 ||
        jail_show(call, "secrets", AT_FDCWD, SECRETS_DIR, err) < 0 ||
        jail_show(call, "db", AT_FDCWD, DATABASE_DIR, err) < 0 ||
        jail_show(call, "scratch", AT_FDCWD, scratch, err) < 0 ||
        (access(HISTORY_DIR, F_OK) == 0 &&
         jail_show(call, "history", AT_FDCWD, HISTORY_DIR, err) < 0) ||
        (instance->supervisor >= 0 && jail_show(call, "locks", AT_FDCWD, WORKER_DISK_DIR, err) < 0))
        return error_result(err);

    /* If they are missing, the job names each build that it needs. */
    owned_mem char *builds = xformat("%s/" IMAGE_BUILDS, images);
    if (access(builds, F_OK) < 0)
        return 0;
    return jail_show(call, "images", AT_FDCWD, images, err)
               ?: jail_show(call, IMAGE_BUILDS, AT_FDCWD, builds, err);
}

static int run_job(struct jail_call *call, int output, struct error *err)
{
    int archive = jail_call_start_piped(call, &call->output, err);
    owned_fd int pump = archive < 0 ? archive : pump_start(archive, dup(output), err);
    if (pump < 0 || await_input(pump, err) < 0)
        return error_result(err);
    if (pump_wait(pump) < 0)
        return error_errno(err, "write the archive");
    return jail_call_wait(call, err);
}

static int write_backup(const struct arguments *arguments, const json_t *options, int output,
                        struct error *err)
{
    struct backup_job job = { .with_images = !json_get_flag(options, "no-images") };
    snprintf(job.image_dir, sizeof(job.image_dir), "%s", arguments->images);

    job.reserve = (uint64_t)json_get_integer(options, "disk-reserve");
    owned_by(instance_close) struct instance instance = { .folder = -1, .supervisor = -1 };
    owned_jail_call struct jail_call call = jail_call_of("backup", &job, sizeof(job));
    call.program = BACKUP_JOBS_PROGRAM;
    if (instance_open(&instance, arguments->state, &job, err) < 0 ||
        show_folders(&call, &instance, arguments->images, err) < 0)
        return error_result(err);

    owned_fd int omissions = messages_open();
    call.input = instance.supervisor;
    call.errors = omissions;
    int status = run_job(&call, output, err);
    return messages_print(omissions, stderr) && status == 0 ? EXIT_INCOMPLETE : status;
}

/* The file takes its name only when it is whole and on disk. */
static int write_file(const struct arguments *arguments, const json_t *options, struct error *err)
{
    const char *file = arguments->file;
    struct stat info;
    if (lstat(file, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(err, EEXIST,
                         "%s is not a regular file; name one, or give \"-\" and redirect", file);

    owned_mem char *draft = xformat("%s.draft-XXXXXX", file), *folder = xstrdup(file);
    owned_fd int output = mkostemp(draft, O_CLOEXEC);
    if (output < 0)
        return error_errno(err, "cannot write %s", file);

    int status = write_backup(arguments, options, output, err);
    if (status >= 0 &&
        (fsync(output) < 0 || rename(draft, file) < 0 || sync_folder(dirname(folder)) < 0))
        status = error_errno(err, "cannot write %s", file);
    if (status < 0)
        unlink(draft);
    return status;
}

int run_backup(const struct invocation *invocation, struct error *err)
{
    struct arguments arguments;
    if (command_prepare(invocation, &arguments, err) < 0)
        return error_result(err);
    if (arguments.file)
        return write_file(&arguments, invocation->options, err);
    if (isatty(STDOUT_FILENO))
        return error_set(err, EINVAL, "standard output is a terminal; redirect it, or name a file");
    return write_backup(&arguments, invocation->options, STDOUT_FILENO, err);
}
