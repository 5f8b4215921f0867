#include "handlers/history/guest/steps.h"

#include <nettle/sha2.h>

#include "guest/journal/mounts.h"
#include "lib/pathname.h"
#include "lib/tree.h"

#define READ_SIZE (128 * KIB)

void file_steps_free(struct file_steps *steps)
{
    drop_fd(&steps->workspace);
    buffer_free(&steps->bytes);
    free(steps->list);
}

static const struct rewrite_step *order_at(const struct file_steps *steps, size_t offset)
{
    return (const void *)(steps->bytes.data + offset);
}

int file_steps_receive(struct task *task, struct file_steps *steps, struct error *err)
{
    size_t size = (size_t)json_get_integer(task->arguments, "size");
    task_reserve(task, size / 2);
    buffer_reserve(&steps->bytes, size);

    owned_frame struct frame piece = { 0 };
    while (steps->bytes.size < size) {
        if (task_receive_data(task, &piece, err) < 0)
            return error_result(err);
        buffer_add(&steps->bytes, piece.data.data, piece.data.size);
    }

    steps->list = xzalloc((size / sizeof(struct rewrite_step) + 1) * sizeof(*steps->list));
    for (size_t offset = 0; offset < size;) {
        const struct rewrite_step *order = order_at(steps, offset);
        const char *path = (const char *)(order + 1), *slash = strrchr(path, '/');
        steps->list[steps->count++] =
            (struct file_step){ .order = order, .path = path, .name = slash ? slash + 1 : path };
        offset += sizeof(*order) + order->path_size;
    }
    return 0;
}

static int compare_path(const void *path, const void *step)
{
    return strcmp(path, ((const struct file_step *)step)->path);
}

static const struct file_step *find_step(const struct file_steps *steps, const char *path)
{
    return bsearch(path, steps->list, steps->count, sizeof(*steps->list), compare_path);
}

int file_step_open_folder(const struct file_steps *steps, const struct file_step *step)
{
    owned_mem char *folder = xstrndup(step->path, (size_t)(step->name - step->path));
    if (*folder)
        folder[strlen(folder) - 1] = '\0';
    return pathname_open(steps->workspace, *folder ? folder : ".", O_PATH | O_DIRECTORY, 0);
}

/* Like the history, this takes a FIFO, a socket or a device for nothing. */
static struct stat look_at(int folder, const char *name)
{
    struct stat info;
    bool counts = fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
                  (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode));
    return counts ? info : (struct stat){ 0 };
}

static bool has_hash(int folder, const struct file_step *step, const uint8_t *hash)
{
    struct sha256_ctx context;
    sha256_init(&context);
    if (S_ISLNK(step->mode)) {
        owned_mem char *target = link_read(folder, step->name);
        sha256_update(&context, strlen(target ?: ""), (const uint8_t *)(target ?: ""));
    } else {
        owned_fd int fd = pathname_open(folder, step->name, O_RDONLY | O_NONBLOCK, 0);
        owned_mem uint8_t *piece = xrealloc(NULL, READ_SIZE);
        ssize_t size = 0;
        for (off_t done = 0; done <= step->size && (size = read(fd, piece, READ_SIZE)) > 0;
             done += size)
            sha256_update(&context, (size_t)size, piece);
    }

    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(&context, sizeof(digest), digest);
    return memcmp(digest, hash, sizeof(digest)) == 0;
}

static bool is_version(int folder, const struct file_step *step, const struct step_version *version)
{
    if (step->mode != version->mode)
        return false;
    if (!step->mode || S_ISDIR(step->mode))
        return true;
    if ((uint64_t)step->size != version->size)
        return false;
    return version->has_hash
               ? has_hash(folder, step, version->hash)
               : step->mtime.tv_sec * 1000000000 + step->mtime.tv_nsec == version->mtime;
}

static bool takes_any_file(const struct file_step *step, mode_t mode)
{
    return (step->order->flags & STEP_ANY_FILE) && (!mode || S_ISREG(mode));
}

bool file_step_is_unchanged(const struct file_step *step, int folder)
{
    struct stat info = look_at(folder, step->name);
    if (takes_any_file(step, info.st_mode))
        return true;
    if (S_ISDIR(step->mode) || !step->mode)
        return (info.st_mode & S_IFMT) == (step->mode & S_IFMT);
    return info.st_ino == step->inode && info.st_size == step->size &&
           !memcmp(&info.st_mtim, &step->mtime, sizeof(step->mtime));
}

/* The table of mounts also knows a protected file in a writable folder. */
static bool is_read_only(const struct file_step *step, int folder)
{
    return (step->order->flags & STEP_PROTECTED) || mounts_kind(step->path) == MOUNT_READ_ONLY ||
           (!S_ISDIR(step->mode) && faccessat(folder, ".", W_OK, 0) < 0 && errno == EROFS);
}

/* Whether other steps remove all that is in the folder. */
static bool will_be_empty(const struct file_steps *steps, const struct file_step *step, int folder)
{
    owned_walk struct tree_walk walk = walk_begin(folder, step->name, WALK_TYPES_ONLY);
    int more;
    while ((more = walk_next(&walk)) > 0) {
        owned_mem char *path = xformat("%s%s", step->path, buffer_text(&walk.path));
        const struct file_step *inner = find_step(steps, path);
        if (!inner || (inner != step && inner->order->wanted.mode))
            return false;
        if (inner->order->flags & (STEP_GENERATED | STEP_MOVE_FROM))
            walk_skip(&walk);
    }
    return more == 0;
}

/* For a path whose folder is not there yet. That folder's step has been checked. */
static enum refusal check_folder_comes(const struct file_steps *steps, const struct file_step *step)
{
    owned_mem char *path = xstrndup(step->path, (size_t)(step->name - step->path - 1));
    const struct file_step *folder = find_step(steps, path);
    return folder && S_ISDIR(folder->order->wanted.mode) ? folder->refusal : REFUSAL_NO_FOLDER;
}

static enum refusal check_step(const struct file_steps *steps, struct file_step *step)
{
    const struct rewrite_step *order = step->order;
    owned_fd int folder = file_step_open_folder(steps, step);
    if (folder < 0 &&
        (step->name == step->path || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)))
        return REFUSAL_DENIED;

    struct stat info = look_at(folder, step->name);
    step->mode = info.st_mode;
    step->inode = info.st_ino;
    step->size = info.st_size;
    step->mtime = info.st_mtim;

    bool expected = takes_any_file(step, step->mode) || is_version(folder, step, &order->expected);
    step->needless = (!expected || !step->mode) && is_version(folder, step, &order->wanted);
    if (step->needless)
        return REFUSAL_NONE;
    if (!expected)
        return REFUSAL_STALE;
    if (folder < 0)
        return check_folder_comes(steps, step);

    if (is_read_only(step, folder))
        return REFUSAL_READ_ONLY;
    if (S_ISDIR(step->mode) && order->wanted.mode && !S_ISDIR(order->wanted.mode) &&
        !will_be_empty(steps, step, folder))
        return REFUSAL_NOT_EMPTY;
    return REFUSAL_NONE;
}

size_t file_steps_check(struct file_steps *steps)
{
    size_t refused = 0;
    for (struct file_step *step = steps->list; step < steps->list + steps->count; step++) {
        step->refusal = check_step(steps, step);
        refused += step->refusal != REFUSAL_NONE;
    }
    return refused;
}
