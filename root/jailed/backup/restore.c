#include "root/jailed/backup/restore.h"

#include "lib/io.h"
#include "lib/text.h"
#include "proto/backup.h"
#include "proto/images.h"
#include "proto/print.h"
#include "root/jailed/backup/draft.h"
#include "root/jailed/backup/format.h"
#include "root/jailed/backup/reader.h"
#include "store/sql/sql.h"

/* The folder that the overlay works in is not in a backup. */
static int make_sandbox_folder(const char *id, struct error *err)
{
    char done;
    owned_mem char *work = xformat("sandboxes/%s/work", id);
    if (write_all(STDOUT_FILENO, id, SANDBOX_ID_SIZE) < 0 || read(STDOUT_FILENO, &done, 1) < 0 ||
        mkdir(work, 0700) < 0)
        return error_errno(err, "make the sandbox's folder");
    return 0;
}

/* Opening it refuses one from a newer Hutch. */
static int check_database(struct error *err)
{
    if (access(BACKUP_DATABASE, F_OK) < 0)
        return error_set(err, EINVAL, "the backup has no database");
    int status = sql_open_file(BACKUP_DATABASE, true, err);
    sql_close();
    return status;
}

static int write_draft_file(const char *path, const struct buffer *bytes, struct error *err)
{
    owned_fd int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || write_all(file, bytes->data, bytes->size) < 0)
        return error_errno(err, "write to the image folder");
    return 0;
}

static bool has_build(const char *folder, const char *id)
{
    owned_mem char *build = xformat("%s/%s", folder, id);
    return build_id_valid(id) && faccessat(AT_FDCWD, build, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static void add_names(const struct backup_job *job, const char *id, const json_t *names,
                      struct buffer *into)
{
    if (!has_build(IMAGE_BUILDS, id) && !has_build(DRAFT_DIR "/" IMAGE_BUILDS, id)) {
        owned_mem char *sentence = xformat(
            "the image build %.128s is missing; what lies on it cannot start until you copy it "
            "into %s/" IMAGE_BUILDS,
            id, job->image_dir);
        complain(sentence);
        return;
    }

    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_text(json_array_get(names, i)) ?: "";
        if (!text_is_name(name))
            continue;
        buffer_add(into, name, strlen(name) + 1);
        buffer_add(into, id, strlen(id) + 1);
    }
}

static int apply_summary(const struct backup_job *job, const json_t *summary, struct error *err)
{
    const json_t *omissions = json_object_get(summary, "omissions");
    for (size_t i = 0; i < json_array_size(omissions); i++)
        complain(json_text(json_array_get(omissions, i)));

    owned_buffer struct buffer pairs = { 0 };
    const char *id;
    json_t *names;
    json_object_foreach (json_object_get(summary, "builds"), id, names)
        add_names(job, id, names, &pairs);
    return write_draft_file(DRAFT_DIR "/" DRAFT_NAMES, &pairs, err);
}

int restore_run(const struct jail *jail, struct error *err)
{
    owned_buffer struct buffer links = { 0 };
    const struct destination to = { AT_FDCWD, &links, make_sandbox_folder };
    struct archive *in = archive_read_new();
    json_t *summary = NULL;
    if (reader_open(in, STDIN_FILENO, err) < 0 || reader_check_manifest(in, err) < 0 ||
        reader_unpack(in, &to, &summary, err) < 0 || check_database(err) < 0)
        return error_result(err);
    if (syncfs(jail_folder(jail, "sandboxes", 0)) < 0)
        return error_errno(err, "write the state folder to disk");
    return write_draft_file(DRAFT_DIR "/" DRAFT_LINKS, &links, err)
               ?: apply_summary(jail->data, summary, err);
}
