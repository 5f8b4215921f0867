#include "root/config/planner.h"

#include "lib/text.h"

#define PLAN_SETTINGS "settings"
#define PLAN_NOTES "notes"
#define NOTE(member, kind)                                                                         \
    {                                                                                              \
#member, MEMBER(struct notes, member, kind)                                                \
    }

static const struct field note_fields[] = {
    NOTE(public_host, TEXT),
    NOTE(exposed, ANY),
    NOTE(egress_ca, ANY),
    NOTE(cluster_secret, ANY),
    NOTE(issued_for, TEXT),
    NOTE(node_issued, INTEGER),
    { 0 },
};

static const struct {
    const char *entry;
    unsigned readers;
} services[] = {
    { WORKER_SETTINGS, FOR_WORKER },
    { PREPARATION_SETTINGS, FOR_WORKER | FOR_PREPARATION },
    { BACKGROUND_SETTINGS, FOR_BACKGROUND },
    { RELAY_SETTINGS, FOR_RELAY },
    { SUPERVISOR_SETTINGS, FOR_SUPERVISOR },
    { REDIS_FORWARDER_SETTINGS, FOR_REDIS_FORWARDER },
    { POSTGRES_FORWARDER_SETTINGS, FOR_POSTGRES_FORWARDER },
};

static void unpack(struct planner *planner, const char *entry, const struct field *fields,
                   void *into)
{
    json_t *values = json_loads(planner_given(planner, entry), 0, NULL);
    members_unpack(fields, planner_keep(planner, values), into);
}

struct planner planner_open(json_t *request)
{
    struct planner planner = { .request = request, .answer = json_object(), .kept = json_array() };
    unpack(&planner, PLAN_CONFIG, config_fields, &planner.config);
    unpack(&planner, PLAN_SETTINGS, settings_fields, &planner.settings);
    unpack(&planner, PLAN_NOTES, note_fields, &planner.notes);

    const char *name;
    json_t *text;
    json_object_foreach (request, name, text) {
        if (text_after(name, GIVEN))
            json_object_set(planner.answer, name, text);
    }
    return planner;
}

static void pack(struct planner *planner, const char *entry, const struct field *fields,
                 const void *from, unsigned tags)
{
    json_auto_t *values = members_pack(fields, from, tags);
    owned_mem char *text = json_dumps(values, JSON_COMPACT);
    plan_entry_set(planner->answer, entry, text);
}

void planner_finish(struct planner *planner)
{
    pack(planner, PLAN_CONFIG, config_fields, &planner->config, 0);
    pack(planner, PLAN_SETTINGS, settings_fields, &planner->settings, 0);
    pack(planner, PLAN_NOTES, note_fields, &planner->notes, 0);
    for (size_t i = 0; i < COUNT_OF(services); i++)
        pack(planner, services[i].entry, settings_fields, &planner->settings,
             services[i].readers | FOR_LOG);
}

void planner_free(struct planner *planner)
{
    json_decref(planner->request);
    json_decref(planner->answer);
    json_decref(planner->kept);
}

json_t *planner_keep(struct planner *planner, json_t *value)
{
    json_array_append_new(planner->kept, value);
    return value;
}

const char *planner_text(struct planner *planner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *text = xvformat(format, args);
    va_end(args);
    return json_string_value(planner_keep(planner, json_string_nocheck(text)));
}

const char *planner_given(const struct planner *planner, const char *name)
{
    return json_get_text(planner->request, name) ?: "";
}

json_t *planner_options(struct planner *planner)
{
    return planner_keep(planner, json_loads(planner_given(planner, GIVEN_OPTIONS), 0, NULL));
}

const char *planner_operand(const struct planner *planner, int index)
{
    owned_mem char *name = xformat(GIVEN_OPERAND, index);
    return json_get_text(planner->request, name);
}

void planner_add(struct planner *planner, const char *text, const char *name_format, ...)
{
    va_list args;
    va_start(args, name_format);
    owned_mem char *name = xvformat(name_format, args);
    va_end(args);
    plan_entry_set(planner->answer, name, text);
}
