#include "root/supervisor/sandboxed/broker/broker.h"

#include <limits.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "lib/io.h"
#include "lib/seccomp.h"
#include "lib/text.h"
#include "root/fs/caps.h"
#include "root/fs/confined/brokered_calls.h"
#include "root/supervisor/sandboxed/broker/target.h"

#define SET_ID (S_ISUID | S_ISGID)

/* In the sandbox's user namespace: to read a caller's arguments, and to take on its rights. */
static const uint64_t capabilities =
    CAP(SYS_PTRACE) | CAP(SETUID) | CAP(SETGID) | CAP(DAC_OVERRIDE) | CAP(FOWNER) | CAP(FSETID);

static const char allowed_calls[] =
    "poll ppoll ioctl read pread64 write close fcntl openat mknodat fchmodat setxattr statx "
    "capget capset setgroups setfsuid setfsgid umask clock_gettime futex "
    "brk mmap munmap mremap madvise rt_sigprocmask restart_syscall sigaltstack exit_group";

static struct buffer own_mounts; /* their ids, each a uint64_t */

struct request {
    const struct brokered_call *call;
    const __u64 *arguments; /* those after the file's */
    uint64_t id;

    /* The file: `path` from `start`, or `start` itself if `path` is NULL. */
    int start;
    char *path;
    bool follows;

    char path_copy[PATH_MAX], name[XATTR_NAME_MAX + 1], value[XATTR_SIZE_MAX];
};

static int outcome(int result)
{
    return result < 0 ? -errno : result;
}

/* Whether it is on the sandbox's overlay or in its /dev/shm. What cannot be told is not. */
static bool is_own(int file)
{
    struct statx info;
    if (statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &info) < 0)
        return false;

    const struct buffer *ids = &own_mounts;
    for (size_t at = 0; at < ids->size; at += sizeof(info.stx_mnt_id)) {
        if (memcmp(ids->data + at, &info.stx_mnt_id, sizeof(info.stx_mnt_id)) == 0)
            return true;
    }
    return false;
}

static int open_file(const struct request *request)
{
    if (!request->path)
        return outcome(fcntl(request->start, F_DUPFD, 0));
    return outcome(
        openat(request->start, request->path, O_PATH | (request->follows ? 0 : O_NOFOLLOW)));
}

/* For a file to be made, which must be one of the sandbox's own. */
static int open_own_parent(const struct request *request, const char **name)
{
    const char *path = request->path ?: "";
    *name = basename(path);
    owned_mem char *folder = xformat("%.*s.", (int)(*name - path), path);
    owned_fd int parent = openat(request->start, folder, O_PATH);
    if (parent < 0)
        return -errno;
    return is_own(parent) ? take_fd(&parent) : -EPERM;
}

/* An O_PATH descriptor takes neither call below. Our working folder is /proc/self/fd. */
static char *name_of(int file)
{
    return xformat("%d", file);
}

static int change_mode(const struct request *request)
{
    mode_t mode = request->arguments[0] & ALLPERMS;
    struct statx info;
    owned_fd int file = open_file(request);
    if (file < 0)
        return file;
    if (statx(file, "", AT_EMPTY_PATH, STATX_MODE | STATX_TYPE, &info) < 0)
        return -errno;
    if (S_ISLNK(info.stx_mode))
        return -EOPNOTSUPP;

    /* chmod(1) passes on the bits that a folder has, and on a folder they run nothing. */
    bool only_keeps = S_ISDIR(info.stx_mode) && !(mode & SET_ID & ~info.stx_mode);
    if (!only_keeps && !is_own(file))
        return -EPERM;
    owned_mem char *name = name_of(file);
    return outcome(fchmodat(AT_FDCWD, name, mode, 0));
}

static int set_attribute(const struct request *request)
{
    owned_fd int file = open_file(request);
    if (file < 0)
        return file;

    /* An ACL can name only the sandbox's ids, so it grants no more than a mode can. */
    bool harmless =
        text_after(request->name, "user.") || text_after(request->name, "system.posix_acl_");
    if (!harmless && !is_own(file))
        return -EOPNOTSUPP;
    owned_mem char *name = name_of(file);
    return outcome(setxattr(name, request->name, request->value, request->arguments[2],
                            (int)request->arguments[3]));
}

static int make_node(const struct request *request)
{
    const char *name;
    owned_fd int parent = open_own_parent(request, &name);
    if (parent < 0)
        return parent;
    return outcome(
        mknodat(parent, name, (uint16_t)request->arguments[0], (uint32_t)request->arguments[1]));
}

/* Returns the caller's new descriptor. A link could lead out of the folder that was checked. */
static int create_file(const struct request *request, int flags, mode_t mode)
{
    const char *name = ".";
    bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
    owned_fd int folder = nameless ? open_file(request) : open_own_parent(request, &name);
    if (folder < 0)
        return folder;
    if (!is_own(folder))
        return -EPERM;

    owned_fd int file = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK, mode & ALLPERMS);
    if (file < 0 || fcntl(file, F_SETFL, flags) < 0)
        return -errno;

    struct seccomp_notif_addfd gift = {
        .id = request->id,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = (uint32_t)file,
        .newfd_flags = flags & O_CLOEXEC,
    };
    return outcome(ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_ADDFD, &gift));
}

static int perform(const struct request *request)
{
    const __u64 *arguments = request->arguments;
    switch (request->call->action) {
    case CALL_CHMOD:
    case CALL_CHMOD_WITH_FLAGS:
        return change_mode(request);
    case CALL_MKNOD:
        return make_node(request);
    case CALL_CREAT:
        return create_file(request, O_CREAT | O_WRONLY | O_TRUNC, (mode_t)arguments[0]);
    case CALL_OPEN:
        return create_file(request, (int)arguments[0], (mode_t)arguments[1]);
    case CALL_SETXATTR:
        return set_attribute(request);
    }
    return -ENOSYS;
}

/* libc reaches a descriptor's file by such a path, and to us "self" is another process. */
static void resolve_own_descriptor(struct request *request, int *fd)
{
    const char *number =
        text_after(request->path, "/proc/self/fd/") ?: text_after(request->path, "/dev/fd/");
    char *end = NULL;
    long parsed = number ? strtol(number, &end, 10) : -1;
    if (parsed < 0 || parsed > INT_MAX || end == number || (*end != '/' && *end != '\0'))
        return;

    *fd = (int)parsed;
    end += strspn(end, "/");
    request->path = *end ? end : NULL;
}

static int copy_file_arguments(struct request *request, const struct target *target,
                               const __u64 *arguments)
{
    enum file_argument form = request->call->file;
    int fd = form == FILE_FD || form == FILE_AT ? (int)arguments[0] : AT_FDCWD;
    request->arguments = arguments + file_argument_count(form);
    int flags = request->call->action == CALL_CHMOD_WITH_FLAGS ? (int)request->arguments[1] : 0;
    request->follows = form != FILE_LINK && !(flags & AT_SYMLINK_NOFOLLOW);
    request->path = NULL;

    if (form != FILE_FD) {
        int status = target_read_text(target, request->arguments[-1], request->path_copy, PATH_MAX);
        if (status < 0)
            return status;
        if (*request->path_copy || !(flags & AT_EMPTY_PATH))
            request->path = request->path_copy;
    }
    resolve_own_descriptor(request, &fd);

    bool absolute = text_after(request->path, "/");
    return request->start = target_open_descriptor(target, absolute ? AT_FDCWD : fd);
}

static int copy_attribute(struct request *request, const struct target *target)
{
    const __u64 *arguments = request->arguments;
    if (arguments[2] > sizeof(request->value))
        return -E2BIG;
    return target_read_text(target, arguments[0], request->name, sizeof(request->name))
               ?: target_read(target, arguments[1], request->value, arguments[2]);
}

static int answer(const struct seccomp_notif *notice)
{
    static struct request request;

    request.id = notice->id;
    request.call = brokered_call_find(notice->data.nr);
    if (!request.call)
        return -ENOSYS;

    owned_mem char *pid = xformat("%u", notice->pid);
    owned_by(target_free) struct target target = { openat(BROKER_PROC_FD, pid, O_PATH) };
    owned_fd int start = copy_file_arguments(&request, &target, notice->data.args);
    if (start < 0)
        return start;
    int status = request.call->action == CALL_SETXATTR ? copy_attribute(&request, &target) : 0;
    status = status ?: target_identify(&target);
    if (status < 0)
        return status;

    /* If the call still waits, all that was read is its own: the pid has not been reused. */
    if (ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice->id) < 0)
        return -errno;
    status = target_act_as(&target) ?: perform(&request);
    target_stop_acting();
    return status;
}

void broker_serve(void)
{
    struct pollfd watched[] = { { BROKER_GUEST_FD, POLLIN }, { BROKER_LISTENER_FD, POLLIN } };

    while (poll(watched, COUNT_OF(watched), -1) < 0 ||
           (!watched[0].revents && watched[1].revents == POLLIN)) {
        struct seccomp_notif notice = { 0 };
        if (ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
            continue;

        /* This fails for a caller that has died, or has had a descriptor for its answer. */
        int status = answer(&notice);
        struct seccomp_notif_resp reply = { .id = notice.id, .error = status < 0 ? status : 0 };
        ioctl(BROKER_LISTENER_FD, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
}

/* Hardening binds parts of the overlay again, so one file system may have many mounts. */
static int list_own_mounts(struct error *err)
{
    struct stat root, shared;
    owned_buffer struct buffer table = { 0 };
    owned_fd int file = openat(BROKER_PROC_FD, "self/mountinfo", O_RDONLY);
    if (stat("/", &root) < 0 || stat("/dev/shm", &shared) < 0 ||
        read_to_end(file, 256 * MIB, &table) < 0)
        return error_errno(err, "list the sandbox's mounts");

    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        unsigned long long id;
        unsigned major, minor;
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        if (sscanf(line, "%llu %*u %u:%u", &id, &major, &minor) == 3 &&
            (makedev(major, minor) == root.st_dev || makedev(major, minor) == shared.st_dev))
            buffer_add(&own_mounts, &id, sizeof(id));
    }
    return 0;
}

static int add_rules(scmp_filter_ctx rules, struct error *err)
{
    return syscalls_add(rules, SCMP_ACT_ALLOW, allowed_calls, err);
}

int broker_prepare(struct error *err)
{
    return list_own_mounts(err) ?: caps_keep(capabilities, err) ?: syscalls_confine(add_rules, err);
}
