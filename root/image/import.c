#include "root/image/import.h"

#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/image_jobs.h"
#include "root/common/job_io.h"

/* One of `tar` and `layout` is -1. Returns 1 if the tar held a layout. */
static int run_job(int tar, int layout, const json_t *options, int draft, struct error *err)
{
    owned_buffer struct buffer data = { 0 };
    buffer_add(&data, &(struct import_image_job){ 0 }, sizeof(struct import_image_job));
    json_add(&data, options);

    owned_fd int messages = messages_open();
    owned_jail_call struct jail_call call =
        archive_call_of("import-image", data.data, data.size + 1);
    call.input = tar;
    call.errors = messages;
    if (mkdirat(draft, "rootfs", 0755) < 0)
        return error_errno(err, "make a folder in the image folder");
    if (jail_show(&call, "rootfs", draft, "rootfs", err) < 0 ||
        (layout >= 0 && jail_show(&call, "layout", layout, ".", err) < 0) ||
        (access(LOCALE_DIR, F_OK) == 0 &&
         jail_show(&call, "locale", AT_FDCWD, LOCALE_DIR, err) < 0))
        return error_result(err);

    int status = jail_call_run(&call, err);
    messages_print(messages, stderr);
    return status ?: ((struct import_image_job *)data.data)->is_layout != 0;
}

static int import_tar(int source, const json_t *options, int draft, struct error *err)
{
    owned_fd int tar = -1, pump = pump_into_pipe(dup(source), &tar, err);
    int is_layout = pump < 0 ? pump : run_job(tar, -1, options, draft, err);

    /* To the job a failed read looks like the archive's end. It may leave trailing bytes unread. */
    drop_fd(&tar);
    if (is_layout >= 0 && pump_wait(pump) < 0 && errno != EPIPE)
        return error_errno(err, "read it");
    if (is_layout <= 0)
        return is_layout;

    owned_fd int layout = openat(draft, "rootfs", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (layout < 0 || renameat(draft, "rootfs", draft, "layout") < 0)
        return error_errno(err, "set the layout aside");
    if (run_job(-1, layout, options, draft, err) < 0)
        return error_result(err);
    return tree_remove(draft, "layout") < 0 ? error_errno(err, "delete the unpacked layout") : 0;
}

int import_rootfs(const char *source, const json_t *options, int draft, struct error *err)
{
    bool piped = text_equal(source, "-");
    owned_fd int fd = piped ? dup(STDIN_FILENO) : open(source, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return error_set(err, errno,
                         "cannot open %s (%m); give a tar or a folder, such as `docker save` makes",
                         source);
    if (isatty(fd))
        return error_set(err, EINVAL, "standard input is a terminal; pipe the archive in");

    int status = S_ISDIR(info.st_mode) ? run_job(-1, fd, options, draft, err)
                                       : import_tar(fd, options, draft, err);
    return status < 0 ? error_prefix(err, "%s", piped ? "standard input" : source) : 0;
}
