/* The disk that making one layer may take. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/error.h"

struct space_budget {
    uint64_t reserve;  /* the free space that must stay */
    uint64_t room;     /* what the tenant's quota leaves */
    uint64_t promised; /* until this much is spent, room is being made and is worth a wait */
    uint64_t spent;
    uint64_t total;   /* with what the layer shares with others */
    uint64_t checked; /* up to this much spent, the host has room */
};

/* What one more name for a file takes, beside the bytes of that name. */
#define LINK_WEIGHT 128

/* What a file counts for. An empty one still takes an inode and a name. */
uint64_t weight_of(const struct stat *info);

/*
 * Call before writing. ERROR_QUOTA_EXCEEDED past the room, and ERROR_NO_ROOM where it would eat
 * into the reserve. `volume` is any open file on the state folder's file system.
 */
int budget_spend(struct space_budget *budget, int volume, uint64_t bytes, struct error *err);
/* For a file that is on the disk already. */
int budget_adopt(struct space_budget *budget, uint64_t bytes, struct error *err);
int budget_check_room(uint64_t bytes, uint64_t room, struct error *err);
int budget_check_host(const struct space_budget *budget, int volume, uint64_t bytes,
                      struct error *err);
