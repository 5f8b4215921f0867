#include "root/jailed/image/names.h"

#include <inttypes.h>

#include "lib/io.h"
#include "lib/random.h"
#include "proto/image_jobs.h"

#define NEW_LINK ".link"

static int write_note(const char *draft, const char *name, const char *line, struct error *err)
{
    owned_mem char *path = xformat(IMAGE_BUILDS "/%s/%s", draft, name);
    owned_mem char *text = xformat("%s\n", line);
    return file_store(path, text, 0644, err);
}

static int write_notes(const struct name_image_job *job, struct error *err)
{
    owned_mem char *size = xformat("%" PRId64, job->bytes);
    owned_mem char *format = xformat("%d", IMAGE_FORMAT);
    if (*job->base && write_note(job->draft, "base", job->base, err) < 0)
        return error_result(err);
    return write_note(job->draft, "size", size, err)
               ?: write_note(job->draft, "format", format, err);
}

static void choose_id(struct name_image_job *job)
{
    char when[sizeof("YYYYMMDDTHHMMSSZ")], random[sizeof("12345678")];
    const time_t now = time(NULL);
    strftime(when, sizeof(when), IMAGE_TIME_FORMAT, gmtime(&now));
    random_hex(random, sizeof(random));
    owned_mem char *id = xformat("%s-%s-%s", job->name, when, random);
    snprintf(job->build, sizeof(job->build), "%s", id);
}

int publish_image_run(const struct jail *jail, struct error *err)
{
    struct name_image_job *job = jail->data;
    int images = jail_folder(jail, "images", 0), builds = jail_folder(jail, IMAGE_BUILDS, 0);
    if (write_notes(job, err) < 0)
        return error_result(err);

    choose_id(job);
    if (renameat2(builds, job->draft, builds, job->build, RENAME_NOREPLACE) < 0 ||
        fsync(builds) < 0)
        return error_errno(err, "publish %s", job->build);

    owned_mem char *target = xformat(IMAGE_BUILDS "/%s", job->build);
    unlinkat(images, NEW_LINK, 0);
    if (symlinkat(target, images, NEW_LINK) < 0 ||
        renameat(images, NEW_LINK, images, job->name) < 0 || fsync(images) < 0)
        return error_errno(err, "link %s to %s in the image folder", job->name, target);
    return 0;
}

int remove_image_run(const struct jail *jail, struct error *err)
{
    const struct name_image_job *job = jail->data;
    int images = jail_folder(jail, "images", 0);
    owned_mem char *build = images_find("images", job->name);
    if (!build)
        return images_refuse_name(job->name, err);
    if (unlinkat(images, job->name, 0) < 0 || fsync(images) < 0)
        return error_errno(err, "remove %s from the image folder", job->name);
    return 0;
}
