/*
 * `hutch image`. It works on the image folder itself, and needs no server. hutch-config checks the
 * command line and decides, and jailed jobs read and name the images.
 */
#include <sys/file.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/commands.h"
#include "proto/folders.h"
#include "proto/image_jobs.h"
#include "root/common/cgroup_roots.h"
#include "root/common/image_users.h"
#include "root/common/job_io.h"
#include "root/common/privilege.h"
#include "root/image/build.h"
#include "root/image/import.h"

#define RECIPES_DIR "share/hutch/recipes"

static int set_up(const struct invocation *invocation, struct plan *plan, struct error *err)
{
    const char *folder = plan->config.image_dir;
    owned_mem char *existing = images_find(folder, DEFAULT_IMAGE);
    if (existing && json_get_flag(invocation->options, "if-missing"))
        return 0;

    owned_mem char *script = installed_path(RECIPES_DIR "/build-image.sh");
    owned_mem char *recipe = installed_path(RECIPES_DIR "/images/" DEFAULT_IMAGE);

    if (json_get_flag(invocation->options, "refresh"))
        execl(script, script, "--refresh", recipe, folder, NULL);
    else
        execl(script, script, recipe, folder, NULL);
    return error_errno(err, "cannot run %s", script);
}

static int publish(const struct image_draft *draft, const char *name, const char *base,
                   struct error *err)
{
    owned_mem char *root = xformat("%s/rootfs", draft->path);
    struct measure_image_job size = { 0 };
    owned_jail_call struct jail_call measure =
        archive_call_of("measure-image", &size, sizeof(size));
    if (jail_show(&measure, "rootfs", AT_FDCWD, root, err) < 0 || jail_call_run(&measure, err) < 0)
        return error_result(err);
    if (syncfs(draft->dir) < 0)
        return error_errno(err, "write the image to disk");

    struct name_image_job job = { .bytes = size.bytes };
    snprintf(job.name, sizeof(job.name), "%s", name);
    snprintf(job.draft, sizeof(job.draft), "%s", basename(draft->path));
    snprintf(job.base, sizeof(job.base), "%s", base);
    owned_jail_call struct jail_call call = archive_call_of("publish-image", &job, sizeof(job));
    owned_fd int folder = image_folder_lock(draft->folder, err);
    if (folder < 0 || jail_show(&call, "images", folder, ".", err) < 0 ||
        jail_show(&call, IMAGE_BUILDS, folder, IMAGE_BUILDS, err) < 0 ||
        jail_call_run(&call, err) < 0)
        return error_result(err);
    printf("Built %.*s.\n", BUILD_ID_SIZE, job.build);
    return 0;
}

/* Returns a descriptor that keeps a prune from deleting the build. */
static int hold_build(const char *folder, const char *build, struct error *err)
{
    owned_fd int builds = images_hold(folder);
    owned_fd int dir = openat(builds, build, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || flock(dir, LOCK_SH) < 0)
        return error_errno(err, "open the build %s", build);
    return take_fd(&dir);
}

static int build(const struct invocation *invocation, struct plan *plan, struct error *err)
{
    const char *name = invocation->operands[1], *folder = plan->config.image_dir;
    owned_plan struct plan recipe = { 0 };
    if (plan_make(JOB_RECIPE, plan, &recipe, err) < 0)
        return error_result(err);

    const char *base = plan_get(&recipe, PLAN_BASE);
    owned_fd int in_use = hold_build(folder, base, err);
    owned_image_draft struct image_draft draft = NO_IMAGE_DRAFT;
    if (in_use < 0 || image_draft_begin(folder, &draft, err) < 0)
        return error_result(err);
    if (build_rootfs(plan, &recipe, invocation->options, &draft, err) < 0)
        return error_prefix(err, "%s was not built", name);
    return publish(&draft, name, base, err);
}

static int import(const struct invocation *invocation, struct plan *plan, struct error *err)
{
    owned_image_draft struct image_draft draft = NO_IMAGE_DRAFT;
    if (image_draft_begin(plan->config.image_dir, &draft, err) < 0 ||
        import_rootfs(invocation->operands[2], invocation->options, draft.dir, err) < 0)
        return error_result(err);
    return publish(&draft, invocation->operands[1], "", err);
}

static int list(const struct invocation *invocation, struct plan *plan, struct error *err)
{
    (void)invocation;
    return plan_make(JOB_LIST, plan, plan, err);
}

static int remove_names(const struct invocation *invocation, struct plan *plan, struct error *err)
{
    for (char **name = invocation->operands + 1; *name; name++) {
        struct name_image_job job = { 0 };
        snprintf(job.name, sizeof(job.name), "%s", *name);
        owned_jail_call struct jail_call call = archive_call_of("remove-image", &job, sizeof(job));
        owned_fd int folder = image_folder_lock(plan->config.image_dir, err);
        if (folder < 0 || jail_show(&call, "images", folder, ".", err) < 0 ||
            jail_call_run(&call, err) < 0)
            return error_result(err);
        printf("Removed %s. Its sandboxes still work; `hutch image prune` frees the space.\n",
               *name);
    }
    return 0;
}

static int discard_unused(const struct plan *plan, struct error *err)
{
    const char *folder = plan->config.image_dir, *name;
    owned_fd int lock = image_folder_lock(folder, err);
    if (lock < 0)
        return lock;

    /* This waits for each images_hold(), and makes the next one wait. */
    owned_fd int builds = openat(lock, IMAGE_BUILDS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    owned_fd int users = openat(lock, IMAGE_USERS_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
    owned_plan struct plan unused = { 0 };
    if (builds < 0 || flock(builds, LOCK_EX) < 0)
        return error_errno(err, "lock %s/" IMAGE_BUILDS, folder);
    if (plan_make(JOB_PRUNE, plan, &unused, err) < 0)
        return error_result(err);

    json_t *value;
    json_object_foreach (unused.entries, name, value) {
        if (text_after(name, PLAN_FORGET) && text_is_name(json_text(value)))
            unlinkat(users, json_text(value), 0);
        if (!text_after(name, PLAN_DISCARD) || !build_id_valid(json_text(value)))
            continue;
        if (image_discard_build(folder, json_text(value), err) < 0)
            return error_result(err);
        printf("Deleted %s\n", json_text(value));
    }

    /* After a crash, half a build must not come back under its name. */
    return fsync(builds) < 0 ? error_errno(err, "sync %s/" IMAGE_BUILDS, folder) : 0;
}

static int prune(const struct invocation *invocation, struct plan *plan, struct error *err)
{
    const char *state = json_get_text(invocation->options, "state-dir");
    if ((state && image_users_add(plan->config.image_dir, state, err) < 0) ||
        discard_unused(plan, err) < 0)
        return error_result(err);

    /* The slow part, for which no new sandbox has to wait. */
    owned_fd int sweeping = image_folder_lock(plan->config.image_dir, err);
    return sweeping < 0 ? sweeping : 0;
}

static const struct {
    const char *name;
    int (*run)(const struct invocation *invocation, struct plan *plan, struct error *err);
} actions[] = {
    { "setup", set_up }, { "build", build },     { "import", import },
    { "ls", list },      { "rm", remove_names }, { "prune", prune },
};

static int run_image(const struct invocation *invocation, struct error *err)
{
    umask(022);
    setlinebuf(stdout);
    owned_plan struct plan plan = { 0 };
    if (plan_read(JOB_READ_IMAGE, invocation, &plan, err) < 0)
        return error_result(err);

    /* This comes before any input is read. Where it fails, a build finds another place. */
    cgroup_leave_shared(&plan, invocation->argv, err);
    if (become_root(plan.config.rootless, "entering the image folder", err) < 0)
        return error_result(err);

    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (text_equal(plan_get(&plan, PLAN_ACTION), actions[i].name))
            return actions[i].run(invocation, &plan, err);
    }
    return error_set(err, EPROTO, "hutch-config gave no action");
}

int main(int argc, char **argv)
{
    return command_run(&image_command, run_image, argc, argv);
}
