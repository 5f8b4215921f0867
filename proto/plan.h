/*
 * What root asks of hutch-config, and what it gets back. Both are a plan: named texts, in order.
 *
 * hutch-config reads the operator's options and files, and can write nothing. An entry whose name
 * is a path asks root to write that file; root/common/plan.c lists the paths that it accepts. Root
 * sends a whole plan back with the next job, so a plan is also all that hutch-config remembers.
 */
#pragma once

#include "lib/json.h"
#include "proto/layout.h"

/* `hutch-config JOB FD`. The descriptor is a file with the request, which the answer replaces. */
#define JOB_READ "read"             /* a command line to a checked configuration */
#define JOB_READ_IMAGE "read-image" /* the same for `hutch image`, with PLAN_ACTION */
#define JOB_READ_MOVE "read-move"   /* and for `hutch database` */
/* These follow one of those. */
#define JOB_START "start"
#define JOB_RECIPE "recipe"     /* reads what an image build is given, and finds its base */
#define JOB_BUILD "build"       /* its cgroups, and the files and settings of its proxy */
#define JOB_LIST "list"         /* prints the images */
#define JOB_PRUNE "prune"       /* prints which builds are unused; PLAN_DISCARD and PLAN_FORGET */
#define JOB_DATABASE "database" /* only the settings for PostgreSQL */
/* These need only GIVEN_STATE_DIR, and refuse a folder that is not fit for the command. */
#define JOB_CHECK_FOR_UP "check-for-up" /* PLAN_UNSTAMPED or PLAN_OLD_STAMP */
#define JOB_CHECK_FOR_BACKUP "check-for-backup"
#define JOB_CHECK_FOR_MOVE "check-for-move"
/* These take the plan of a running server. */
#define JOB_RELOAD "reload"
#define JOB_TOOLS "tools"   /* a new MANIFESTS_DRAFT */
#define JOB_PEERS "peers"   /* a new NODE_UPSTREAMS_FILE, if there is a new node */
#define JOB_BANNER "banner" /* prints how to reach the server */

/* Root adds these, and each answer repeats them. */
#define GIVEN "given/"
#define GIVEN_FLAGS GIVEN "flags"                 /* JSON */
#define GIVEN_OPTIONS GIVEN "options"             /* the same, converted and with defaults */
#define GIVEN_OPERAND GIVEN "operand/%d"          /* counted from 0 */
#define GIVEN_PREFIX GIVEN "prefix"               /* installed_prefix() */
#define GIVEN_STATE_DIR GIVEN "state-dir"         /* its real path */
#define GIVEN_PLAIN_ADDRESS GIVEN "plain-address" /* as nginx writes it: "0.0.0.0:8443" */
#define GIVEN_TLS_ADDRESS GIVEN "tls-address"
#define GIVEN_NODE_ADDRESS GIVEN "node-address"

#define PLAN_ERROR "error"         /* the job failed, and nothing else counts */
#define PLAN_CONFIG "config"       /* JSON, by config_fields */
#define PLAN_CLIENT "client"       /* the text of CLIENT_FILE */
#define PLAN_UNSTAMPED "unstamped" /* the state folder has no file `format` yet */
#define PLAN_OLD_STAMP "old-stamp"
#define PLAN_LOG "log/" /* each such entry is logged when the plan comes into force */

/* The cgroup that root is in cannot hold limits: why, and whether a systemd scope would help. */
#define PLAN_SHARED_CGROUP "cgroup/shared"
#define PLAN_NEEDS_SCOPE "cgroup/needs-scope"
/* Root then sets this, so that a scope which does not help is not followed by another. */
#define IN_SCOPE_VARIABLE "HUTCH_IN_SCOPE"
/* Where root makes its cgroups. Under --no-limits there are none of these. */
#define PLAN_CGROUP_PARENT "cgroup/parent/%s" /* for each of controller_names */
#define PLAN_CGROUP_V2 "cgroup/v2"
#define PLAN_CGROUP_REMEDY "cgroup/remedy" /* what to say if that fails */
/* Root has to leave the parent, and turn its controllers on. This turns them off again. */
#define PLAN_CGROUP_UNDO "cgroup/undo"
#define PLAN_STALE_CGROUP "cgroup/stale/"  /* each such entry is a killed build's, deepest first */
#define BUILD_CGROUP_PREFIX "hutch-build-" /* the pid of root's process follows */

#define PLAN_ACTION "image/action" /* the first name of the verb, such as "ls" for "list" */
#define PLAN_BASE "image/base"     /* the id of a build */
#define PLAN_SCRIPT "image/script"
#define PLAN_SECRETS "image/secrets"  /* JSON: the base64 of each by its name; if there are any */
#define PLAN_DISCARD "image/discard/" /* each such entry is the id of a build */
#define PLAN_FORGET "image/forget/"   /* and each of these a name in IMAGE_USERS_DIR */

/* The value of a service's one variable. */
#define WORKER_SETTINGS "settings/worker"
#define PREPARATION_SETTINGS "settings/preparation"
#define BACKGROUND_SETTINGS "settings/background"
#define RELAY_SETTINGS "settings/relay"
#define SUPERVISOR_SETTINGS "settings/supervisor"
#define REDIS_FORWARDER_SETTINGS "settings/redis-forwarder"
#define POSTGRES_FORWARDER_SETTINGS "settings/postgres-forwarder"
#define NGINX_SETTINGS "settings/nginx"

#define PLAN_MANAGER "settings/manager" /* JSON, by manager_settings_fields */
/* JOB_RELOAD adds this if it is true. */
#define REDIS_LOGIN_CHANGED "changed/redis-login"

#define INSTANCE_FILE STATE_DIR "/instance"
#define REDIS_CA_FILE RUN_DIR "/redis-ca.crt"
#define POSTGRES_CA_FILE RUN_DIR "/database-ca.crt"
/* nginx is tested on its files here before they move to NGINX_DIR, which it can write to. */
#define NGINX_DRAFT_DIR RUN_DIR "/nginx-draft"

/* `entries` is an object of strings, which need not be UTF-8. Read one with json_get_text(). */
void plan_entry_set(json_t *entries, const char *name, const char *text);
/* Replaces the contents of `file`. Returns -1 and sets errno on failure. */
int plan_entries_store(int file, json_t *entries);
/* Leaves out what is cut short or cannot be read. */
json_t *plan_entries_load(int file);
