#include "root/jailed/archive/export.h"

#include <limits.h>

#include "lib/pack.h"
#include "lib/text.h"
#include "proto/snapshot_jobs.h"
#include "root/jailed/archive/export_format.h"
#include "root/jailed/layer/delta.h"

static int add_entry(struct packer *packer, const char *path, const struct dentry *entry,
                     struct error *err)
{
    const char *mark = text_after(entry->name, WHITEOUT_PREFIX) ? LITERAL_MARK : NULL;
    struct pack_source source = { entry->parent, entry->name, &entry->info, mark };
    if (!dentry_is_stub(entry))
        return packer_add(packer, path, &source, err);

    owned_fd int stub = dentry_open(entry, err);
    owned_fd int contents = stub < 0 ? stub : dentry_open_contents(entry, stub, err);
    source.contents = &contents;
    return contents < 0 ? contents : packer_add(packer, path, &source, err);
}

static int pack(struct delta *delta, const struct dentry *before, const struct dentry *after,
                struct error *err)
{
    struct packer *packer = delta->context;
    owned_mem char *path = xformat(FILES_FOLDER "%s", buffer_text(&delta->path));

    /* A tar cannot hold a socket, and nothing would be listening on it. */
    if (dentry_exists(after) && !S_ISSOCK(after->info.st_mode)) {
        if (add_entry(packer, path, after, err) < 0)
            return error_result(err);
        return S_ISDIR(after->info.st_mode) ? delta_descend(delta, before, after, err) : 0;
    }
    if (!dentry_exists(before))
        return 0;

    owned_mem char *whiteout =
        xformat("%.*s" WHITEOUT_PREFIX "%s", (int)(basename(path) - path), path, before->name);
    return packer_add_text(packer, whiteout, "", err);
}

/* After a failure the archive stays open, so that it does not end like a whole one. */
int export_run(const struct jail *jail, struct error *err)
{
    const struct export_job *job = jail->data;
    struct archive *out = archive_write_new();
    archive_write_set_format_pax(out);
    archive_write_add_filter_gzip(out);
    archive_write_set_bytes_in_last_block(out, 1);
    if (archive_write_set_options(out, "compression-level=1," PACK_BINARY_NAMES) != ARCHIVE_OK ||
        archive_write_open_fd(out, STDOUT_FILENO) != ARCHIVE_OK)
        return pack_failure(out, err);

    /* A reader of this format may give a link's target to one system call. */
    owned_packer struct packer packer = { out, xattr_is_portable, .link_target_limit = PATH_MAX };
    owned_delta struct delta delta = { .visit = pack, .context = &packer };
    owned_mem char *manifest =
        xformat("{\"format\": %d, \"image\": \"%s\"}\n", EXPORT_FORMAT, job->build);

    if (delta_open_over_image(&delta, jail, err) < 0 ||
        packer_add_text(&packer, MANIFEST_NAME, manifest, err) < 0 ||
        pack(&delta, &delta.before, &delta.after, err) < 0)
        return error_result(err);
    return archive_write_close(out) == ARCHIVE_OK ? 0 : pack_failure(out, err);
}
