#include "root/jailed/backup/paths.h"

#include "lib/text.h"
#include "proto/images.h"
#include "proto/layout.h"
#include "proto/supervisor.h"
#include "store/history/names.h"

#define ANY "*"

typedef bool text_check(const char *text);

static bool is_anything(const char *text)
{
    return *text;
}

static bool is_of_database(const char *name)
{
    return text_equal(name, "hutch.db") || text_ends_with(name, ".revoked");
}

static bool is_of_history(const char *name)
{
    owned_mem char *store = xstrndup(name, strcspn(name, "."));
    return store_name_valid(store) && text_equal(name + strlen(store), ".db");
}

/* The first that fits a path decides. Only those for folders may have more after their part. */
static const struct rule {
    const char *folder;
    text_check *id;
    const char *part;
    mode_t type;
    text_check *target;
} rules[] = {
    { CA_FILE_NAME, .type = AE_IFREG },
    { "db", is_of_database, .type = AE_IFREG },
    { "history", is_of_history, .type = AE_IFREG },
    { "secrets", is_anything, .type = AE_IFREG },
    { "released", snapshot_id_valid, .type = AE_IFREG },

    { "sandboxes", sandbox_id_valid, "upper", AE_IFDIR },
    { "sandboxes", sandbox_id_valid, "image", AE_IFLNK, build_id_valid },
    { "sandboxes", sandbox_id_valid, "base", AE_IFLNK, snapshot_id_valid },
    { "sandboxes", sandbox_id_valid, "lineage", AE_IFLNK, text_is_name },

    { "layers", snapshot_id_valid, "upper", AE_IFDIR },
    { "layers", snapshot_id_valid, "image", AE_IFLNK, build_id_valid },
    { "layers", snapshot_id_valid, "base", AE_IFLNK, snapshot_id_valid },
    { "layers", snapshot_id_valid, "lineage", AE_IFLNK, text_is_name },
    { "layers", snapshot_id_valid, "size", AE_IFLNK, is_anything },

    { IMAGE_BUILDS, build_id_valid, "rootfs", AE_IFDIR },
    { IMAGE_BUILDS, build_id_valid, ANY, AE_IFREG },
};

void entry_path_free(struct entry_path *path)
{
    free(path->folder);
}

static bool stays_inside(const char *path)
{
    owned_mem char *names = xformat("/%s/", path);
    return !strstr(names, "//") && !strstr(names, "/./") && !strstr(names, "/../");
}

static bool fits(const struct rule *rule, const struct entry_path *path)
{
    return text_equal(rule->folder, path->folder) &&
           (rule->id ? path->id && rule->id(path->id) : !path->id) &&
           (rule->part
                ? path->part && (text_equal(rule->part, ANY) || text_equal(rule->part, path->part))
                : !path->part) &&
           (rule->type == AE_IFDIR || !path->rest);
}

static const struct rule *find_rule(const char *text, struct entry_path *path)
{
    char *rest = xstrndup(text, strlen(text) - text_ends_with(text, "/"));
    bool inside = stays_inside(rest);
    path->folder = strsep(&rest, "/");
    path->id = strsep(&rest, "/");
    path->part = strsep(&rest, "/");
    path->rest = rest;

    for (const struct rule *rule = rules; inside && rule < rules + COUNT_OF(rules); rule++) {
        if (fits(rule, path))
            return rule;
    }
    return NULL;
}

static bool can_be_in_tree(struct archive_entry *entry)
{
    mode_t type = archive_entry_filetype(entry);
    bool is_whiteout = type == AE_IFCHR && archive_entry_rdev(entry) == 0;
    return archive_entry_hardlink(entry) || type == AE_IFREG || type == AE_IFDIR ||
           type == AE_IFLNK || type == AE_IFIFO || is_whiteout;
}

static bool obeys(struct archive_entry *entry, const struct rule *rule)
{
    return !archive_entry_hardlink(entry) && archive_entry_filetype(entry) == rule->type &&
           (!rule->target || rule->target(archive_entry_symlink(entry) ?: ""));
}

int path_of_entry(struct archive_entry *entry, struct entry_path *path, struct error *err)
{
    const struct rule *rule = find_rule(archive_entry_pathname(entry) ?: "", path);
    if (!rule)
        return error_set(err, EINVAL, "it lies outside what a backup holds");
    if (path->rest ? !can_be_in_tree(entry) : !obeys(entry, rule))
        return error_set(err, EINVAL, "a backup holds no such thing there");
    return 0;
}

bool path_is_parent(const char *path)
{
    owned_entry_path struct entry_path parts = { 0 };
    find_rule(path, &parts);
    for (const struct rule *rule = rules; !parts.part && rule < rules + COUNT_OF(rules); rule++) {
        if (text_equal(rule->folder, parts.folder) && rule->id &&
            (!parts.id || (rule->part && rule->id(parts.id))))
            return true;
    }
    return false;
}

bool path_is_allowed(const char *path, mode_t type, const char *target)
{
    owned_entry_path struct entry_path parts = { 0 };
    const struct rule *rule = find_rule(path, &parts);
    return rule && !parts.rest && type == rule->type &&
           (!rule->target || rule->target(target ?: ""));
}

/* A sandbox writes to its files, so it must share none. */
int path_of_link_target(struct archive_entry *entry, const struct entry_path *link,
                        struct entry_path *target, struct error *err)
{
    if (!find_rule(archive_entry_hardlink(entry), target) || !target->rest ||
        !text_equal(target->folder, link->folder) ||
        (text_equal(link->folder, "sandboxes") && !text_equal(target->id, link->id)))
        return error_set(err, EINVAL, "it is a link to a file that it may not share");
    return 0;
}
