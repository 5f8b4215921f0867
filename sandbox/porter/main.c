/*
 * The porter; see contract.h. It starts as root, and confines itself before it reads a byte of an
 * archive: it can then reach nothing but the tree that it fills.
 */
#include <sys/resource.h>

#include "lib/io.h"
#include "lib/json.h"
#include "lib/syscalls.h"
#include "lib/text.h"
#include "sandbox/porter/contract.h"
#include "sandbox/porter/export.h"
#include "sandbox/porter/import.h"
#include "sandbox/supervisor/caps.h"

#define MEMORY_LIMIT GIB

#define READING_CALLS                                                                              \
    "read pread64 write lseek close fcntl openat fstat newfstatat statx brk mmap munmap mremap "   \
    "mprotect madvise futex getrandom clock_gettime time exit_group"

static const char export_calls[] = READING_CALLS " getdents64 readlinkat flistxattr fgetxattr";
static const char import_calls[] =
    READING_CALLS " pwrite64 ftruncate openat2 mkdirat mknodat symlinkat linkat fchown fchownat "
                  "fchmod fchmodat utimensat fsetxattr";

/* Without CAP_SYS_ADMIN it cannot write the overlay's attributes, nor without CAP_MKNOD a device.
 */
static const cap_value_t import_capabilities[] = { CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER,
                                                   CAP_FSETID, CAP_SETFCAP };

static int export(const char *images, const char *snapshot, struct error *err)
{
    owned_mem char *layer = layer_folder(snapshot);
    owned_chain struct chain chain = { 0 };
    if (chain_load(images, layer, &chain, err) < 0 || syscalls_confine(export_calls, err) < 0)
        return error_result(err);
    return export_chain(&chain, STDOUT_FILENO, err);
}

static int enter_jail(struct error *err)
{
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes */
    if (setrlimit(RLIMIT_AS, &(struct rlimit){ MEMORY_LIMIT, MEMORY_LIMIT }) < 0)
        return error_errno(err, "limit the porter's memory");
#endif
    if (chroot(".") < 0 || chdir("/") < 0)
        return error_errno(err, "enter the porter's jail");
    return caps_set(import_capabilities, COUNT_OF(import_capabilities), err)
               ?: syscalls_confine(import_calls, err);
}

static json_t *list_builds(const char *images)
{
    owned_mem char *folder = xformat("%s/builds", images);
    owned_dir DIR *dir = dir_open(AT_FDCWD, folder);
    json_t *builds = json_object();
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        json_set_flag(builds, entry->d_name, true);
    return builds;
}

static int import(const char *images, struct import_limits limits, const char *chosen,
                  struct error *err)
{
    json_auto_t *builds = list_builds(images);
    if (enter_jail(err) < 0)
        return error_result(err);

    owned_archive struct archive *in = archive_read_new();
    owned_mem char *named = NULL;
    if (import_open(in, STDIN_FILENO, err) < 0 || import_read_manifest(in, &named, err) < 0)
        return error_result(err);
    if (!chosen && !json_object_get(builds, named))
        return error_set(err, ENOPKG,
                         "the snapshot was taken on the image build %s, which this server lacks; "
                         "copy that into builds/ of its image folder, or lay the files over "
                         "another image with ?image=NAME",
                         named);

    owned_fd int root = open("/", O_RDONLY | O_CLOEXEC);
    if (import_unpack(in, root, limits, err) < 0)
        return error_result(err);
    return dprintf(STDOUT_FILENO, "%s", chosen ?: named) < 0 ? error_errno(err, "answer") : 0;
}

static int run(int argc, char **argv, struct error *err)
{
    if (argc == 4 && text_equal(argv[1], PORTER_EXPORT))
        return export(argv[2], argv[3], err);
    if (argc < 5 || !text_equal(argv[1], PORTER_IMPORT))
        return error_set(err, EIO, "this program is started by the supervisor");

    const struct import_limits limits = { strtoull(argv[3], NULL, 10),
                                          strtoull(argv[4], NULL, 10) };
    return import(argv[2], limits, argv[5], err);
}

int main(int argc, char **argv)
{
    struct error err;
    if (run(argc, argv, &err) == 0)
        _exit(EXIT_SUCCESS); /* a leak checker could not run here */
    fputs(err.text, stderr);
    _exit(err.code);
}
