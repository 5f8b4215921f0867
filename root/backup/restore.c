/* `hutch restore`: prepares an empty state folder for the jailed job that unpacks a backup. */
#include "root/backup/restore.h"

#include <sys/param.h>

#include "lib/io.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/images.h"
#include "proto/layout.h"
#include "root/backup/command.h"
#include "root/common/image_draft.h"
#include "root/common/image_users.h"
#include "root/common/state.h"
#include "root/fs/storage.h"

#define FORMAT_FILE STATE_DIR "/format"
/* In that file until all is there. No server starts on it, and the next restore begins afresh. */
#define UNFINISHED "restoring\n"

/* They are root's alone until `hutch up` gives them their owners. */
static const char *const folders[] = { SANDBOXES_DIR, LAYERS_DIR,  RELEASED_DIR,
                                       DATABASE_DIR,  HISTORY_DIR, SECRETS_DIR };

/* Sandboxes go one by one, because nothing can be moved from one quota's project to another. */
static int undo(struct error *err)
{
    int status = 0;
    owned_dir DIR *sandboxes = dir_open(AT_FDCWD, SANDBOXES_DIR);
    for (struct dirent *entry; sandboxes && status == 0 && (entry = dir_next(sandboxes));) {
        owned_mem char *path = xformat(SANDBOXES_DIR "/%s", entry->d_name);
        status = storage_remove(path);
    }
    for (size_t i = 0; i < COUNT_OF(folders) && status == 0; i++)
        status = tree_remove(AT_FDCWD, folders[i]);
    if (status < 0 || tree_remove(AT_FDCWD, STATE_DIR "/" CA_FILE_NAME) < 0 ||
        tree_remove(AT_FDCWD, FORMAT_FILE ".new") < 0 || tree_remove(AT_FDCWD, FORMAT_FILE) < 0)
        return error_errno(err, "remove what an unfinished restore left");
    return 0;
}

static int check_empty(const char *path, struct error *err)
{
    owned_buffer struct buffer stamp = { 0 };
    file_load(AT_FDCWD, FORMAT_FILE, &stamp, err);
    if (text_equal(stamp.data, UNFINISHED) && undo(err) < 0)
        return error_result(err);

    owned_dir DIR *dir = dir_open(AT_FDCWD, STATE_DIR);
    if (!dir)
        return error_errno(err, "list %s", path);
    for (struct dirent *entry; (entry = dir_next(dir));) {
        if (!text_equal(entry->d_name, "lost+found"))
            return error_set(err, EEXIST,
                             "%s is not empty; give an empty or new folder with --state-dir", path);
    }
    return 0;
}

/* A jail has no calls for subvolumes and quotas. Returns when the job has ended. */
static int make_sandbox_folders(int job, struct error *err)
{
    for (char id[SANDBOX_ID_SIZE + 1] = ""; await_input(job, err) == 0;) {
        if (read(job, id, SANDBOX_ID_SIZE) != SANDBOX_ID_SIZE || !sandbox_id_valid(id))
            return 0;
        owned_mem char *path = xformat(SANDBOXES_DIR "/%s", id);
        owned_fd int folder = storage_make(path, err);
        if (folder < 0 || write_all(job, "", 1) < 0)
            return folder < 0 ? folder : 0;
    }
    return error_result(err);
}

static int unpack(struct backup_job *job, int input, int omissions, int draft, int builds,
                  struct error *err)
{
    owned_fd int ours = -1, theirs = -1, archive = -1;
    owned_fd int pump = socket_pair(SOCK_SEQPACKET, &ours, &theirs, err)
                            ?: pump_into_pipe(dup(input), &archive, err);
    owned_jail_call struct jail_call call = jail_call_of("restore", job, sizeof(*job));
    call.program = BACKUP_JOBS_PROGRAM;
    call.input = archive;
    call.output = theirs;
    call.errors = omissions;

    int status = MIN(pump, 0);
    for (size_t i = 0; i < COUNT_OF(folders) && status == 0; i++)
        status = jail_show(&call, basename(folders[i]), AT_FDCWD, folders[i], err);
    if (status < 0 || jail_show(&call, "draft", draft, ".", err) < 0 ||
        jail_show(&call, IMAGE_BUILDS, builds, ".", err) < 0 || jail_call_start(&call, err) < 0)
        return error_result(err);
    drop_fd(&theirs);
    if (make_sandbox_folders(ours, err) < 0)
        return error_result(err);
    drop_fd(&ours);
    return jail_call_wait(&call, err);
}

/* The builds stay held until `hutch image prune` knows of the state folder that needs them. */
static int run_jobs(int input, int omissions, const char *path, const char *images,
                    struct error *err)
{
    owned_image_draft struct image_draft draft = NO_IMAGE_DRAFT;
    if (image_draft_begin(images, &draft, err) < 0)
        return error_result(err);
    owned_fd int builds = images_hold(images);
    if (builds < 0)
        return error_errno(err, "hold the builds in %s", images);

    /* What the first job gives back is untrusted, so each has its own. */
    struct backup_job first = { 0 }, second = { 0 };
    snprintf(first.image_dir, sizeof(first.image_dir), "%s", draft.folder);
    snprintf(second.draft, sizeof(second.draft), "%s", basename(draft.path));
    owned_jail_call struct jail_call call = jail_call_of("finish-restore", &second, sizeof(second));
    call.program = BACKUP_JOBS_PROGRAM;
    if (unpack(&first, input, omissions, draft.dir, builds, err) < 0 ||
        jail_show(&call, "state", AT_FDCWD, STATE_DIR, err) < 0 ||
        jail_show(&call, "images", AT_FDCWD, images, err) < 0 ||
        jail_show(&call, IMAGE_BUILDS, builds, ".", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);

    /* The host's users can reach this file, so it gets nothing but its text from the backup. */
    owned_buffer struct buffer ca = { 0 };
    if (file_load(draft.dir, CA_FILE_NAME, &ca, err) == 0 &&
        file_store(STATE_DIR "/" CA_FILE_NAME, buffer_text(&ca), 0644, err) < 0)
        return error_result(err);
    return image_users_add(images, path, err);
}

static int fill(int input, const char *path, const char *images, struct error *err)
{
    if (file_store(FORMAT_FILE, UNFINISHED, 0644, err) < 0)
        return error_result(err);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (mkdir(folders[i], 0700) < 0)
            return error_errno(err, "make %s%s", path, folders[i] + strlen(STATE_DIR));
    }

    owned_fd int omissions = messages_open();
    if (run_jobs(input, omissions, path, images, err) < 0 || state_stamp(err) < 0)
        return error_result(err);

    int status = messages_print(omissions, stderr) ? EXIT_INCOMPLETE : EXIT_SUCCESS;
    owned_mem char *default_build = images_find(images, DEFAULT_IMAGE);
    if (!default_build)
        complain("the server needs an image named \"" DEFAULT_IMAGE "\"; `make run` builds it");
    return status;
}

static int open_input(const char *file, struct error *err)
{
    if (!file && isatty(STDIN_FILENO))
        return error_set(err, EINVAL, "standard input is a terminal; redirect it, or name a file");
    int input = file ? open(file, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    return input < 0 ? error_errno(err, "cannot read %s", file ?: "standard input") : input;
}

int run_restore(const struct invocation *invocation, struct error *err)
{
    struct arguments arguments;
    owned_mem char *path = NULL;
    owned_fd int input =
        command_prepare(invocation, &arguments, err) ?: open_input(arguments.file, err);
    owned_fd int lock = input < 0 ? input : state_lock(arguments.state, &path, err);
    if (lock < 0 || state_bind(path, err) < 0 || check_empty(path, err) < 0)
        return error_result(err);

    /* Until it is checked, what the job makes could be a set-id program in a folder open to all. */
    struct stat before;
    if (fstat(lock, &before) < 0 || fchmod(lock, 0700) < 0)
        return error_errno(err, "close %s to other users", path);

    struct error leftovers;
    int status = fill(input, path, arguments.images, err);
    if (status < 0 && undo(&leftovers) < 0)
        complain(leftovers.text);
    else
        fchmod(lock, before.st_mode);
    return status;
}
