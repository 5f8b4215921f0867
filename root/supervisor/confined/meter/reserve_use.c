#include "root/supervisor/confined/meter/reserve_use.h"

#include <sys/param.h>

#include "lib/json.h"

static json_t *taken_by_owner;

static char *key_of(const struct volume *volume, enum supply supply, const char *owner)
{
    return xformat("%ju/%d/%s", (uintmax_t)volume->device, supply, owner);
}

uint64_t reserve_use_of(const struct volume *volume, enum supply supply, const char *owner)
{
    if (json_object_size(taken_by_owner) == 0)
        return 0;
    owned_mem char *key = key_of(volume, supply, owner);
    uint64_t taken = (uint64_t)json_get_integer(taken_by_owner, key);
    return MIN(taken, volume_deficit(volume, supply));
}

void reserve_use_add(const struct volume *volume, enum supply supply, const char *owner,
                     int64_t growth)
{
    owned_mem char *key = key_of(volume, supply, owner);
    int64_t taken = (int64_t)reserve_use_of(volume, supply, owner) + growth;

    taken_by_owner = taken_by_owner ?: json_object();
    if (taken > 0 && volume_is_short(volume, supply))
        json_set_integer(taken_by_owner, key, taken);
    else
        json_object_del(taken_by_owner, key);
}
