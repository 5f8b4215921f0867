#include "root/config/server.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "lib/log.h"
#include "lib/text.h"
#include "proto/manager.h"
#include "root/config/announce.h"
#include "root/config/certificates.h"
#include "root/config/cluster.h"
#include "root/config/database.h"
#include "root/config/egress.h"
#include "root/config/keys.h"
#include "root/config/load.h"
#include "root/config/manifests.h"
#include "root/config/mounts.h"
#include "root/config/nginx.h"
#include "root/config/peers.h"
#include "root/config/redis.h"

static int find_images(struct planner *planner, struct error *err)
{
    const struct config *config = &planner->config;
    owned_mem char *images = realpath(config->image_dir, NULL);
    const char *found = planner->earlier ? planner->earlier->settings.image_dir : images;
    if (!found)
        return error_set(err, ENOENT,
                         "there are no sandbox images in %s; build one with `hutch image setup%s`",
                         config->image_dir, config->rootless ? " --rootless" : "");

    planner->settings.image_dir = planner_text(planner, "%s", found);
    return 0;
}

/*
 * Or the server would quietly use SQLite, or start a Redis of its own. Other commands that read the
 * file do not check this, since the address may be on the server's command line.
 */
static int check_unused(const struct config *config, struct error *err)
{
    json_auto_t *values = members_pack(config_fields, config, 0);
    if (config->redis_database < 0)
        json_object_del(values, "redis-database");

    const char *name;
    json_t *value;
    json_object_foreach (values, name, value) {
        if ((text_after(name, "database-") && !config->database) ||
            (text_after(name, "redis-") && !config->redis))
            return error_set(err, EINVAL, "%s goes only with --%.*s, which gives the address", name,
                             (int)strcspn(name, "-"), name);
    }
    return 0;
}

/* Adds `manager`, of which only what a reload has changed is filled in. */
static void add_manager(struct planner *planner, struct manager_settings manager)
{
    const struct config *config = &planner->config;
    manager.log_level = config->log_level;
    manager.state_dir = planner_text(planner, "%.1000s", planner_given(planner, GIVEN_STATE_DIR));
    manager.plain_address = planner_given(planner, GIVEN_PLAIN_ADDRESS);
    manager.tls_address = planner_given(planner, GIVEN_TLS_ADDRESS);
    manager.node_address = planner_given(planner, GIVEN_NODE_ADDRESS);
    manager.workers = config->workers;
    manager.drain_seconds = config->drain_seconds;
    manager.external_redis = config->redis;
    manager.postgres = config->database;
    manager.cluster = config->cluster_secret;
    manager.custom_tools = config->tools_dir;

    json_auto_t *values = members_pack(manager_settings_fields, &manager, 0);
    owned_mem char *text = json_dumps(values, JSON_COMPACT);
    planner_add(planner, text, PLAN_MANAGER);
}

int server_plan(struct planner *planner, struct error *err)
{
    const struct config *config = &planner->config;
    if (check_unused(config, err) < 0 || mounts_plan(planner, err) < 0 ||
        manifests_plan(planner, err) < 0 || cluster_plan(planner, err) < 0 ||
        redis_plan(planner, err) < 0 || database_check_folder(config, err) < 0 ||
        database_plan(planner, err) < 0 || certificates_plan(planner, err) < 0 ||
        keys_plan(planner, err) < 0 || find_images(planner, err) < 0 ||
        egress_plan(planner, err) < 0 || (!planner->earlier && peers_plan(planner, err) < 0))
        return error_result(err);

    nginx_plan(planner);
    announce_plan(planner);
    add_manager(planner, (struct manager_settings){ 0 });
    planner_add(planner, planner_text(planner, "%" PRId64, config->disk_reserve), RESERVE_FILE);
    return 0;
}

/* A pipe would read as empty, and so put every option back to its default. */
static int check_readable_again(const char *path, struct error *err)
{
    struct stat info;
    if (path && stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(err, EINVAL, "--config %s is not a file, so it cannot be read again",
                         path);
    return 0;
}

static void keep_fixed_options(struct planner *planner)
{
    json_t *values = planner_keep(planner, members_pack(config_fields, &planner->config, 0));
    json_auto_t *in_force = members_pack(config_fields, &planner->earlier->config, NEEDS_RESTART);

    each_field (field, config_fields) {
        json_t *wanted = json_object_get(values, field->name);
        json_t *fixed = json_object_get(in_force, field->name);
        if (!(field->tags & NEEDS_RESTART) || (!wanted && !fixed) || json_equal(wanted, fixed))
            continue;
        log_warn("%s stays as it was; to change it, restart the server", field->name);
        json_object_set(values, field->name, fixed ?: json_null());
    }
    members_unpack(config_fields, values, &planner->config);
}

static bool settings_differ(const struct planner *planner, unsigned readers)
{
    json_auto_t *now = members_pack(settings_fields, &planner->settings, readers);
    json_auto_t *before = members_pack(settings_fields, &planner->earlier->settings, readers);
    return !json_equal(now, before);
}

static bool nginx_differs(const struct planner *planner)
{
    const char *name;
    json_t *text;
    json_object_foreach (planner->answer, name, text) {
        if (text_after(name, NGINX_DRAFT_DIR) &&
            !json_equal(text, json_object_get(planner->request, name)))
            return true;
    }
    return false;
}

static bool texts_differ(const char *one, const char *other)
{
    return !text_equal(one ?: "", other ?: "");
}

/* The supervisor is never replaced, and a restart of the relay is too costly for a log level. */
static void add_changes(struct planner *planner)
{
    const struct planner *earlier = planner->earlier;
    const struct manager_settings changes = {
        .nginx_changed = nginx_differs(planner),
        .background_changed = settings_differ(planner, FOR_BACKGROUND | FOR_LOG),
        .meter_changed = settings_differ(planner, FOR_LOG) ||
                         planner->config.disk_reserve != earlier->config.disk_reserve,
        .relay_changed = settings_differ(planner, FOR_RELAY) ||
                         !json_equal(planner->notes.egress_ca, earlier->notes.egress_ca),
    };
    add_manager(planner, changes);
    if (texts_differ(planner->settings.redis.user, earlier->settings.redis.user) ||
        texts_differ(planner->settings.redis.password, earlier->settings.redis.password))
        planner_add(planner, "", REDIS_LOGIN_CHANGED);
}

int server_plan_reload(struct planner *planner, struct error *err)
{
    static struct planner earlier;
    earlier = *planner;
    planner->earlier = &earlier;
    planner->settings = (struct settings){ 0 };
    planner->notes = (struct notes){ 0 };

    json_auto_t *flags = json_loads(planner_given(planner, GIVEN_FLAGS), 0, NULL);
    if (check_readable_again(earlier.config.file, err) < 0 || config_load(planner, flags, err) < 0)
        return error_result(err);
    keep_fixed_options(planner);
    if (server_plan(planner, err) < 0)
        return error_result(err);
    add_changes(planner);
    return 0;
}
