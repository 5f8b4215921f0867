#include "root/config/image/recipe.h"

#include "lib/io.h"
#include "lib/text.h"
#include "lib/text_file.h"
#include "proto/images.h"
#include "proto/network.h"

static int add_script(struct planner *planner, const char *path, struct error *err)
{
    owned_buffer struct buffer text = { 0 };
    if (text_equal(path, "-") && read_to_end(STDIN_FILENO, MIB, &text) < 0)
        return error_errno(err, "read the script from standard input");
    if (!text_equal(path, "-") && file_load(AT_FDCWD, path, &text, err) < 0)
        return error_prefix(err, "the script");

    if (text_file_check(text.data, text.size, err) < 0)
        return error_prefix(err, "the script");
    text_file_normalize(&text, text_file_has_cr_lines(&text));
    planner_add(planner, buffer_text(&text), PLAN_SCRIPT);
    return 0;
}

static int add_secrets(struct planner *planner, json_t *paths, struct error *err)
{
    const char *name;
    json_t *path;
    json_auto_t *secrets = json_object();
    json_object_foreach (paths, name, path) {
        owned_buffer struct buffer bytes = { 0 };
        if (!text_is_name(text_after(name, ".") ?: name))
            return error_set(err, EINVAL, "a secret's name must be " NAME_RULE ", unlike \"%.80s\"",
                             name);
        if (file_load(AT_FDCWD, json_text(path), &bytes, err) < 0)
            return error_set(err, err->code,
                             "--secret %s: cannot read that file (%s); give NAME=FILE, with a file "
                             "of at most 1 MiB",
                             name, strerror(err->code)); /* what was typed may be the secret */
        json_object_set_new(secrets, name, json_base64(buffer_text(&bytes), bytes.size));
    }

    owned_mem char *text = json_dumps(secrets, JSON_COMPACT);
    if (json_object_size(secrets) > 0)
        planner_add(planner, text, PLAN_SECRETS);
    return 0;
}

static int add_base(struct planner *planner, const char *name, struct error *err)
{
    const char *folder = planner->config.image_dir;
    owned_mem char *build = images_find(folder, name);
    if (!build)
        return images_refuse_name(name, err);

    owned_buffer struct buffer format = { 0 };
    owned_mem char *path = xformat("%s/" IMAGE_BUILDS "/%s/format", folder, build);
    if (file_load(AT_FDCWD, path, &format, err) < 0)
        return error_prefix(err, "%s", build);
    if (strtol(buffer_text(&format), NULL, 10) > IMAGE_FORMAT)
        return error_set(err, EPROTO, "%s was made by a newer Hutch; upgrade this one", build);
    planner_add(planner, build, PLAN_BASE);
    return 0;
}

int recipe_plan(struct planner *planner, struct error *err)
{
    const json_t *options = planner_options(planner);
    if (add_script(planner, planner_operand(planner, 2) ?: "", err) < 0 ||
        add_secrets(planner, json_object_get(options, "secret"), err) < 0)
        return error_result(err);

    json_auto_t *policy = NULL;
    if (policy_of_words(json_object_get(options, "allow"), &policy, err) < 0)
        return error_prefix(err, "--allow");
    return add_base(planner, json_get_text(options, "base") ?: DEFAULT_IMAGE, err);
}
