/*
 * hutch-jailed-archive: the jobs on exports and images. They are apart from those of hutch-jailed,
 * which runs often, because loading libarchive takes milliseconds.
 */
#include "proto/image_jobs.h"
#include "root/jailed/archive/export.h"
#include "root/jailed/archive/import.h"
#include "root/jailed/image/import.h"
#include "root/jailed/image/inspect.h"
#include "root/jailed/image/names.h"
#include "root/jailed/layer/flatten.h"

static const struct jailed_job jobs[] = {
    {
        .name = "export",
        .run = export_run,
        .size = sizeof(struct export_job),
        .folders = { { "after", JAIL_READ }, { "after-image", JAIL_READ } },
        .powers = JAIL_ANY_FILE | JAIL_OVERLAY,
    },
    {
        .name = "import",
        .run = import_run,
        .size = sizeof(struct import_job),
        .folders = { { "to", JAIL_WRITE } },
        .powers = JAIL_ANY_FILE | JAIL_SET_OWNER,
        .memory = GIB,
    },
    {
        .name = "import-image",
        .run = import_image_run,
        .size = sizeof(struct import_image_job),
        .folders = { { "rootfs", JAIL_ROOT }, { "layout", JAIL_READ }, { "locale", JAIL_READ } },
        .powers = JAIL_ANY_FILE | JAIL_SET_OWNER,
    },
    {
        .name = "find-secrets",
        .run = find_secrets_run,
        .folders = { { "upper", JAIL_READ } },
        .powers = JAIL_ANY_FILE,
    },
    {
        .name = "flatten-image",
        .run = flatten_image,
        .folders = { { "upper", JAIL_LINK }, { "base", JAIL_LINK }, { "to", JAIL_LINK } },
        .powers = JAIL_ANY_FILE | JAIL_SET_OWNER | JAIL_OVERLAY,
        .more_calls = "llistxattr lremovexattr",
    },
    {
        .name = "measure-image",
        .run = measure_image_run,
        .size = sizeof(struct measure_image_job),
        .folders = { { "rootfs", JAIL_READ } },
        .powers = JAIL_ANY_FILE,
    },
    {
        .name = "publish-image",
        .run = publish_image_run,
        .size = sizeof(struct name_image_job),
        .folders = { { "images", JAIL_WRITE }, { IMAGE_BUILDS, JAIL_WRITE } },
        .powers = JAIL_ANY_FILE,
    },
    {
        .name = "remove-image",
        .run = remove_image_run,
        .size = sizeof(struct name_image_job),
        .folders = { { "images", JAIL_WRITE } },
        .powers = JAIL_ANY_FILE,
    },
    { 0 },
};

int main(void)
{
    jail_serve(jobs);
}
