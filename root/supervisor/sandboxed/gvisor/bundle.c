#include "root/supervisor/sandboxed/gvisor/bundle.h"

#include <sys/mount.h>

#include "lib/io.h"
#include "lib/pathname.h"
#include "proto/guest.h"
#include "proto/runsc.h"
#include "root/fs/confined/filter.h"
#include "root/fs/mounts.h"
#include "root/supervisor/sandboxed/gvisor/spec.h"
#include "root/supervisor/sandboxed/harden.h"
#include "root/supervisor/sandboxed/rootfs.h"

static int write_file(const char *path, const void *bytes, size_t size, struct error *err)
{
    owned_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return write_all(file, bytes, size) < 0 ? error_errno(err, "write /%s", path) : 0;
}

static int set_up_for_runsc(const struct supervisor_request *request, struct error *err)
{
    owned_fd int keymaps = pathname_open(AT_FDCWD, SPEC_ROOT KEYMAPS_DIR, O_PATH | O_DIRECTORY, 0);
    json_auto_t *spec =
        spec_of(request, keymaps >= 0 && (request->hardening.flags & HARDEN_READ_ONLY_ROOT));
    owned_mem char *text = json_dumps(spec, JSON_COMPACT);
    if (mkdir("dev", 0755) < 0 || mkdir("tmp", 0755) < 0 || mkdir(&BUNDLE_STATE[1], 0700) < 0)
        return error_errno(err, "make folders for runsc");

    if (write_file("config.json", text, strlen(text), err) < 0 ||
        bind_file(runsc_path(), &BUNDLE_RUNSC[1], err) < 0 ||
        bind_file("/dev/null", "dev/null", err) < 0)
        return error_result(err);
    return mount_new("proc", "proc", MOUNT_INERT, NULL, err);
}

/* Each of these has the same path in the bundle as in the sandbox. */
static int set_up_for_guest(struct error *err)
{
    const char *program = &(GUEST_GVISOR_DIR "/" GUEST_PROGRAM)[1];
    if (mkdir(&GUEST_GVISOR_DIR[1], 0755) < 0 ||
        symlink(GUEST_COMMANDS_DIR "/" GUEST_MCP_COMMAND, program) < 0)
        return error_errno(err, "make " GUEST_GVISOR_DIR);

    size_t size = filter_in_gvisor.len * sizeof(struct sock_filter);
    if (write_file(&GUEST_GVISOR_FILTER[1], filter_in_gvisor.filter, size, err) < 0 ||
        bind_folder(EGRESS_DIR, &GUEST_EGRESS_DIR[1], err) < 0)
        return error_result(err);
    return bind_folder(COMMANDS_DIR, &GUEST_COMMANDS_DIR[1], err);
}

/*
 * The mount points in /dev must not end up among the sandbox's files. The gofer would make them,
 * but by then a protected link may have made /dev read-only.
 */
static int prepare_files(const struct hardening *hardening, struct error *err)
{
    if (rootfs_clear_mount_points(err) < 0 ||
        mount_new("tmpfs", "dev", MOUNT_INERT, "mode=755,size=64k", err) < 0)
        return error_result(err);
    if (mkdir(GUEST_GVISOR_DIR, 0755) < 0 || mkdir(GUEST_COMMANDS_DIR, 0755) < 0 ||
        mkdir(GUEST_EGRESS_DIR, 0755) < 0)
        return error_errno(err, "make the mount points in /dev");
    return harden_mounts(hardening, err);
}

/* Under chroot(), so that no link leads anywhere but to the sandbox's own files. */
static int attach_overlay(const char *overlay, const struct hardening *hardening, struct error *err)
{
    owned_fd int root = open("/", O_PATH | O_CLOEXEC);
    owned_fd int bundle = open(".", O_PATH | O_CLOEXEC);
    if (mkdir(SPEC_ROOT, 0755) < 0 || mount(overlay, SPEC_ROOT, NULL, MS_BIND, NULL) < 0 ||
        chdir(SPEC_ROOT) < 0 || chroot(".") < 0)
        return error_errno(err, "enter the overlay");
    if (prepare_files(hardening, err) < 0)
        return error_result(err);
    if (fchdir(root) < 0 || chroot(".") < 0 || fchdir(bundle) < 0)
        return error_errno(err, "leave the overlay");
    return 0;
}

int bundle_enter(const char *folder, const char *overlay, const struct supervisor_request *request,
                 struct error *err)
{
    if (mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=1m") < 0 ||
        chdir(folder) < 0)
        return error_errno(err, "make a root for runsc");

    if (attach_overlay(overlay, &request->hardening, err) < 0 ||
        set_up_for_runsc(request, err) < 0 || set_up_for_guest(err) < 0)
        return error_result(err);
    return mount_as_root(err);
}
