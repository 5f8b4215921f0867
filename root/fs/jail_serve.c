#include "root/fs/jail_serve.h"

#include <iconv.h>
#include <libgen.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/rlimit.h"
#include "lib/text.h"
#include "proto/rootless.h"
#include "root/fs/caps.h"
#include "root/fs/confined/jail_filter.h"
#include "root/fs/mounts.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static const char *const program_folders[] = { "/usr/bin", "/usr/lib", "/lib", "/lib64" };

static const struct jailed_job *job;

int jail_folder(const struct jail *jail, const char *name, int index)
{
    for (int i = 0; i < jail->message->folder_count; i++) {
        if (text_equal(jail->message->folders[i], name) && index-- == 0)
            return jail->folders[i];
    }
    return -1;
}

static enum jail_access access_of(const struct jail *jail, int index)
{
    for (size_t i = 0; i < COUNT_OF(job->folders); i++) {
        if (text_equal(job->folders[i].name, jail->message->folders[index]))
            return job->folders[i].access;
    }
    return 0;
}

/* The mounts beneath it come along only if they cannot be taken off, as in rootless mode. */
static int clone_tree(int dir, const char *path, uint64_t attributes)
{
    const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH;
    struct mount_attr change = { .attr_set = attributes, .propagation = MS_PRIVATE };
    owned_fd int tree = open_tree(dir, path, flags);
    if (tree < 0 && errno == EINVAL)
        tree = open_tree(dir, path, flags | AT_RECURSIVE);
    if (tree < 0 ||
        mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)) < 0)
        return -1;
    return take_fd(&tree);
}

/* Before Linux 6.15, a mount that is attached nowhere cannot be cloned. */
static int take_read_only(int *tree)
{
    struct mount_attr change = { .attr_set = MOUNT_ATTR_INERT | MOUNT_ATTR_RDONLY };
    return mount_setattr(*tree, "", AT_EMPTY_PATH, &change, sizeof(change)) ?: take_fd(tree);
}

static int attach(int tree, int dir, const char *path)
{
    return move_mount(tree, "", dir, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static char *path_of(int fd)
{
    owned_mem char *link = xformat("/proc/self/fd/%d", fd);
    return link_read(AT_FDCWD, link) ?: xstrdup("");
}

/* The nearest folder above all JAIL_LINK folders, or NULL if there are none. */
static char *find_common_parent(const struct jail *jail)
{
    char *common = NULL;
    for (int i = 0; i < jail->message->folder_count; i++) {
        if (access_of(jail, i) != JAIL_LINK)
            continue;
        owned_mem char *path = path_of(jail->folders[i]);
        common = common ?: xstrdup(path);
        while (strlen(common) > 1 && (text_equal(path, common) || !pathname_within(path, common)))
            dirname(common);
    }
    return common;
}

/* Replaces each of the caller's descriptors with one on a new mount. `shared` is for JAIL_LINK. */
static int clone_folders(struct jail *jail, int *shared, struct error *err)
{
    owned_mem char *common = find_common_parent(jail);
    if (common && (*shared = clone_tree(AT_FDCWD, common, MOUNT_ATTR_INERT)) < 0)
        return error_errno(err, "bind %s", common);

    for (int i = 0; i < jail->message->folder_count; i++) {
        enum jail_access access = access_of(jail, i);
        owned_fd int given = jail->folders[i];
        owned_mem char *path = access == JAIL_LINK ? path_of(given) : NULL;
        if (!access)
            return error_set(err, EINVAL, "it takes no folder \"%s\"", jail->message->folders[i]);

        uint64_t attributes = MOUNT_ATTR_INERT | (access == JAIL_READ ? MOUNT_ATTR_RDONLY : 0);
        const char *inner = path && common ? path + strlen(common) : NULL;
        jail->folders[i] = inner ? pathname_open(*shared, inner + (*inner == '/'), O_PATH, 0)
                           : access == JAIL_MOUNT ? take_read_only(&given)
                                                  : clone_tree(given, "", attributes);
        if (jail->folders[i] < 0)
            return error_errno(err, "bind its folder \"%s\"", jail->message->folders[i]);
    }
    return 0;
}

/*
 * A JAIL_LINK folder is not the root of its mount, so ".." would lead out of it. That lookup
 * follows mounts like any other. So an empty folder is mounted on each folder above it, until ".."
 * leads to the jail's own file system.
 */
static int cover_parents(int folder)
{
    struct stat own, info;
    owned_fd int parent = openat(folder, "..", O_PATH | O_CLOEXEC);
    if (stat(".", &own) < 0 || fstat(parent, &info) < 0)
        return -1;
    if (info.st_dev == own.st_dev)
        return 0;

    owned_fd int cover = clone_tree(AT_FDCWD, ".empty", MOUNT_ATTR_INERT | MOUNT_ATTR_RDONLY);
    return attach(cover, parent, "") ?: cover_parents(parent);
}

static int place_folder(struct jail *jail, int index)
{
    owned_fd int tree = jail->folders[index];
    const char *name = jail->message->folders[index];
    name += *name == '/';
    owned_mem char *point = access(name, F_OK) < 0 ? xstrdup(name) : xformat("%s.%d", name, index);

    if (access_of(jail, index) == JAIL_LINK ? cover_parents(tree) < 0
                                            : make_path(point, 0755) ?: attach(tree, AT_FDCWD, point))
        return -1;
    jail->folders[index] = openat(tree, ".", FOLDER_FLAGS);
    return jail->folders[index];
}

static int place_programs(void)
{
    for (size_t i = 0; i < COUNT_OF(program_folders); i++) {
        const char *path = program_folders[i];
        owned_fd int tree =
            clone_tree(AT_FDCWD, path, MOUNT_ATTR_RDONLY | (MOUNT_ATTR_INERT & ~MOUNT_ATTR_NOEXEC));
        if (tree < 0 ? errno != ENOENT
                     : make_path(path + 1, 0755) ?: attach(tree, AT_FDCWD, path + 1))
            return -1;
    }
    return 0;
}

/* The new root is mounted on /proc, which every host has. */
static int enter_mounts(struct jail *jail, struct error *err)
{
    owned_fd int shared = -1;
    if (clone_folders(jail, &shared, err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("jail", "/proc", "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC,
              "mode=755,size=16m,nr_inodes=128") < 0 ||
        chdir("/proc") < 0 || mkdir(".empty", 0755) < 0 || mkdir(".shared", 0755) < 0 ||
        (shared >= 0 && attach(shared, AT_FDCWD, ".shared") < 0))
        return error_errno(err, "make its mount namespace");

    int root = -1;
    for (int i = 0; i < jail->message->folder_count; i++) {
        if (place_folder(jail, i) < 0)
            return error_errno(err, "mount its folder \"%s\"", jail->message->folders[i]);
        if (access_of(jail, i) == JAIL_ROOT)
            root = jail->folders[i];
    }

    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    if (job->powers & JAIL_PROGRAMS
            ? place_programs() < 0
            : mount_setattr(AT_FDCWD, ".", 0, &read_only, sizeof(read_only)) < 0)
        return error_errno(err, "finish its mounts");

    /* With JAIL_ROOT, ".." of another folder passes the process's root by, and finds this cover. */
    if (root >= 0 && (cover_parents(AT_FDCWD) < 0 || fchdir(root) < 0))
        return error_errno(err, "enter its root");
    return chroot(".") < 0 ? error_errno(err, "enter its root") : 0;
}

/* The capabilities stay, but the change of ids clears the signal for the parent's death. */
static int change_user(const struct jail *jail, struct error *err)
{
    struct stat owner;
    pid_t parent = getppid();
    if (!job->user)
        return 0;
    if (fstat(jail_folder(jail, job->user, 0), &owner) < 0 ||
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 ||
        caps_become(owner.st_uid, owner.st_gid, err) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        getppid() != parent)
        return error_errno(err, "change its ids");
    return 0;
}

static uint64_t capabilities_for(unsigned powers)
{
    return (powers & JAIL_ANY_FILE ? CAP(DAC_OVERRIDE) | CAP(FOWNER) : 0) |
           (powers & JAIL_SET_OWNER ? CAP(CHOWN) | CAP(FSETID) | CAP(SETFCAP) : 0) |
           (powers & (JAIL_OVERLAY | JAIL_BTRFS_SEARCH) ? CAP(SYS_ADMIN) : 0);
}

static int confine(struct jail *jail, struct error *err)
{
    /* Both keep what they first read, which must be the host's. */
    is_rootless();
    if (iconv_open("UTF-8", "ASCII") == (iconv_t)-1)
        return error_errno(err, "load the character sets");

    open_files_raise();      /* a walk of layers has a folder of each open at every level */
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes */
    if (job->memory && setrlimit(RLIMIT_AS, &(struct rlimit){ job->memory, job->memory }) < 0)
        return error_errno(err, "limit its memory");
#endif
    if (enter_mounts(jail, err) < 0 || change_user(jail, err) < 0 ||
        caps_set(capabilities_for(job->powers), err) < 0)
        return error_result(err);
    return jail_filter_install(job->powers & JAIL_PROGRAMS, job->powers & JAIL_BTRFS_SEARCH,
                               job->more_calls, err);
}

static int serve(struct jail *jail, const struct jailed_job *jobs, struct error *err)
{
    const struct jail_message *message = jail->message;
    job = jobs;
    while (job->name && !text_equal(job->name, message->job))
        job++;
    if (!job->name || message->size < job->size)
        return error_set(err, EIO, "there is no such job as \"%s\"; restart Hutch", message->job);

    for (int i = 0; i < message->folder_count; i++)
        jail->folders[i] = JAIL_MESSAGE_FD + 1 + i;
    if (confine(jail, err) < 0)
        return error_internal(err, "the jail of the job \"%s\"", job->name);
    return job->run(jail, err);
}

void jail_serve(const struct jailed_job *jobs)
{
    struct stat info;
    struct jail_message *message = MAP_FAILED;
    if (fcntl(JAIL_MESSAGE_FD, F_GET_SEALS) > 0 && fstat(JAIL_MESSAGE_FD, &info) == 0)
        message = mmap(NULL, (size_t)info.st_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                       JAIL_MESSAGE_FD, 0);
    if (message == MAP_FAILED) {
        fputs("this program is started by other parts of Hutch\n", stderr);
        _exit(EXIT_FAILURE);
    }

    struct error err;
    if (serve(&(struct jail){ message + 1, message }, jobs, &err) < 0)
        message->err = err;
    message->finished = true;
    _exit(EXIT_SUCCESS); /* a leak checker could not run here */
}
