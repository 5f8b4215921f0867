/* The jobs of hutch-jailed-archive that `hutch image` runs. */
#pragma once

#include <stdint.h>

#include "proto/images.h"

/* The host's, which an imported image gets if it lacks its own. */
#define LOCALE_DIR "/usr/lib/locale/C.utf8"

/*
 * "import-image" fills the folder "rootfs" from the folder "layout", or else from the tar on its
 * input. It prints what the operator should know on its standard error.
 */
struct import_image_job {
    uint8_t is_layout; /* from the job: the tar held a layout, which is now in "rootfs" */
    char options[];    /* JSON, with `tag` and `env` */
};

/* "measure-image" gives what "rootfs" would take on disk if it shared nothing with another build.
 */
struct measure_image_job {
    int64_t bytes;
};

/* "find-secrets" fails if a file in "upper" holds a secret as it is. Its data is PLAN_SECRETS. */

/*
 * "publish-image" makes a draft the build that a name stands for, atomically and durably.
 * "remove-image" takes a name away. The caller of either holds the image folder's lock.
 */
struct name_image_job {
    char name[BUILD_ID_SIZE];
    char draft[BUILD_ID_SIZE], base[BUILD_ID_SIZE]; /* among the builds; `base` may be "" */
    int64_t bytes;
    char build[BUILD_ID_SIZE]; /* from the job: the id that the draft got */
};
