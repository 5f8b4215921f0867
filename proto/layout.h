/*
 * Where things are, and who owns them.
 *
 * In its own mount namespace `hutch up` binds the state folder at STATE_DIR. So every instance
 * uses the same short paths, and its unprivileged parts reach them wherever the folder really is.
 */
#pragma once

/* Shared by all instances on the host. */
#define HOST_RUN_DIR "/run/hutch"
#define ID_CLAIMS_DIR HOST_RUN_DIR "/ids"

#define DEFAULT_STATE_DIR "/var/lib/hutch"
#define DEFAULT_IMAGE_DIR "/var/lib/hutch-images"
#define STATE_DIR HOST_RUN_DIR "/state"
/* Format 3 may have metacopy stubs in layers. One of format 2 needs only a new stamp. */
#define STATE_FORMAT 3
#define OLDEST_STATE_FORMAT 2
/* With fewer free bytes than this, its disk counts as full. */
#define DISK_FULL_BELOW (4U << 20)

#define CLIENT_FILE STATE_DIR "/client.json" /* there while the server is ready */
#define CA_FILE_NAME "ca.crt"
#define DATABASE_DIR STATE_DIR "/db"
#define DATABASE DATABASE_DIR "/hutch.db"
/* There in its place when the rows are in PostgreSQL. */
#define POSTGRES_MARK DATABASE_DIR "/in-postgresql"
/* By this file a worker asks `hutch up` for a new key of that name at the next start. */
#define REVOKED_KEY_FORMAT DATABASE_DIR "/%s.revoked"
#define HISTORY_DIR STATE_DIR "/history" /* see store/history/store.h */
#define REDIS_DIR STATE_DIR "/redis"
#define SANDBOXES_DIR STATE_DIR "/sandboxes"
#define LAYERS_DIR STATE_DIR "/layers"
/* An empty file for each layer whose snapshot was deleted, until the layer has gone too. */
#define RELEASED_DIR STATE_DIR "/released"
#define TRASH_DIR STATE_DIR "/trash"
#define SECRETS_DIR STATE_DIR "/secrets"

/* Emptied at each start. */
#define RUN_DIR STATE_DIR "/run"
#define NGINX_DIR RUN_DIR "/nginx"
#define BASIC_AUTH_DIR RUN_DIR "/basic"
#define GUESTS_DIR RUN_DIR "/guests" /* a socket for each running sandbox, named by its id */
#define METER_DIR RUN_DIR "/meter"   /* a link for each; see root/supervisor/registry.h */
#define STAGING_DIR RUN_DIR "/staging"
/* Its files are all made at the start, since a full disk has no room for one. */
#define WORKER_DISK_DIR RUN_DIR "/worker"
#define SANDBOX_LOCK_FILE WORKER_DISK_DIR "/sandboxes.lock" /* a backup takes these locks too */
#define SPARE_FILE_FORMAT WORKER_DISK_DIR "/%s.spare"       /* to become a REVOKED_KEY_FORMAT */
#define WORKER_DIR WORKER_DISK_DIR "/memory"
/* It exists while checkpoints hold space that the background worker frees in a shortage, and says
 * how much. */
#define CHECKPOINTS_MARK WORKER_DIR "/checkpoints"
/* An empty file, named by its id, for each sandbox whose history needs the background worker. */
#define HISTORY_DUE_DIR RUN_DIR "/history-due"
#define RELAY_DIR RUN_DIR "/relay"
#define PROXY_CA_CERTIFICATE RELAY_DIR "/ca.crt"
#define PROXY_CA_KEY RELAY_DIR "/ca.key"
#define POLICY_DIR                                                                                 \
    RUN_DIR "/policy"                /* from the workers to the relay; see relay/policy_files.h    \
                                      */
#define EGRESS_DIR RUN_DIR "/egress" /* every sandbox sees it */
#define COMMANDS_DIR RUN_DIR "/commands" /* and this, as GUEST_COMMANDS_DIR */
#define MANIFESTS_DIR RUN_DIR "/tools"   /* see proto/custom_tools.h */
#define REDIS_RUN_DIR RUN_DIR "/redis"
#define REDIS_MEMORY_DIR REDIS_RUN_DIR "/memory" /* a full disk has no room for a socket */
#define REDIS_SOCKET REDIS_MEMORY_DIR "/redis.sock"
#define POSTGRES_SOCKET RUN_DIR "/.s.PGSQL.5432" /* a forwarder's, named as libpq wants it */
#define FASTCGI_SOCKET RUN_DIR "/fastcgi.sock"
#define SUPERVISOR_SOCKET RUN_DIR "/supervisor.sock"
#define RELAY_SOCKET RUN_DIR "/relay.sock"
#define TUNNEL_SOCKET RUN_DIR "/tunnel.sock" /* the relay's too */
#define LINK_SOCKET RUN_DIR "/link.sock"     /* nginx's, for workers to reach other nodes */
#define BACKGROUND_SOCKET RUN_DIR "/background.sock"
#define AUDIT_PIPE RUN_DIR "/audit.pipe"
#define RESERVE_FILE RUN_DIR "/disk-reserve" /* in bytes; a reload may change it */

/* A part's listening socket is made by `hutch up` and inherited, so it outlives restarts. */
#define LISTEN_FD 3
#define AUDIT_FD 4  /* the background worker's end of AUDIT_PIPE */
#define TUNNEL_FD 4 /* the relay's TUNNEL_SOCKET */

/* Browsers take every name under localhost for this machine. */
#define LOCAL_PREVIEW_DOMAIN "hutch.localhost"

/*
 * Host ids come from a block that Debian and systemd leave unused, so no account has to exist.
 * Its first 65536 ids hold the service ids and one creator of a user namespace for each slot;
 * each further 65536 are the range of one slot.
 */
#define ID_BLOCK 0x70000000U
#define ID_RANGE_SIZE 65536U
#define ID_SLOTS 4093U
#define ID_CREATOR(slot) (ID_BLOCK + 1024 + (slot))
#define ID_RANGE(slot) (ID_BLOCK + ((slot) + 1) * ID_RANGE_SIZE)

#define NGINX_UID (ID_BLOCK + 0)
#define WORKER_UID (ID_BLOCK + 1)
#define RELAY_UID (ID_BLOCK + 2)
#define REDIS_UID (ID_BLOCK + 3)
#define NOBODY_UID (ID_BLOCK + 4)   /* owns nothing */
#define POSTGRES_UID (ID_BLOCK + 5) /* the forwarder to it */
#define MANAGER_UID (ID_BLOCK + 6)
#define NGINX_GID (ID_BLOCK + 0)
#define BACKEND_GID (ID_BLOCK + 1) /* workers, relay and Redis */
