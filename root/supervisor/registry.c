#include "root/supervisor/registry.h"

#include <inttypes.h>

#include "lib/io.h"
#include "root/fs/quota.h"
#include "root/fs/storage.h"

bool registry_read(int dir, const char *name, struct registration *registration)
{
    char text[128] = "", *rest = text;
    struct stat info;
    /* The time comes first: a link that is replaced in between is then noticed again. */
    if (!sandbox_id_valid(name) || fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        readlinkat(dir, name, text, sizeof(text) - 1) < 0)
        return false;

    const char *tenant = strsep(&rest, "/");
    const char *owner = strsep(&rest, "/") ?: "";
    int64_t project, limit;
    if (!parse_count(strsep(&rest, "/") ?: "", &project) ||
        !parse_count(strsep(&rest, "/") ?: "", &limit))
        return false;

    *registration = (struct registration){ .time = info.st_mtim,
                                           .project = (uint32_t)project,
                                           .limit = (uint64_t)limit,
                                           .is_new = text_equal(rest, "1") };
    memcpy(registration->sandbox, name, SANDBOX_ID_SIZE);
    snprintf(registration->subtree, sizeof(registration->subtree), "%.19s/%.19s", tenant, name);
    snprintf(registration->owner, sizeof(registration->owner), "%.19s/%.16s", tenant, owner);
    return true;
}

static char *mounts_path(const char *sandbox)
{
    return xformat(METER_DIR "/%s.mounts", sandbox);
}

json_t *registry_mounts(const char *sandbox)
{
    owned_mem char *path = mounts_path(sandbox);
    return json_load_file(path, 0, NULL);
}

/* The supervisor does this too, so the list is read afresh under the lock. */
int registry_share_disk(struct error *err)
{
    owned_fd int lock = quota_lock(err);
    if (lock < 0)
        return lock;
    owned_dir DIR *dir = dir_open(AT_FDCWD, METER_DIR);
    if (!dir)
        return error_errno(err, "list the running sandboxes");

    owned_mem struct quota_claim *claims = xzalloc(ID_SLOTS * sizeof(*claims));
    size_t count = 0;
    for (struct dirent *entry; count < ID_SLOTS && (entry = dir_next(dir));) {
        struct registration registration;
        if (registry_read(dirfd(dir), entry->d_name, &registration) && registration.project)
            claims[count++] = (struct quota_claim){ registration.project, registration.limit };
    }
    return quota_share(claims, count, err);
}

/* Under the lock, because a listing may miss a name that is being replaced. */
static int record_entry(const char *sandbox, const char *text, struct error *err)
{
    owned_mem char *path = xformat(METER_DIR "/%s", sandbox);
    owned_mem char *draft = xformat(METER_DIR "/.%s", sandbox);
    owned_fd int lock = quota_lock(err);
    if (lock < 0)
        return lock;

    unlink(draft);
    if (symlink(text, draft) < 0 || rename(draft, path) < 0)
        return error_errno(err, "record the disk limit");
    return 0;
}

int registry_note_mounts(const char *sandbox, const struct binds *binds, struct error *err)
{
    json_auto_t *writable = json_array();
    for (const struct bind *bind = binds->list; bind < binds->list + binds->count; bind++) {
        if (bind->kind == ATTACH_FOLDER)
            json_array_append(writable, (json_t *)bind->entry);
    }

    owned_mem char *path = mounts_path(sandbox);
    owned_buffer struct buffer text = { 0 };
    json_add(&text, writable);
    return json_array_size(writable) ? file_publish(path, buffer_text(&text), 0600, err) : 0;
}

int registry_add(const struct supervisor_request *request, bool is_new, struct error *err)
{
    owned_mem char *folder = xformat(SANDBOXES_DIR "/%s", request->sandbox);
    uint32_t project = storage_quota_id(folder);
    owned_mem char *text = xformat("%s/%" PRIx64 "/%u/%" PRIu64 "/%d", request->tenant,
                                   request->owner, project, request->limits.disk, is_new);
    if (record_entry(request->sandbox, text, err) < 0)
        return error_result(err);
    return project ? registry_share_disk(err) : 0;
}

void registry_remove(const char *sandbox)
{
    owned_mem char *path = xformat(METER_DIR "/%s", sandbox);
    owned_mem char *mounts = mounts_path(sandbox);
    unlink(path);
    unlink(mounts);
}
