/*
 * A sandbox's settings, which its row stores as JSON: sandbox_create's arguments over the defaults.
 *
 * A setting that is zero or NULL is absent. Assign numbers and flags directly, and likewise NULL or
 * a pointer that outlives the structure. Any other pointer goes through sandbox_settings_put().
 * Copies share their JSON values, so never change one in place.
 */
#pragma once

#include <stddef.h>

#include "lib/json.h"

struct sandbox_settings {
    json_t *values; /* all that was read or put, by name; it owns the pointers below */

    const char *image, *snapshot;
    const char *runtime; /* absent means native */
    double cpus;
    int64_t memory, pids, disk, shm_size;
    int64_t ttl, idle_timeout; /* seconds, or 0 for never */
    bool history;              /* on in a row that does not have it */
    bool checkpoints;
    int64_t max_checkpoints; /* absent means CHECKPOINTS_KEPT */
    json_t *env, *browser_policies;

    bool read_only_root, noexec, drop_capabilities;
    json_t *protect;
    json_t *network;          /* without one it follows its tenant's */
    bool network_by_operator; /* so it may exceed its tenant's */
    json_t *shared_with;      /* users' names by their ids */

    json_t *mounts, *devices; /* see core/attachments.h */
    json_t *project;          /* see core/sandbox/project.h */
    const char *agent_key;    /* see core/sandbox/agents.h */
    json_t *bounds;
};

#define NO_SETTINGS (&(const struct sandbox_settings){ 0 })
/* Names one setting, for the last three functions. */
#define SETTING(member) offsetof(struct sandbox_settings, member)

void sandbox_settings_free(struct sandbox_settings *settings);
#define owned_settings owned_by(sandbox_settings_free)

/* The caller owns what these three return. `text` and `object` may be NULL. */
struct sandbox_settings sandbox_settings_parse(const char *text);
struct sandbox_settings sandbox_settings_of(const json_t *object);
struct sandbox_settings sandbox_settings_copy(const struct sandbox_settings *settings);

/* Replaces the settings that `object` has, and ignores its other keys. */
void sandbox_settings_update(struct sandbox_settings *settings, const json_t *object);
/* The stored form, as a new object. It keeps a false or a 0 that a caller gave. */
json_t *sandbox_settings_json(const struct sandbox_settings *settings);

const char *sandbox_settings_name(size_t setting);
/* A new reference, or NULL for a NULL pointer. */
json_t *sandbox_settings_get(const struct sandbox_settings *settings, size_t setting);
/* Takes the reference to `value`, which must not be NULL. */
void sandbox_settings_put(struct sandbox_settings *settings, size_t setting, json_t *value);
