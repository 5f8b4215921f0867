/*
 * Downloads and uploads folders as archives. An archive is unpacked into a draft, which is then
 * merged.
 */
#include <inttypes.h>
#include <signal.h>

#include "guest/helper.h"
#include "guest/limits.h"
#include "handlers/file/guest/draft.h"
#include "handlers/file/guest/path.h"
#include "lib/merge.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/archiver.h"
#include "proto/errors.h"
#include "proto/guest.h"

#define PIECE_SIZE (128 * KIB)

guest_handler archive_download, archive_upload, file_extract;

static int archiver_finish(struct helper *archiver, const struct task *task, struct error *err)
{
    double timeout = json_get_number(task->arguments, "timeout");
    if (!task_await(task, archiver->process.channel, POLLIN,
                    timeout > 0 ? deadline_in(timeout) : NO_DEADLINE))
        return error_set(err, ETIMEDOUT, "it took longer than \"timeout\"");

    struct ending ending = process_collect(&archiver->process);
    if (ending.signal == SIGTERM || ending.signal == SIGHUP)
        return error_set(err, ECONNRESET, "the sandbox is stopping, or a program in it ended this");
    if (ending.signal &&
        limits_check_write(task, ending.signal == SIGXFSZ ? INT64_MAX : 0, err) < 0)
        return error_result(err);
    if (ending.signal)
        return error_set(err, ERROR_LIMIT_REACHED,
                         "the archive took more memory or disk than the sandbox has");
    return ending.exit_code ? error_set(err, ending.exit_code, "%s", helper_errors(archiver)) : 0;
}

int archive_download(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    owned_file_path struct file_path file = NO_FILE_PATH;
    if (path_argument(task, PATH_MUST_EXIST, &file, err) < 0)
        return error_result(err);
    if (!S_ISDIR(file.info.st_mode))
        return error_set(err, EINVAL, "%.500s is not a folder; GET /v1/files sends a file",
                         file.path);

    const char *format = json_get_text(task->arguments, "format");
    owned_mem char *name = xformat("%s.%s", file.name, format);
    json_auto_t *head = json_object();
    json_set_text(head, "name", name);
    json_object_set_new(head, "mode", mode_json(file.info.st_mode));

    bool with_top = json_get_flag(task->arguments, "top") && !text_equal(format, "zip");
    json_auto_t *words = json_pack("[ssss]", OWN_PROGRAM, ARCHIVER_ROLE, "pack",
                                   with_top ? FORMAT_WITH_TOP : format);
    json_array_extend(words, json_object_get(task->arguments, "exclude"));
    owned_mem const char **argv = (const char **)json_string_vector(words);
    owned_helper struct helper archiver = NO_HELPER;
    if (helper_start(&archiver, task, (struct program){ .argv = argv, .dir = file.path }, err) <
            0 ||
        task_send(task, "head", head, err) < 0)
        return error_result(err);

    owned_buffer struct buffer piece = { 0 };
    for (bool ended = false; !ended && !task_cancelled(task); buffer_truncate(&piece, 0)) {
        ended = task_read_all(task, archiver.output, PIECE_SIZE, NO_DEADLINE, &piece);
        if (task_send_data(task, piece.data, piece.size, err) < 0)
            return error_result(err);
    }
    return archiver_finish(&archiver, task, err);
}

struct unpacking {
    struct file_path target;
    int dir; /* the target, or while there is none the folder above it */
    struct draft draft;
    struct helper archiver;
};

#define NO_UNPACKING                                                                               \
    ((struct unpacking){ .target = NO_FILE_PATH, .dir = -1, .archiver = NO_HELPER })

static void unpacking_end(struct unpacking *unpacking)
{
    helper_end(&unpacking->archiver);
    draft_end(&unpacking->draft);
    drop_fd(&unpacking->dir);
    path_free(&unpacking->target);
}

static int unpacking_prepare(struct unpacking *unpacking, const struct task *task, const char *path,
                             struct error *err)
{
    const struct file_path *target = &unpacking->target;
    if (limits_check_write(task, 0, err) < 0 ||
        path_resolve(path, PATH_MAKE_PARENTS, &unpacking->target, err) < 0)
        return error_result(err);

    unpacking->dir = pathname_open(target->dir, target->name, O_PATH | O_DIRECTORY, 0);
    bool is_new = unpacking->dir < 0 && errno == ENOENT;
    if (is_new)
        unpacking->dir = fcntl(target->dir, F_DUPFD_CLOEXEC, 0);
    if (unpacking->dir < 0)
        return path_error(target->path, err);

    draft_begin(&unpacking->draft, unpacking->dir, is_new ? target->folder : target->path,
                DRAFT_OF_NEW);
    delay_stop();
    if (mkdirat(unpacking->dir, unpacking->draft.name.text, 0755) < 0)
        return path_error(target->path, err);
    return 0;
}

static int unpacking_start(struct unpacking *unpacking, const struct task *task, int input,
                           struct error *err)
{
    owned_mem char *room = xformat("%" PRId64, task->settings.disk);
    const char *argv[] = { OWN_PROGRAM, ARCHIVER_ROLE, "unpack", room, NULL };
    const struct program program = { .argv = argv, .dir = unpacking->draft.path, .input = input };
    return helper_start(&unpacking->archiver, task, program, err);
}

static int unpacking_finish(struct unpacking *unpacking, const struct task *task, json_t *result,
                            struct error *err)
{
    if (archiver_finish(&unpacking->archiver, task, err) < 0)
        return error_prefix(err, "nothing was unpacked");

    const struct file_path *target = &unpacking->target;
    delay_stop();
    if (merge_folder(unpacking->dir, unpacking->draft.name.text, target->dir, target->name,
                     LINKS_ALL, json_get_flag(task->arguments, "keepModes"), err) < 0)
        return error_result(err);
    json_set_text(result, "path", target->path);
    return 0;
}

int file_extract(struct task *task, json_t *result, struct error *err)
{
    owned_file_path struct file_path file = NO_FILE_PATH;
    if (path_argument(task, 0, &file, err) < 0)
        return error_result(err);

    owned_fd int archive = path_open(&file, O_RDONLY, err);
    const char *to = json_get_text(task->arguments, "to") ?: file.folder;
    owned_by(unpacking_end) struct unpacking unpacking = NO_UNPACKING;
    if (archive < 0 || unpacking_prepare(&unpacking, task, to, err) < 0 ||
        unpacking_start(&unpacking, task, archive, err) < 0)
        return error_result(err);
    return unpacking_finish(&unpacking, task, result, err);
}

/* A zip's modes and links are in its index, at the end, so all of it is stored first. */
static int receive_zip(struct unpacking *unpacking, struct task *task, struct frame *piece,
                       struct error *err)
{
    owned_mem char *name = xformat("%s/zip", unpacking->draft.name.text);
    owned_fd int zip = pathname_open(unpacking->dir, name, O_RDWR | O_CREAT | O_EXCL, 0600);
    unlinkat(unpacking->dir, name, 0);

    int64_t total = 0;
    ssize_t size = (ssize_t)piece->data.size;
    for (; size > 0; total += size, size = task_receive_data(task, piece, err)) {
        if (limits_check_write(task, total + size, err) < 0)
            return error_result(err);
        if (pwrite_all(zip, piece->data.data, (size_t)size, total) < 0)
            return path_error(unpacking->target.path, err);
    }
    return size < 0 ? error_result(err) : unpacking_start(unpacking, task, zip, err);
}

static int receive_tar(struct unpacking *unpacking, struct task *task, struct frame *piece,
                       struct error *err)
{
    owned_fd int input = -1;
    owned_fd int reader = pipe_open(&input, O_WRONLY);
    if (reader < 0)
        return error_errno(err, "make a pipe");
    if (unpacking_start(unpacking, task, reader, err) < 0)
        return error_result(err);
    drop_fd(&reader);

    /* The archiver stops reading at an error. */
    ssize_t size = (ssize_t)piece->data.size;
    while (size > 0 &&
           task_write(task, input, piece->data.data, (size_t)size, NO_DEADLINE) == (size_t)size)
        size = task_receive_data(task, piece, err);
    return size < 0 ? error_result(err) : 0;
}

int archive_upload(struct task *task, json_t *result, struct error *err)
{
    owned_by(unpacking_end) struct unpacking unpacking = NO_UNPACKING;
    owned_frame struct frame piece = { 0 };
    if (unpacking_prepare(&unpacking, task, json_get_text(task->arguments, "path"), err) < 0 ||
        task_receive_data(task, &piece, err) < 0)
        return error_result(err);

    bool is_zip = archiver_is_zip(piece.data.data);
    if ((is_zip ? receive_zip : receive_tar)(&unpacking, task, &piece, err) < 0)
        return error_result(err);
    return unpacking_finish(&unpacking, task, result, err);
}
