#include "root/config/image/usage.h"

#include <limits.h>

#include "lib/text.h"
#include "proto/images.h"
#include "root/config/cgroups.h"
#include "root/config/load.h"

static const struct action {
    const char *const *names, *const *options;
    const char *operands;
    int least, most;
    int images; /* so many of the operands name an image that is made or removed */
} actions[] = {
    { CHOICES("setup"), CHOICES("refresh", "if-missing"), "no name" },
    { CHOICES("build"),
      CHOICES("base", "env", "secret", "allow", "cpus", "memory", "pids", "disk", "disk-reserve",
              "proxy-server", "egress-ca", "no-limits"),
      "NAME SCRIPT", 2, 2, 1 },
    { CHOICES("import"), CHOICES("tag", "env"), "NAME SOURCE", 2, 2, 1 },
    { CHOICES("ls", "list"), CHOICES("json"), "no name" },
    { CHOICES("rm", "remove", "delete"), CHOICES("image-dir"), "NAME...", 1, INT_MAX, INT_MAX },
    { CHOICES("prune"), CHOICES("yes", "forget", "state-dir"), "no name" },
};

static const struct action *find_action(const char *verb)
{
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (text_in(verb, actions[i].names))
            return &actions[i];
    }
    return NULL;
}

static int check_name(const char *name, struct error *err)
{
    if (!text_is_name(name))
        return error_set(err, EINVAL, "an image's name must be " NAME_RULE ", unlike \"%.80s\"",
                         name);
    if (text_equal(name, DEFAULT_IMAGE))
        return error_set(err, EPERM,
                         "the image \"" DEFAULT_IMAGE
                         "\" belongs to `hutch image setup`, and the server "
                         "needs it; to start sandboxes from another, run `hutch tenant set TENANT "
                         "--defaults '{\"image\": \"NAME\"}'`");
    if (text_equal(name, IMAGE_BUILDS))
        return error_set(err, EINVAL, "the name \"" IMAGE_BUILDS "\" is reserved; choose another");
    return 0;
}

static int check_usage(const struct planner *planner, const struct action *action, json_t *flags,
                       struct error *err)
{
    const char *verb = planner_operand(planner, 0), *option;
    json_t *value;
    json_object_foreach (flags, option, value) {
        if (!text_in(option, CHOICES("image-dir", "rootless", "config")) &&
            !text_in(option, action->options))
            return error_set(err, EINVAL, "--%s does not go with \"%s\"", option, verb);
    }

    int count = 0;
    while (planner_operand(planner, count + 1))
        count++;
    if (count < action->least || count > action->most)
        return error_set(err, EINVAL, "\"%s\" takes %s", verb, action->operands);

    for (int i = 1; i <= count && i <= action->images; i++) {
        if (check_name(planner_operand(planner, i), err) < 0)
            return error_result(err);
    }
    return 0;
}

/* Takes the settings that a server has too from its configuration, unless flags give them. */
static int load_config(struct planner *planner, const json_t *given, struct error *err)
{
    json_auto_t *flags = json_object();
    for (const char *const *name = CHOICES("config", "image-dir", "rootless", "no-limits",
                                           "disk-reserve", "proxy-server", "egress-ca");
         *name; name++)
        json_object_set(flags, *name, json_object_get(given, *name));
    return config_load(planner, flags, err);
}

int image_usage_plan(struct planner *planner, struct error *err)
{
    const char *verb = planner_operand(planner, 0) ?: "";
    const struct action *action = find_action(verb);
    if (!action)
        return error_set(err, EINVAL, "there is no \"%s\"; --help lists what there is", verb);

    json_auto_t *flags = json_loads(planner_given(planner, GIVEN_FLAGS), 0, NULL);
    if (check_usage(planner, action, flags, err) < 0)
        return error_result(err);
    planner_add(planner, action->names[0], PLAN_ACTION);

    if (text_equal(verb, "build")) {
        if (load_config(planner, flags, err) < 0 || config_adopt_callers_proxy(planner, err) < 0)
            return error_result(err);
        cgroups_plan_scope(planner);
        return 0;
    }

    const json_t *options = planner_options(planner);
    if (json_get_text(options, "config"))
        return load_config(planner, flags, err);
    planner->config.image_dir = json_get_text(options, "image-dir");
    planner->config.rootless = rootless_wanted(options);
    return 0;
}
