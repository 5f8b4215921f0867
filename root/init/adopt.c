#include "root/init/adopt.h"

#include <grp.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/attachments.h"
#include "proto/custom_tools.h"
#include "proto/node.h"
#include "root/common/process.h"
#include "root/fs/ids.h"

/* A hash of the custom tools at the last reading, or of why they could not be read. */
static uint64_t seen_tools;

/* So that a file system without id-mapped mounts shows now, and not at a sandbox's start. */
static int try_mounts(const struct plan *plan, struct error *err)
{
    json_auto_t *attachments = json_loads(plan_get(plan, ATTACHMENTS_FILE), 0, NULL);
    const char *name;
    json_t *mount;
    json_object_foreach (json_object_get(attachments, "mounts"), name, mount) {
        const struct stat owners = { .st_uid = (uid_t)json_get_integer(mount, "owner"),
                                     .st_gid = (gid_t)json_get_integer(mount, "group") };
        owned_fd int folder = pathname_open(AT_FDCWD, json_get_text(mount, "source"), O_PATH, 0);
        owned_fd int tree = ids_open_folder(folder, &owners, ID_RANGE(0), 0, err);
        if (tree < 0)
            return attachments_blame_mount(name, err);
    }
    return 0;
}

/* No running service sees any of this. */
static int write_drafts(struct plan *plan, struct error *err)
{
    unlink(MANIFESTS_DRAFT);
    if (tree_remove(AT_FDCWD, NGINX_DRAFT_DIR) < 0)
        return error_errno(err, "remove the last draft of nginx's files");
    return try_mounts(plan, err) ?: plan_write_drafts(plan, err);
}

/* Moves the drafts to where the services read them, and writes the other files. */
static int adopt_drafts(struct plan *plan, struct error *err)
{
    owned_dir DIR *files = dir_open(AT_FDCWD, NGINX_DRAFT_DIR);
    for (struct dirent *entry; files && (entry = dir_next(files));) {
        owned_mem char *path = xformat(NGINX_DIR "/%s", entry->d_name);
        if (renameat(dirfd(files), entry->d_name, AT_FDCWD, path) < 0)
            return error_errno(err, "give nginx its %s", entry->d_name);
    }
    rmdir(NGINX_DRAFT_DIR);

    seen_tools = text_hash(plan_get(plan, MANIFESTS_DRAFT) ?: "");
    if (!plan->config.tools_dir)
        unlink(MANIFESTS_FILE);
    else if (rename(MANIFESTS_DRAFT, MANIFESTS_FILE) < 0)
        return error_errno(err, "publish the custom tools");
    return plan_write_files(plan, err);
}

int adopt_first(struct plan *plan, struct error *err)
{
    return plan_make(JOB_START, plan, plan, err) ?: write_drafts(plan, err) ?: adopt_drafts(plan, err);
}

int adopt_next(struct plan *plan, struct error *err)
{
    /* The last of these stores --allow, so nothing may be refused after it. */
    owned_plan struct plan next = { 0 };
    if (plan_make(JOB_RELOAD, plan, &next, err) < 0 || write_drafts(&next, err) < 0 ||
        process_run(&services[TASK_CHECK_NGINX], &next, err) < 0 ||
        (plan_get(&next, REDIS_LOGIN_CHANGED) &&
         process_run(&services[TASK_CHECK_REDIS_LOGIN], &next, err) < 0) ||
        process_run(&services[TASK_APPLY_SETTINGS], &next, err) < 0)
        return error_result(err);

    plan_release(plan);
    *plan = next;
    next = (struct plan){ 0 };
    log_init("hutch", plan->config.log_level);

    /* Only a disk that has filled in the last moment makes these fail. */
    return adopt_drafts(plan, err) < 0 || client_file_write(plan, err) < 0;
}

int adopt_tools(const struct plan *plan, struct error *err)
{
    owned_plan struct plan tools = { 0 };
    int status = plan_make(JOB_TOOLS, plan, &tools, err);
    uint64_t earlier = seen_tools;
    seen_tools = text_hash(status < 0 ? err->text : plan_get(&tools, MANIFESTS_DRAFT) ?: "");
    if (seen_tools == earlier)
        return 0;
    if (status < 0 || write_drafts(&tools, err) < 0 ||
        process_run(&services[TASK_CHECK_TOOLS], plan, err) < 0)
        return error_result(err);
    return adopt_drafts(&tools, err);
}

int adopt_peers(const struct plan *plan, struct error *err)
{
    owned_plan struct plan peers = { 0 };
    if (plan_make(JOB_PEERS, plan, &peers, err) < 0)
        return error_result(err);
    return plan_get(&peers, NODE_UPSTREAMS_FILE) ? plan_write_files(&peers, err) ?: 1 : 0;
}

static int share_client_file(const char *name, struct error *err)
{
    const struct group *group = getgrnam(name);
    if (!group)
        return error_set(err, ENOENT,
                         "there is no group \"%s\"; make it, or change --operator-group", name);
    if (lchown(CLIENT_FILE, (uid_t)-1, group->gr_gid) < 0 || chmod(CLIENT_FILE, 0640) < 0)
        return error_errno(err, "give client.json to the group %s", name);
    return 0;
}

int client_file_write(const struct plan *plan, struct error *err)
{
    if (file_store(CLIENT_FILE, plan_get(plan, PLAN_CLIENT) ?: "", 0600, err) < 0)
        return error_result(err);

    /* Whoever started the server through sudo is its operator. */
    int64_t uid;
    if (parse_count(getenv("SUDO_UID") ?: "", &uid) &&
        lchown(CLIENT_FILE, (uid_t)uid, (gid_t)-1) < 0)
        return error_errno(err, "hand over client.json");

    const char *group = plan->config.operator_group;
    return group ? share_client_file(group, err) : 0;
}
