#include "proto/images.h"

#include <sys/file.h>

#include "lib/io.h"
#include "lib/text.h"

bool build_id_valid(const char *id)
{
    size_t size = strspn(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    return size > 0 && size < BUILD_ID_SIZE && id[size] == '\0' && id[0] != '.';
}

char *images_find(const char *folder, const char *name)
{
    owned_mem char *link = xformat("%s/%s", folder, name);
    owned_mem char *target = text_is_name(name) ? link_read(AT_FDCWD, link) : NULL;
    const char *build = text_after(target, IMAGE_BUILDS "/");
    return build ? xstrdup(build) : NULL;
}

int images_refuse_name(const char *name, struct error *err)
{
    return error_set(err, ENOENT, "there is no image named \"%.80s\"; %s", name,
                     text_equal(name, DEFAULT_IMAGE) ? "`hutch image setup` builds it"
                                                     : "`hutch image ls` lists them");
}

bool is_state_folder(const char *path)
{
    owned_mem char *sandboxes = xformat("%s/sandboxes", path);
    return access(sandboxes, F_OK) == 0;
}

/* The first line of a file beside the root file system, or NULL. */
static char *read_note(int build, const char *name)
{
    owned_buffer struct buffer text = { 0 };
    struct error ignored;
    if (file_load(build, name, &text, &ignored) < 0 || text.size == 0)
        return NULL;
    return xstrndup(text.data, strcspn(text.data, "\n"));
}

json_t *images_describe(const char *folder, const char *build)
{
    if (strlen(build) <= BUILD_STAMP_SIZE)
        return NULL;

    size_t name_size = strlen(build) - BUILD_STAMP_SIZE;
    struct tm created = { 0 };
    owned_mem char *path = xformat("%s/" IMAGE_BUILDS "/%s", folder, build);
    owned_fd int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || !strptime(build + name_size, "-" IMAGE_TIME_FORMAT "-", &created))
        return NULL;

    owned_mem char *base = read_note(dir, "base");
    owned_mem char *size = read_note(dir, "size");
    int64_t bytes = 0;

    json_t *image = json_object();
    json_object_set_new(image, "name", json_lossy(build, name_size));
    json_set_text(image, "build", build);
    json_set_text(image, "createdAt", timestamp_of((struct timespec){ timegm(&created) }).text);
    json_object_set_new(image, "base", base ? json_lossy(base, strlen(base)) : json_null());
    json_object_set_new(image, "size",
                        parse_count(size ?: "", &bytes) ? json_integer(bytes) : json_null());
    return image;
}

json_t *images_list(const char *folder)
{
    json_t *images = json_array();
    owned_mem struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        owned_mem struct dirent *entry = entries[i];
        owned_mem char *build = images_find(folder, entry->d_name);
        json_t *image = build ? images_describe(folder, build) : NULL;
        if (!image)
            continue;
        json_set_text(image, "name", entry->d_name);
        json_array_append_new(images, image);
    }
    return images;
}

int images_hold(const char *folder)
{
    owned_mem char *path = xformat("%s/" IMAGE_BUILDS, folder);
    owned_fd int builds = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return builds < 0 || TEMP_FAILURE_RETRY(flock(builds, LOCK_SH)) < 0 ? -1 : take_fd(&builds);
}
