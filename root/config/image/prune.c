#include "root/config/image/prune.h"

#include <limits.h>
#include <sys/file.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/folders.h"
#include "proto/images.h"
#include "proto/layout.h"

struct survey {
    struct planner *planner;
    bool confirmed; /* otherwise it only says what it would do */
    bool forget;    /* a state folder that is gone is taken to be gone for good */
    json_t *used;   /* for each build that must stay, why */
    int missing;    /* state folders */
};

static void survey_free(struct survey *survey)
{
    json_decref(survey->used);
}

/* A link that is there but cannot be read might name any build, so that is an error. */
static int survey_links(struct survey *survey, const char *state, const char *kind,
                        struct error *err)
{
    owned_mem char *path = xformat("%s/%s", state, kind);
    owned_dir DIR *dir = opendir(path);
    if (!dir)
        return errno == ENOENT ? 0 : error_errno(err, "list %s", path);

    for (struct dirent *entry; (entry = dir_next(dir));) {
        owned_mem char *link = xformat("%s/%s/image", path, entry->d_name);
        owned_mem char *reason = xformat("%s/%s uses it", path, entry->d_name);
        char build[NAME_MAX + 1] = "";
        if (readlink(link, build, sizeof(build) - 1) >= 0)
            json_set_text(survey->used, build, reason);
        else if (errno != ENOENT && errno != ENOTDIR)
            return error_errno(err, "read %s", link);
    }
    return 0;
}

static int survey_state(struct survey *survey, const char *state, struct error *err)
{
    printf("Checked %s\n", state);

    /* A snapshot may be made and its sandbox deleted while we look, or the other way round. */
    static const char *const kinds[] = { "sandboxes", "layers", "sandboxes" };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (survey_links(survey, state, kinds[i], err) < 0)
            return error_result(err);
    }
    return 0;
}

static int survey_states(struct survey *survey, const char *folder, struct error *err)
{
    owned_mem char *path = xformat("%s/" IMAGE_USERS_DIR, folder);
    owned_dir DIR *known = opendir(path);
    if (!known && errno != ENOENT)
        return error_errno(err, "list %s", path);

    bool default_seen = false;
    for (struct dirent *entry; known && (entry = dir_next(known));) {
        char state[PATH_MAX] = "";
        if (readlinkat(dirfd(known), entry->d_name, state, sizeof(state) - 1) < 0)
            return error_errno(err, "read %s/%s", path, entry->d_name);
        default_seen |= text_equal(state, default_state_dir());

        if (is_state_folder(state)) {
            if (survey_state(survey, state, err) < 0)
                return error_result(err);
        } else if (survey->forget && survey->confirmed) {
            printf("Forgot %s\n", state);
            planner_add(survey->planner, entry->d_name, PLAN_FORGET "%s", entry->d_name);
        } else {
            printf("Cannot find %s\n", state);
            survey->missing++;
        }
    }

    if (default_seen || !is_state_folder(default_state_dir()))
        return 0;
    return survey_state(survey, default_state_dir(), err);
}

static bool is_locked(int builds, const char *build)
{
    owned_fd int dir = openat(builds, build, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(dir, LOCK_EX | LOCK_NB) < 0;
}

static json_t *find_unused(const struct survey *survey, const char *folder, DIR *builds)
{
    json_auto_t *images = images_list(folder);
    json_auto_t *named = json_object();
    for (size_t i = 0; i < json_array_size(images); i++)
        json_set_flag(named, json_get_text(json_array_get(images, i), "build"), true);

    json_t *unused = json_array();
    for (struct dirent *entry; (entry = dir_next(builds));) {
        const char *build = entry->d_name;
        json_auto_t *known = images_describe(folder, build);
        if (!known || json_object_get(named, build))
            continue;

        const char *reason = json_get_text(survey->used, build);
        if (reason || is_locked(dirfd(builds), build))
            printf("Keeping %s: %s\n", build, reason ?: "an image is being built on it");
        else
            json_array_append_new(unused, json_string(build));
    }
    return unused;
}

int prune_plan(struct planner *planner, struct error *err)
{
    const char *folder = planner->config.image_dir;
    const json_t *options = planner_options(planner);
    owned_by(survey_free) struct survey survey = {
        .planner = planner,
        .confirmed = json_get_flag(options, "yes"),
        .forget = json_get_flag(options, "forget"),
        .used = json_object(),
    };

    owned_mem char *path = xformat("%s/" IMAGE_BUILDS, folder);
    owned_dir DIR *builds = opendir(path);
    if (!builds)
        return error_errno(err, "list %s", path);
    if (survey_states(&survey, folder, err) < 0)
        return error_result(err);
    if (survey.missing && survey.confirmed)
        return error_set(err, ENOENT,
                         "a state folder is missing, so nothing was deleted; mount it, or if it is "
                         "gone add --forget, and if it has moved also --state-dir");

    json_auto_t *unused = find_unused(&survey, folder, builds);
    for (size_t i = 0; i < json_array_size(unused); i++) {
        const char *build = json_text(json_array_get(unused, i));
        if (survey.confirmed)
            planner_add(planner, build, PLAN_DISCARD "%s", build);
        else
            printf("Would delete %s\n", build);
    }

    if (json_array_size(unused) == 0)
        puts("No build is unused.");
    else if (!survey.confirmed)
        puts("Name any other state folder with --state-dir. Then add --yes to delete.");
    return 0;
}
