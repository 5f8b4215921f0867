#include "proto/space_budget.h"

#include <sys/param.h>

#include "lib/clock.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/space.h"
#include "proto/supervisor.h"

/* Others write too, so the host's free space is read again after this much. */
#define CHECK_STEP MIB
#define PATIENCE_MS 10000
#define PAUSE_MS 25

uint64_t weight_of(const struct stat *info)
{
    return MAX(QUOTA_BYTES_PER_FILE, (uint64_t)info->st_blocks * 512);
}

int budget_check_room(uint64_t bytes, uint64_t room, struct error *err)
{
    if (bytes <= room)
        return 0;
    return error_set(
        err, ERROR_QUOTA_EXCEEDED,
        "the tenant's quota \"disk\" leaves %s, and the snapshot needs more; delete "
        "snapshots or sandboxes, lower a sandbox's `disk`, or have the operator raise the quota",
        size_text(room).text);
}

int budget_check_host(const struct space_budget *budget, int volume, uint64_t bytes,
                      struct error *err)
{
    for (int waited = 0;; waited += PAUSE_MS) {
        struct statfs info;
        if (fstatfs(volume, &info) < 0)
            return error_errno(err, "measure the free space");
        if (space_free(&info) >= budget->reserve + bytes)
            return 0;
        if (budget->spent >= budget->promised || waited >= PATIENCE_MS)
            return error_set(err, ERROR_NO_ROOM, NO_ROOM_FOR_SNAPSHOT);
        sleep_ms(PAUSE_MS);
    }
}

int budget_spend(struct space_budget *budget, int volume, uint64_t bytes, struct error *err)
{
    budget->spent += bytes;
    if (budget_check_room(budget->spent, budget->room, err) < 0)
        return error_result(err);
    if (budget->spent <= budget->checked)
        return 0;
    budget->checked = budget->spent + CHECK_STEP;
    return budget_check_host(budget, volume, bytes + CHECK_STEP, err);
}

int budget_adopt(struct space_budget *budget, uint64_t bytes, struct error *err)
{
    budget->spent += bytes;
    budget->checked += bytes;
    return budget_check_room(budget->spent, budget->room, err);
}
