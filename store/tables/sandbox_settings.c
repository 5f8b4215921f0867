#include "store/tables/sandbox_settings.h"

#include "proto/members.h"

#define STORED(key, member, kind) .name = (key), MEMBER(struct sandbox_settings, member, kind)
#define KEEPS_ZERO 1

static const struct field fields[] = {
    { STORED("runtime", runtime, TEXT) },
    { STORED("image", image, TEXT) },
    { STORED("snapshot", snapshot, TEXT) },
    { STORED("cpus", cpus, NUMBER) },
    { STORED("memory", memory, SIZE) },
    { STORED("pids", pids, INTEGER) },
    { STORED("disk", disk, SIZE) },
    { STORED("ttl", ttl, INTEGER) },
    { STORED("idleTimeout", idle_timeout, INTEGER), .tags = KEEPS_ZERO },
    { STORED("shmSize", shm_size, SIZE) },
    { STORED("history", history, FLAG), .tags = KEEPS_ZERO },
    { STORED("checkpoints", checkpoints, FLAG), .tags = KEEPS_ZERO },
    { STORED("maxCheckpoints", max_checkpoints, INTEGER) },
    { STORED("env", env, ENV) },
    { STORED("browserPolicies", browser_policies, ANY) },
    { STORED("readOnlyRoot", read_only_root, FLAG), .tags = KEEPS_ZERO },
    { STORED("noexec", noexec, FLAG), .tags = KEEPS_ZERO },
    { STORED("dropCapabilities", drop_capabilities, FLAG), .tags = KEEPS_ZERO },
    { STORED("protect", protect, WORDS) },
    { STORED("network", network, ANY) },
    { STORED("networkByOperator", network_by_operator, FLAG) },
    { STORED("sharedWith", shared_with, ANY) },
    { STORED("mounts", mounts, WORDS) },
    { STORED("devices", devices, WORDS) },
    { STORED("project", project, ANY) },
    { STORED("agentKey", agent_key, TEXT) },
    { STORED("bounds", bounds, ANY) },
    { 0 },
};

void sandbox_settings_free(struct sandbox_settings *settings)
{
    json_decref(settings->values);
    *settings = *NO_SETTINGS;
}

struct sandbox_settings sandbox_settings_parse(const char *text)
{
    struct sandbox_settings settings = { .values = json_loads(text, JSON_ALLOW_NUL, NULL) };
    members_unpack(fields, settings.values, &settings);
    return settings;
}

struct sandbox_settings sandbox_settings_of(const json_t *object)
{
    struct sandbox_settings settings = { 0 };
    sandbox_settings_update(&settings, object);
    return settings;
}

struct sandbox_settings sandbox_settings_copy(const struct sandbox_settings *settings)
{
    struct sandbox_settings copy = *settings;
    copy.values = json_copy(settings->values);
    return copy;
}

void sandbox_settings_update(struct sandbox_settings *settings, const json_t *object)
{
    settings->values = settings->values ?: json_object();
    json_object_update(settings->values, (json_t *)object);
    members_unpack(fields, object, settings);
}

json_t *sandbox_settings_json(const struct sandbox_settings *settings)
{
    json_t *object = members_pack(fields, settings, 0);
    each_field (field, fields) {
        const json_t *value = json_object_get(object, field->name);
        bool zero = json_is_false(value) || (json_is_number(value) && !json_number_value(value));
        if (zero && !(field->tags == KEEPS_ZERO && json_object_get(settings->values, field->name)))
            json_object_del(object, field->name);
    }
    return object;
}

static const struct field *field_at(size_t setting)
{
    each_field (field, fields) {
        if (field->offset == setting)
            return field;
    }
    abort();
}

const char *sandbox_settings_name(size_t setting)
{
    return field_at(setting)->name;
}

json_t *sandbox_settings_get(const struct sandbox_settings *settings, size_t setting)
{
    json_auto_t *alone = members_pack(FIELDS(*field_at(setting)), settings, 0);
    return json_incref(json_object_get(alone, sandbox_settings_name(setting)));
}

void sandbox_settings_put(struct sandbox_settings *settings, size_t setting, json_t *value)
{
    json_auto_t *alone = json_pack("{so}", sandbox_settings_name(setting), value);
    sandbox_settings_update(settings, alone);
}
