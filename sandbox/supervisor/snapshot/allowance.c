#include "sandbox/supervisor/snapshot/allowance.h"

#include <sys/param.h>
#include <sys/vfs.h>

#include "lib/text.h"
#include "sandbox/supervisor/quota.h"

/* Others write too, so the host's free space is read again after this much. */
#define CHECK_STEP MIB

uint64_t weight_of(const struct stat *info)
{
    return MAX(QUOTA_BYTES_PER_FILE, (uint64_t)info->st_blocks * 512);
}

int allowance_check_room(uint64_t bytes, uint64_t room, struct error *err)
{
    if (bytes <= room)
        return 0;
    return error_set(
        err, EOVERFLOW,
        "the tenant's quota \"disk\" leaves %s, and the snapshot needs more; delete "
        "snapshots or sandboxes, lower a sandbox's `disk`, or have the operator raise the quota",
        size_text(room).text);
}

int allowance_check_host(const struct allowance *allowance, uint64_t bytes, struct error *err)
{
    struct statfs info;
    if (fstatfs(allowance->volume, &info) < 0)
        return error_errno(err, "measure the free space");
    if (info.f_bavail * info.f_frsize >= allowance->reserve + bytes)
        return 0;
    return error_set(err, ENOSPC,
                     "the server's disk has no room for the snapshot; delete files, snapshots or "
                     "sandboxes, or ask the server's operator to make room");
}

int allowance_spend(struct allowance *allowance, uint64_t bytes, struct error *err)
{
    allowance->spent += bytes;
    if (allowance_check_room(allowance->spent, allowance->room, err) < 0)
        return error_result(err);
    if (allowance->spent <= allowance->checked)
        return 0;
    allowance->checked = allowance->spent + CHECK_STEP;
    return allowance_check_host(allowance, bytes + CHECK_STEP, err);
}
