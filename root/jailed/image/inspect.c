#include "root/jailed/image/inspect.h"

#include <ctype.h>
#include <sys/mman.h>

#include "lib/codec.h"
#include "lib/io.h"
#include "lib/json.h"
#include "lib/tree.h"
#include "proto/image_jobs.h"

/* A shorter one would turn up by chance. */
#define SECRET_LEAST 12

/* Returns the bytes of each secret that is worth looking for, by its name. */
static json_t *decode_secrets(const char *text, size_t size)
{
    json_auto_t *given = json_loadb(text, size, 0, NULL);
    json_t *secrets = json_object(), *encoded;
    const char *name;
    json_object_foreach (given, name, encoded) {
        owned_buffer struct buffer bytes = { 0 };
        base64_add_decoded(&bytes, json_string_value(encoded), json_string_length(encoded));
        while (bytes.size > 0 && isspace((unsigned char)bytes.data[bytes.size - 1]))
            buffer_truncate(&bytes, bytes.size - 1);
        if (bytes.size >= SECRET_LEAST)
            json_object_set_new(secrets, name, json_stringn_nocheck(bytes.data, bytes.size));
    }
    return secrets;
}

/* Returns the name of a secret that is among the bytes, or NULL. */
static const char *find_secret(json_t *secrets, const void *bytes, size_t size)
{
    const char *name;
    json_t *secret;
    json_object_foreach (secrets, name, secret) {
        if (memmem(bytes, size, json_string_value(secret), json_string_length(secret)))
            return name;
    }
    return NULL;
}

int find_secrets_run(const struct jail *jail, struct error *err)
{
    json_auto_t *secrets = decode_secrets(jail->data, jail->message->size);
    owned_walk struct tree_walk walk = walk_begin(AT_FDCWD, "upper", 0);
    int more;
    while ((more = walk_next(&walk)) > 0) {
        size_t size = (size_t)walk.info.st_size;
        if (!S_ISREG(walk.info.st_mode) || size == 0)
            continue;

        owned_fd int fd = openat(walk.parent, walk.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        void *bytes = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (bytes == MAP_FAILED)
            break;

        const char *secret = find_secret(secrets, bytes, size);
        if (secret)
            return error_set(err, EPERM,
                             "%.300s holds the secret \"%s\"; have the script delete that file",
                             walk.path.data, secret);
        munmap(bytes, size);
    }
    return more ? error_errno(err, "cannot look for secrets in %.300s", buffer_text(&walk.path))
                : 0;
}

int measure_image_run(const struct jail *jail, struct error *err)
{
    struct measure_image_job *job = jail->data;
    json_auto_t *counted = json_object();
    owned_walk struct tree_walk walk = walk_begin(AT_FDCWD, "rootfs", 0);
    int more;
    while ((more = walk_next(&walk)) > 0) {
        owned_mem char *inode = xformat("%ju", (uintmax_t)walk.info.st_ino);
        if ((S_ISREG(walk.info.st_mode) || walk.step == WALK_ENTER) &&
            !json_object_get(counted, inode))
            job->bytes += walk.info.st_blocks * S_BLKSIZE;
        json_set_flag(counted, inode, true);
    }
    return more ? error_errno(err, "measure %.300s", buffer_text(&walk.path)) : 0;
}
