/* The native runtime: the guest is the sandbox's PID 1, on the host's kernel. */
#include <sys/socket.h>

#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/send_fd.h"
#include "proto/guest.h"
#include "root/fs/caps.h"
#include "root/fs/mounts.h"
#include "root/supervisor/sandboxed/attach.h"
#include "root/supervisor/sandboxed/harden.h"
#include "root/supervisor/sandboxed/rootfs.h"
#include "root/supervisor/sandboxed/sockets.h"

/*
 * CAP_SETPCAP, which the guest keeps from its commands, and what `apt-get install` needs. The
 * kernel lets no process trace, renice or pin one that has a capability which it lacks.
 */
static const uint64_t guest_capabilities = CAP(SETPCAP) | CAP(CHOWN) | CAP(DAC_OVERRIDE) |
                                           CAP(FOWNER) | CAP(FSETID) | CAP(KILL) | CAP(SETGID) |
                                           CAP(SETUID);

/* For the guest, or -1. Each is a mount of its own, so that ".." leads nowhere. */
struct views {
    int base, upper;
};

/* A layer may hold an old copy of such a folder, which history must not take for its past. */
static bool has_mount_in_workspace(const struct binds *binds)
{
    for (size_t i = 0; i < binds->count; i++) {
        if (pathname_within(binds->list[i].path, WORKSPACE))
            return true;
    }
    return false;
}

static struct views open_views(const struct binds *binds)
{
    return (struct views){
        .base = has_mount_in_workspace(binds)
                    ? -1
                    : open_tree(AT_FDCWD, LOWER_ROOT WORKSPACE,
                                OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW),
        .upper = mount_clone(AT_FDCWD, UPPER_LAYER, (struct mount_attr){ MOUNT_ATTR_RDONLY }),
    };
}

/* After this only the descriptors of proto/guest.h survive exec. */
static int arrange_descriptors(const struct start *start, int bus, struct views views,
                               struct error *err)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int sources[GUEST_FIRST_CGROUP_FD + CONTROLLER_COUNT] = {
        -1, -1, -1, start->listener, bus, views.base, views.upper, start->fanotify,
    };
    int count = 0;
    for (; count < GUEST_FIRST_CGROUP_FD; count++)
        sources[count] = sources[count] < 0 ? null : sources[count];
    for (int i = 0; i < start->work->count; i++)
        sources[count++] = start->work->fds[i];

    if (descriptors_arrange(sources, count) < 0)
        return error_errno(err, "arrange the guest's descriptors");
    return 0;
}

/* Once the mounts are final. The supervisor passes the filter's listener on to the broker. */
static int guard_host(const struct start *start, struct error *err)
{
    enum host_access access = binds_access(start->binds);
    if (access >= HOST_READABLE && sockets_confine(err) < 0)
        return error_result(err);
    if (access < HOST_WRITABLE)
        return 0;

    owned_fd int listener = filter_install_brokered(err);
    if (listener < 0)
        return listener;
    return send_fd(start->to_broker, listener) < 0 ? error_errno(err, "send the filter's listener")
                                                   : 0;
}

static int run_guest(const struct start *start, struct error *err)
{
    const struct hardening *hardening = &start->request->hardening;
    uint64_t capabilities =
        hardening->flags & HARDEN_NO_CAPABILITIES ? CAP(SETPCAP) : guest_capabilities;
    int bus = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct views views = open_views(start->binds);
    if (rootfs_enter(start, bus, err) < 0 || attach_folders(start->binds, err) < 0 ||
        harden_mounts(hardening, err) < 0 || guard_host(start, err) < 0 ||
        arrange_descriptors(start, bus, views, err) < 0 ||
        runtime_set_resource_limits(OPEN_FILES_LIMIT, err) < 0 ||
        caps_keep(capabilities, err) < 0 || filter_install(binds_access(start->binds), err) < 0)
        return error_result(err);

    char cgroup_count[] = { (char)('0' + start->work->count), '\0' };
    fexecve(start->guest_program, (char *[]){ GUEST_PROGRAM, cgroup_count, NULL },
            (char *[]){ NULL });
    return error_errno(err, "run the guest");
}

const struct runtime native_runtime = { .run_guest = run_guest, .threads_per_pid = 1 };
