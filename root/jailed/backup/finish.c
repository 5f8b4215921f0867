#include "root/jailed/backup/finish.h"

#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "lib/unpack.h"
#include "proto/backup.h"
#include "proto/images.h"
#include "root/jailed/backup/draft.h"
#include "root/jailed/backup/paths.h"

#define PAIRS_LIMIT GIB

static int refuse(const char *path, struct error *err)
{
    return error_set(err, EINVAL, "unpacking the backup left \"%.200s\", which no backup holds",
                     path);
}

/* The overlay's folder, which the first job makes. Nothing is allowed in it. */
static bool is_work_folder(const struct tree_walk *walk, const char *path)
{
    return walk->depth == 3 && text_after(path, "sandboxes/") && text_equal(walk->name, "work");
}

/* Returns whether the entry is sound. It skips the trees, in which root follows nothing. */
static bool check_entry(struct tree_walk *walk, const char *path, bool in_state)
{
    const struct stat *info = &walk->info;
    if (walk->step == WALK_ENTER && (path_is_parent(path) || is_work_folder(walk, path))) {
        /* These keep the host's users from the set-id files beneath. */
        bool is_private = info->st_uid == geteuid() && !(info->st_mode & (S_IRWXG | S_IRWXO));
        return !in_state || walk->depth > 1 || is_private;
    }

    walk_skip(walk);
    if (!S_ISDIR(info->st_mode) && info->st_nlink > 1)
        return false;
    if (walk->depth == 1 && in_state) /* the first job could not reach these */
        return text_equal(path, "format") || text_equal(path, "lost+found");
    if (text_equal(path, DRAFT_LINKS) || text_equal(path, DRAFT_NAMES))
        return S_ISREG(info->st_mode);

    owned_mem char *target = link_read(walk->parent, walk->name);
    return path_is_allowed(path, info->st_mode & S_IFMT, target);
}

static int check_tree(int top, bool in_state, struct error *err)
{
    owned_walk struct tree_walk walk = walk_begin(top, ".", 0);
    int more;
    while ((more = walk_next(&walk)) > 0) {
        if (walk.depth > 0 && walk.step != WALK_LEAVE &&
            !check_entry(&walk, walk.path.data + 1, in_state))
            return refuse(walk.path.data + 1, err);
    }
    return more ? error_errno(err, "check %.200s", buffer_text(&walk.path)) : 0;
}

struct pairs {
    struct buffer bytes;
    size_t next;
    const char *first, *second;
};

static void pairs_free(struct pairs *pairs)
{
    buffer_free(&pairs->bytes);
}

static int pairs_load(int draft, const char *name, struct pairs *pairs, struct error *err)
{
    owned_fd int file = openat(draft, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || read_to_end(file, PAIRS_LIMIT, &pairs->bytes) < 0)
        return error_errno(err, "read the restored %s", name);
    return 0;
}

static const char *next_text(struct pairs *pairs)
{
    if (pairs->next >= pairs->bytes.size)
        return NULL;
    const char *text = pairs->bytes.data + pairs->next;
    pairs->next += strlen(text) + 1;
    return text;
}

static bool pairs_next(struct pairs *pairs)
{
    pairs->first = next_text(pairs);
    pairs->second = next_text(pairs);
    return pairs->second;
}

/* Makes the link `name`, in the draft, to `target`, in an installed build. */
static int add_link(struct unpacker *unpacker, const char *draft, const char *name,
                    const char *target, struct error *err)
{
    owned_entry struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, name);
    archive_entry_copy_hardlink(entry, target);

    owned_entry_path struct entry_path link_path = { 0 };
    owned_entry_path struct entry_path target_path = { 0 };
    if (path_of_entry(entry, &link_path, err) < 0 || !text_equal(link_path.folder, IMAGE_BUILDS) ||
        path_of_link_target(entry, &link_path, &target_path, err) < 0)
        return refuse(name, err);

    owned_mem char *clean_name = unpack_clean_path(name), *clean_target = unpack_clean_path(target);
    owned_mem char *path = xformat("%s/%s", draft, clean_name);
    if (unpacker_add(unpacker, entry, path, text_after(clean_target, IMAGE_BUILDS "/"), err) < 0)
        return error_prefix(err, "cannot restore \"%.200s\"", name);
    return 0;
}

static int add_links(const struct restored *restored, struct pairs *links, struct error *err)
{
    owned_unpacker struct unpacker unpacker = { .root = restored->builds, .keeps_owners = true };
    while (pairs_next(links)) {
        if (add_link(&unpacker, restored->draft, links->first, links->second, err) < 0)
            return error_result(err);
    }
    return unpacker_finish(&unpacker, err);
}

static int publish_builds(int builds, int draft, struct error *err)
{
    owned_dir DIR *dir = dir_open(draft, IMAGE_BUILDS);
    if (!dir && errno == ENOENT)
        return 0;
    if (!dir || syncfs(builds) < 0)
        return error_errno(err, "write the images to disk");

    for (struct dirent *entry; (entry = dir_next(dir));) {
        const char *id = entry->d_name;
        if (renameat2(dirfd(dir), id, builds, id, RENAME_NOREPLACE) < 0 && errno != EEXIST)
            return error_errno(err, "publish %s", id);
    }
    return fsync(builds) < 0 ? error_errno(err, "write the images to disk") : 0;
}

static int check_names(struct pairs *names, struct error *err)
{
    while (pairs_next(names)) {
        if (!text_is_name(names->first) || !build_id_valid(names->second))
            return refuse(names->first, err);
    }
    names->next = 0;
    return 0;
}

/* A name that is taken stays as it is. */
static int name_builds(int images, struct pairs *names, struct error *err)
{
    while (pairs_next(names)) {
        owned_mem char *build = xformat(IMAGE_BUILDS "/%s", names->second);
        if (symlinkat(build, images, names->first) < 0 && errno != EEXIST)
            return error_errno(err, "link %s to %s in the image folder", names->first, build);
    }
    return fsync(images) < 0 ? error_errno(err, "write the image folder to disk") : 0;
}

int restore_finish(const struct restored *restored, struct error *err)
{
    owned_fd int draft = openat(restored->builds, restored->draft, O_PATH | O_CLOEXEC);
    owned_by(pairs_free) struct pairs links = { 0 };
    owned_by(pairs_free) struct pairs names = { 0 };
    if (check_tree(restored->state, true, err) < 0 || check_tree(draft, false, err) < 0 ||
        pairs_load(draft, DRAFT_LINKS, &links, err) < 0 ||
        pairs_load(draft, DRAFT_NAMES, &names, err) < 0 || check_names(&names, err) < 0 ||
        add_links(restored, &links, err) < 0 || publish_builds(restored->builds, draft, err) < 0)
        return error_result(err);
    return name_builds(restored->images, &names, err);
}

int finish_restore_run(const struct jail *jail, struct error *err)
{
    const struct backup_job *job = jail->data;
    const struct restored restored = {
        .state = jail_folder(jail, "state", 0),
        .images = jail_folder(jail, "images", 0),
        .builds = jail_folder(jail, IMAGE_BUILDS, 0),
        .draft = job->draft,
    };
    return restore_finish(&restored, err);
}
