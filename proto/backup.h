/*
 * What the three processes of a backup agree on. hutch-backup, as root, opens the folders and the
 * file. A job of hutch-jailed-backup reads or writes the archive. The supervisor of a running
 * server makes still copies of sandboxes for that job, and holds layers.
 */
#pragma once

#include <limits.h>

#include "proto/supervisor.h"

/*
 * SUPERVISOR_BACKUP gets one reply at once, and then one for each of these on the same connection.
 * When the client closes its side, the supervisor releases the layers and removes the scratch
 * folder, which is TRASH_DIR/<the request's snapshot id>.
 */
enum backup_op {
    BACKUP_PRECOPY = 1, /* copies what it can of a sandbox that runs, to shorten the freeze */
    BACKUP_COPY,        /* freezes it and makes BACKUP_COPY_NAME; `changed` if that was too deep */
    BACKUP_DISCARD,     /* removes both copies */
    BACKUP_HOLD,        /* keeps a layer from being deleted */
};

struct backup_request {
    uint32_t op;
    char id[SANDBOX_ID_SIZE], tenant[SANDBOX_ID_SIZE];
};

/* In the scratch folder. It has the form of a sandbox's folder. */
#define BACKUP_COPY_NAME "copy"

#define SERVER_CHANGING "the server was starting or stopping; run this again"

#define BACKUP_JOBS_PROGRAM "hutch-jailed-backup"

/*
 * The job "backup" writes the archive to its output. Its input is the supervisor's connection.
 *
 * The job "restore" reads the archive from its input. Its output is a socket, on which it sends the
 * id of each sandbox, and gets a byte once the sandbox's folder has been made.
 *
 * Each says on its standard error what is left out or missing, and nothing else.
 *
 * "restore" may be taken over by the archive, and root follows the links that it makes. So it can
 * write only within the state folder's own folders and a draft among the builds, where it also puts
 * CA_FILE_NAME. The job "finish-restore" reads no archive. It refuses whatever there is in either
 * place that no backup holds, and only then publishes the builds and their names.
 */
struct backup_job {
    bool live, with_images;   /* backup: a server is running; the image builds go in */
    uint64_t reserve;         /* backup: the free space that its copies leave */
    char draft[NAME_MAX + 1]; /* the name of the scratch folder, or of a draft among the builds */
    char image_dir[PATH_MAX]; /* for messages */
};

/* `request` is untrusted; after this its strings are the ids that its operation needs. */
int backup_request_check(const struct backup_request *request, struct error *err);
