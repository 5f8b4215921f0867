/*
 * The image folder, which only root can read and all instances may share.
 *
 *     <name>                  a link, "builds/<build>"
 *     builds/<build>/rootfs   a whole root file system, which never changes
 *     builds/<build>/format   IMAGE_FORMAT; `base` and `size` are optional
 *     .states/<any name>      a link to each state folder that uses these images, for a prune
 *
 * A build's id is <name>-<YYYYMMDDTHHMMSSZ>-<8 hexadecimal digits>.
 */
#pragma once

#include "lib/json.h"

/* docker/build-image.sh makes it. The server takes its CAs and registries from this one. */
#define DEFAULT_IMAGE "default"

#define IMAGE_FORMAT 1
#define IMAGE_BUILDS "builds"
#define IMAGE_USERS_DIR ".states"
#define IMAGE_TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define BUILD_STAMP_SIZE (sizeof("-YYYYMMDDTHHMMSSZ-12345678") - 1)
#define BUILD_ID_SIZE 128

/* Whether it is safe as the name of a folder in builds/. */
bool build_id_valid(const char *id);

/* The id of the build that `name` stands for now, or NULL. The caller frees it. */
char *images_find(const char *folder, const char *name);

/* The error of a command that was given a name for which that found nothing. */
int images_refuse_name(const char *name, struct error *err);
/* Whether `path` is one, and so may be listed in IMAGE_USERS_DIR. */
bool is_state_folder(const char *path);

/* {name, build, createdAt, base, size}, or NULL unless that is a build. The last two may be null.
 */
json_t *images_describe(const char *folder, const char *build);

/* The same for each name, in order. A folder that cannot be read has none. */
json_t *images_list(const char *folder);

/*
 * Keeps all builds from being deleted until the descriptor is closed. Hold it from choosing a build
 * until a link in the state folder names it. Returns -1 with errno set on failure.
 */
int images_hold(const char *folder);
