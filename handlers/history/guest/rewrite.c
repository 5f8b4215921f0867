/*
 * Carries out the steps of an undo, a restore or an apply. Each path changes in one system call, so
 * a kill leaves no file half written, and the same plan can be made again to finish the work.
 */
#include "guest/journal/notify.h"
#include "guest/limits.h"
#include "handlers/file/guest/atomic_write.h"
#include "handlers/file/guest/draft.h"
#include "handlers/file/guest/path.h"
#include "handlers/history/guest/steps.h"
#include "lib/pathname.h"
#include "lib/thread.h"
#include "lib/tree.h"

guest_handler guest_rewrite;

#define LARGE_SIZE ((off_t)MIB)
/* A sync for each of more files would take minutes, and the history has both their versions. */
#define SYNCED_STEPS 1000

struct rewrite {
    struct task *task;
    struct file_steps steps;
    bool grows; /* a rewrite that frees space must work in a sandbox that is over its limit */
};

/* The folder that holds a step's path. If its mode forbids writing, that is lifted meanwhile. */
struct folder {
    int fd;
    mode_t locked_mode;
};

static struct folder folder_open(const struct rewrite *rewrite, const struct file_step *step)
{
    struct folder folder = { .fd = file_step_open_folder(&rewrite->steps, step) };
    struct stat info;
    if (folder.fd >= 0 && faccessat(folder.fd, ".", W_OK, 0) < 0 && errno == EACCES &&
        fstat(folder.fd, &info) == 0 && fchmodat(folder.fd, ".", info.st_mode | S_IRWXU, 0) == 0)
        folder.locked_mode = info.st_mode;
    return folder;
}

static void folder_close(struct folder *folder)
{
    if (folder->locked_mode && fchmodat(folder->fd, ".", folder->locked_mode & ALLPERMS, 0) < 0)
        folder->locked_mode = 0; /* the folder stays writable, and the history shows that */
    drop_fd(&folder->fd);
}
#define owned_folder owned_by(folder_close)

/* What concerns one path alone refuses its step, and the others go on. */
static int fail(struct file_step *step, struct error *err)
{
    switch (errno) {
    case ENOTEMPTY:
    case EEXIST:
        step->refusal = REFUSAL_NOT_EMPTY;
        return 0;
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
        step->refusal = REFUSAL_STALE;
        return 0;
    case EROFS:
    case EBUSY:
        step->refusal = REFUSAL_READ_ONLY;
        return 0;
    case EACCES:
    case EPERM:
    case EXDEV:
        step->refusal = REFUSAL_DENIED;
        return 0;
    default:
        return path_error(step->path, err);
    }
}

/* The person may have saved the file since the check. */
static bool may_change(struct file_step *step, const struct folder *folder)
{
    if (folder->fd < 0 || !file_step_is_unchanged(step, folder->fd))
        step->refusal = REFUSAL_STALE;
    return !step->refusal;
}

/* A lease for reading is refused then. A kernel that has no leases leaves it open. */
static bool may_be_written(int folder, const char *name)
{
    owned_fd int fd = pathname_open(folder, name, O_RDONLY | O_NONBLOCK, 0);
    return fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0;
}

/* A deleted file keeps its space while a job holds it open, so such a file is emptied too. */
static int remove_file(const struct file_step *step, int folder)
{
    bool held = S_ISREG(step->mode) && step->size >= LARGE_SIZE && !(step->mode & S_IXUSR) &&
                may_be_written(folder, step->name);
    owned_fd int fd = held ? pathname_open(folder, step->name, O_WRONLY | O_NONBLOCK, 0) : -1;
    if (unlinkat(folder, step->name, 0) < 0)
        return errno == ENOENT ? 0 : -1;

    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && info.st_nlink == 0 ? ftruncate(fd, 0) : 0;
}

/* A file that shrinks much goes before its replacement is written, which may need its space. */
static bool goes_first(const struct file_step *step)
{
    const struct step_version *wanted = &step->order->wanted;
    if (!step->mode || S_ISDIR(step->mode))
        return step->mode && (step->order->flags & STEP_GENERATED);
    return !wanted->mode || S_ISDIR(wanted->mode) ||
           step->size > LARGE_SIZE + 2 * (off_t)wanted->size;
}

static int make_room(struct rewrite *rewrite, struct file_step *step, struct error *err)
{
    if (!goes_first(step))
        return 0;
    owned_folder struct folder folder = folder_open(rewrite, step);
    if (!may_change(step, &folder))
        return 0;
    if ((S_ISDIR(step->mode) ? tree_remove(folder.fd, step->name) : remove_file(step, folder.fd)) <
        0)
        return fail(step, err);
    step->mode = 0;
    return 0;
}

static int make_folder(struct rewrite *rewrite, struct file_step *step, struct error *err)
{
    const struct rewrite_step *order = step->order;
    if (!S_ISDIR(order->wanted.mode) || step->mode || (order->flags & STEP_MOVE_TO))
        return 0;
    owned_folder struct folder folder = folder_open(rewrite, step);
    if (!may_change(step, &folder))
        return 0;
    if (mkdirat(folder.fd, step->name, (order->wanted.mode & ACCESSPERMS) | S_IRWXU) < 0)
        return fail(step, err);
    step->mode = S_IFDIR;
    return 0;
}

static int move_folder(struct rewrite *rewrite, struct file_step *step, struct error *err)
{
    if (!(step->order->flags & STEP_MOVE_TO))
        return 0;
    struct file_step *source = &rewrite->steps.list[step->order->source];
    owned_folder struct folder from = folder_open(rewrite, source);
    owned_folder struct folder to = folder_open(rewrite, step);
    if (!may_change(source, &from) || !may_change(step, &to))
        step->refusal = source->refusal = REFUSAL_STALE;
    else if (renameat(from.fd, source->name, to.fd, step->name) < 0)
        return fail(step, err) ?: fail(source, err);
    else
        step->mode = S_IFDIR;
    return 0;
}

static int remove_folder(struct rewrite *rewrite, struct file_step *step, struct error *err)
{
    const struct rewrite_step *order = step->order;
    if (!S_ISDIR(step->mode) || S_ISDIR(order->wanted.mode) || (order->flags & STEP_MOVE_FROM))
        return 0;
    owned_folder struct folder folder = folder_open(rewrite, step);
    if (unlinkat(folder.fd, step->name, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return fail(step, err);
    step->mode = 0;
    return 0;
}

/* In a mounted folder all files have one owner, so a failure to set another is none. */
static int set_attributes(int folder, const char *name, const struct step_version *wanted)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    bool moves = info.st_uid != wanted->uid || info.st_gid != wanted->gid;
    moves = moves && fchownat(folder, name, wanted->uid, wanted->gid, AT_SYMLINK_NOFOLLOW) == 0;

    /* The mode comes last, because a new owner clears set-id bits. */
    if (S_ISLNK(info.st_mode) || (!moves && info.st_mode == wanted->mode))
        return 0;
    return fchmodat(folder, name, wanted->mode & ALLPERMS, 0);
}

/* Reads to the content's end in any case. `fd` is -1 to keep it in `target`, which may be NULL. */
static int receive_content(struct rewrite *rewrite, const struct file_step *step, int fd,
                           struct buffer *target, struct error *err)
{
    owned_frame struct frame piece = { 0 };
    ssize_t size;
    off_t offset = 0;
    for (; (size = task_receive_data(rewrite->task, &piece, err)) > 0; offset += size) {
        if (target)
            buffer_add(target, piece.data.data, (size_t)size);
        if (fd >= 0 && rewrite->grows && limits_check_write(rewrite->task, offset + size, err) < 0)
            return error_result(err);
        if (fd >= 0 && pwrite_sparse(fd, piece.data.data, (size_t)size, offset) < 0)
            return path_error(step->path, err);
    }
    if (size < 0)
        return error_result(err);

    /* Without the sync, a power cut could lose the old contents along with the new. */
    bool syncs = step->mode && rewrite->steps.count <= SYNCED_STEPS;
    if (fd >= 0 && (ftruncate(fd, offset) < 0 || (syncs && fdatasync(fd) < 0)))
        return path_error(step->path, err);
    return 0;
}

static int create_draft(const struct draft *draft, const char *link_target)
{
    delay_stop();
    return link_target
               ? symlinkat(link_target, draft->dir, draft->name.text)
               : pathname_open(draft->dir, draft->name.text, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

static int fill_draft(struct rewrite *rewrite, struct file_step *step, const struct draft *draft,
                      struct error *err)
{
    if (S_ISLNK(step->order->wanted.mode)) {
        owned_buffer struct buffer target = { 0 };
        if (receive_content(rewrite, step, -1, &target, err) < 0)
            return error_result(err);
        return create_draft(draft, buffer_text(&target)) < 0 ? fail(step, err) : 0;
    }

    owned_fd int fd = create_draft(draft, NULL);
    if (fd < 0)
        return fail(step, err) ?: receive_content(rewrite, step, -1, NULL, err);

    owned_fd int old = pathname_open(draft->dir, step->name, O_RDONLY | O_NONBLOCK, 0);
    if (old >= 0)
        atomic_write_copy_attributes(old, fd);
    return receive_content(rewrite, step, fd, NULL, err);
}

static int put_in_place(struct file_step *step, const struct folder *folder,
                        const struct draft *draft, struct error *err)
{
    const struct step_version *wanted = &step->order->wanted;
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                                      { wanted->mtime / 1000000000, wanted->mtime % 1000000000 } };
    utimensat(folder->fd, draft->name.text, times, AT_SYMLINK_NOFOLLOW);
    if (set_attributes(folder->fd, draft->name.text, wanted) < 0)
        return fail(step, err);

    delay_stop();
    if (may_change(step, folder) &&
        renameat(folder->fd, draft->name.text, folder->fd, step->name) < 0)
        return fail(step, err);
    return 0;
}

static int write_file(struct rewrite *rewrite, struct file_step *step, struct error *err)
{
    if (!(step->order->flags & STEP_CONTENT))
        return 0;
    owned_folder struct folder folder = folder_open(rewrite, step);
    if (step->refusal || step->needless || !may_change(step, &folder))
        return receive_content(rewrite, step, -1, NULL, err);

    owned_mem char *path = xformat(WORKSPACE "/%s", step->path);
    *strrchr(path, '/') = '\0';
    owned_draft struct draft draft = { 0 };
    draft_begin(&draft, folder.fd, path, step->mode ? DRAFT_OF_EDIT : DRAFT_OF_NEW);
    if (fill_draft(rewrite, step, &draft, err) < 0)
        return error_result(err);
    return step->refusal ? 0 : put_in_place(step, &folder, &draft, err);
}

static int change_attributes(struct rewrite *rewrite, struct file_step *step, struct error *err)
{
    const struct rewrite_step *order = step->order;
    if (!order->wanted.mode || (order->flags & STEP_CONTENT))
        return 0;
    owned_folder struct folder folder = folder_open(rewrite, step);
    if (may_change(step, &folder) && set_attributes(folder.fd, step->name, &order->wanted) < 0)
        return fail(step, err);
    return 0;
}

/* Each goes through all the steps. Backwards, what a folder holds comes before the folder. */
static const struct pass {
    int (*run)(struct rewrite *rewrite, struct file_step *step, struct error *err);
    bool backwards, every_step;
} passes[] = {
    { make_room },
    { make_folder },
    { move_folder },
    { remove_folder, .backwards = true },
    { write_file, .every_step = true },
    { change_attributes, .backwards = true },
};

static int run_passes(struct rewrite *rewrite, struct error *err)
{
    const struct file_steps *steps = &rewrite->steps;
    int64_t growth = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const struct rewrite_step *order = steps->list[i].order;
        growth += (int64_t)order->wanted.size - (int64_t)order->expected.size;
    }
    rewrite->grows = growth > 0;

    for (const struct pass *pass = passes; pass < passes + COUNT_OF(passes); pass++) {
        for (size_t i = 0; i < steps->count; i++) {
            struct file_step *step = &steps->list[pass->backwards ? steps->count - 1 - i : i];
            bool due = pass->every_step || (!step->refusal && !step->needless);
            if (due && pass->run(rewrite, step, err) < 0)
                return error_result(err);
        }
    }
    return 0;
}

static json_t *list_refusals(const struct file_steps *steps)
{
    json_t *list = json_array();
    for (size_t i = 0; i < steps->count && json_array_size(list) < REWRITE_REFUSALS_LISTED; i++) {
        if (steps->list[i].refusal)
            json_array_append_new(list, json_pack("{sI si}", "step", (json_int_t)i, "reason",
                                                  (int)steps->list[i].refusal));
    }
    return list;
}

static void rewrite_free(struct rewrite *rewrite)
{
    file_steps_free(&rewrite->steps);
}

int guest_rewrite(struct task *task, json_t *result, struct error *err)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    owned_by(rewrite_free) struct rewrite rewrite = {
        .task = task,
        .steps.workspace = open(WORKSPACE, O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    if (rewrite.steps.workspace < 0)
        return path_error(WORKSPACE, err);
    if (file_steps_receive(task, &rewrite.steps, err) < 0)
        return error_result(err);

    hold_mutex(&one_at_a_time);
    bool goes_on =
        file_steps_check(&rewrite.steps) == 0 || json_get_flag(task->arguments, "partly");
    json_auto_t *head = json_object();
    if (goes_on && !json_get_flag(task->arguments, "onlyCheck") &&
        (task_send(task, "head", head, err) < 0 || run_passes(&rewrite, err) < 0))
        return error_result(err);

    json_set_flag(result, "done", goes_on);
    json_set_flag(result, "guessesAuthors", !notify_tells_authors());
    json_object_set_new(result, "refused", list_refusals(&rewrite.steps));
    return 0;
}
