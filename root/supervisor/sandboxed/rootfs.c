#include "root/supervisor/sandboxed/rootfs.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/io.h"
#include "proto/guest.h"
#include "root/fs/confined/devices.h"
#include "root/fs/mounts.h"
#include "root/supervisor/sandboxed/attach.h"
#include "root/supervisor/sandboxed/harden.h"

/* All of these belong to the sandbox's own namespaces. */
static const struct {
    const char *path, *value;
} sysctls[] = {
    { "proc/sys/net/ipv4/ip_unprivileged_port_start", "0" },
    { "proc/sys/net/ipv4/ping_group_range", "0 65535" },
    { "proc/sys/user/max_user_namespaces", "0" },
};

static const char *const proc_read_only[] = { "proc/sys", "proc/fs" };

static const char *const proc_hidden[] = {
    "proc/acpi",      "proc/asound",    "proc/bus",           "proc/cmdline",
    "proc/config.gz", "proc/diskstats", "proc/driver",        "proc/interrupts",
    "proc/iomem",     "proc/ioports",   "proc/irq",           "proc/kallsyms",
    "proc/kcore",     "proc/key-users", "proc/keys",          "proc/latency_stats",
    "proc/mdstat",    "proc/modules",   "proc/partitions",    "proc/sched_debug",
    "proc/scsi",      "proc/swaps",     "proc/sysrq-trigger", "proc/timer_list",
    "proc/fs/ext4",   "proc/fs/jbd2",
};

/* Runtimes size their thread pools and heaps by these. The rest of /sys stays out. */
static const char *const sys_shown[] = {
    "class/net",
    "devices/system/cpu",
    "devices/system/node",
    "devices/virtual/net",
    "kernel/mm/transparent_hugepage",
};

int rootfs_clear_mount_points(struct error *err)
{
    static const char *const points[] = { "proc", "dev", "sys" };

    for (size_t i = 0; i < COUNT_OF(points); i++) {
        struct stat info;
        if (lstat(points[i], &info) == 0 && !S_ISDIR(info.st_mode) && unlink(points[i]) < 0)
            return error_errno(err, "clear /%s", points[i]);
    }
    return 0;
}

static int listen_on_bus(int bus, struct error *err)
{
    const struct sockaddr_un address = { AF_UNIX, "." GUEST_BUS_SOCKET };
    if (bind(bus, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        chmod(address.sun_path, 0600) < 0 || listen(bus, SOMAXCONN) < 0)
        return error_errno(err, "listen on " GUEST_BUS_SOCKET);
    return 0;
}

uint64_t rootfs_scratch_size(const struct sandbox_limits *limits)
{
    return MIN(64 * MIB, limits->memory / 8);
}

static int set_up_dev(const struct sandbox_limits *limits, const struct binds *binds, int bus,
                      struct error *err)
{
    if (mount_new("tmpfs", "dev", MS_NOSUID | MS_NOEXEC, "mode=755,size=64k", err) < 0 ||
        bind_devices(err) < 0)
        return error_result(err);

    /* An inode costs about a kilobyte of memory that `size` does not count. */
    owned_mem char *shm = xformat("mode=1777,size=%" PRIu64 ",nr_inodes=%" PRIu64, limits->shm,
                                  16 + limits->shm / (16 * KIB));
    const char *pts = "newinstance,ptmxmode=0666,mode=0620,gid=5,max=64";
    uint64_t scratch_size = rootfs_scratch_size(limits);
    owned_mem char *scratch = xformat("mode=755,size=%" PRIu64 ",nr_inodes=%" PRIu64, scratch_size,
                                      scratch_size / (8 * KIB));
    if (mount_new("tmpfs", "dev/shm", MS_NOSUID | MS_NODEV, shm, err) < 0 ||
        mount_new("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC, pts, err) < 0 ||
        mount_new("tmpfs", &GUEST_SCRATCH_DIR[1], MOUNT_INERT, scratch, err) < 0 ||
        bind_folder(EGRESS_DIR, &GUEST_EGRESS_DIR[1], err) < 0 ||
        bind_folder(COMMANDS_DIR, &GUEST_COMMANDS_DIR[1], err) < 0 || listen_on_bus(bus, err) < 0 ||
        attach_devices(binds, err) < 0)
        return error_result(err);
    return make_read_only("dev", err);
}

static int set_up_proc(struct error *err)
{
    if (mount_new("proc", "proc", MOUNT_INERT, NULL, err) < 0)
        return error_result(err);

    for (size_t i = 0; i < COUNT_OF(sysctls); i++) {
        if (file_poke(AT_FDCWD, sysctls[i].path, sysctls[i].value, err) < 0)
            return error_result(err);
    }
    for (size_t i = 0; i < COUNT_OF(proc_read_only); i++) {
        if (bind_read_only(proc_read_only[i], proc_read_only[i], err) < 0)
            return error_result(err);
    }
    for (size_t i = 0; i < COUNT_OF(proc_hidden); i++) {
        if (harden_hide(proc_hidden[i], err) < 0)
            return error_result(err);
    }
    return 0;
}

static int set_up_sys(const struct cgroups *cgroups, const char *subtree, struct error *err)
{
    const char *whole = STAGING_DIR "/sysfs";
    if (mount_new("sysfs", whole, MOUNT_INERT | MS_RDONLY, NULL, err) < 0 ||
        mount_new("tmpfs", "sys", MOUNT_INERT, "mode=755,size=64k", err) < 0)
        return error_result(err);

    for (size_t i = 0; i < COUNT_OF(sys_shown); i++) {
        owned_mem char *source = xformat("%s/%s", whole, sys_shown[i]);
        owned_mem char *target = xformat("sys/%s", sys_shown[i]);
        if (access(source, F_OK) == 0 && bind_folder(source, target, err) < 0)
            return error_result(err);
    }

    static const int hierarchy_counts[] = { [CGROUP_V1] = CONTROLLER_COUNT, [CGROUP_V2] = 1 };
    int hierarchies = hierarchy_counts[cgroups->version];
    for (int i = 0; i < hierarchies; i++) {
        owned_mem char *source = cgroup_path(cgroups, i, subtree, "work");
        owned_mem char *target =
            xformat("sys/fs/cgroup/%s", hierarchies == 1 ? "" : controller_names[i]);
        if (bind_folder(source, target, err) < 0)
            return error_result(err);
    }
    return make_read_only("sys", err);
}

int rootfs_enter(const struct start *start, int bus, struct error *err)
{
    /* The overlay came from a more privileged namespace, so it is locked; a bind of it can move. */
    if (mount(NEW_ROOT, NEW_ROOT, NULL, MS_BIND, NULL) < 0 || chdir(NEW_ROOT) < 0)
        return error_errno(err, "enter the overlay");

    if (rootfs_clear_mount_points(err) < 0 ||
        set_up_dev(&start->request->limits, start->binds, bus, err) < 0 || set_up_proc(err) < 0 ||
        set_up_sys(start->cgroups, start->subtree, err) < 0)
        return error_result(err);
    return mount_as_root(err);
}
