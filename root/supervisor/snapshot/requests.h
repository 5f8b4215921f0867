/* The supervisor's requests about snapshots. */
#pragma once

#include "root/supervisor/context.h"

request_handler snapshot_save, snapshot_put_back, snapshot_send_diff, snapshot_weigh,
    snapshot_release_layer, snapshot_keep;
/* Only a jailed job looks into the archive; the supervisor passes bytes on. */
request_handler snapshot_send, snapshot_receive;
/* Serves the requests of proto/backup.h until the client closes its side of the connection. */
request_handler backup_serve;

/* After a supervisor has died: lets the sandboxes go on that it had frozen. */
void snapshots_thaw_leftovers(const struct cgroups *cgroups);
