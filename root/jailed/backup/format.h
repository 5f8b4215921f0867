/* What both directions know of a backup. docs/backup.md describes its entries. */
#pragma once

#include "proto/layer.h"

/* Format 1 had no histories. */
#define BACKUP_FORMAT 2
#define BACKUP_MANIFEST "hutch-backup.json"
/* The last entry, without which a backup is not whole. */
#define BACKUP_SUMMARY "hutch-backup-end.json"
#define BACKUP_DATABASE "db/hutch.db"
#define BACKUP_HISTORIES "history"
/* On a FIFO that stands for a socket, which a tar cannot hold. */
#define SOCKET_MARK "hutch.socket"
