#include "root/fs/caps.h"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int caps_set(uint64_t kept, struct error *err)
{
    struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3 };
    const uint32_t low = (uint32_t)kept, high = (uint32_t)(kept >> 32);
    const struct __user_cap_data_struct sets[] = { { low, low }, { high, high } };
    return syscall(SYS_capset, &self, sets) < 0 ? error_errno(err, "set capabilities") : 0;
}

int caps_bound(uint64_t kept, struct error *err)
{
    /* EINVAL says that the kernel knows no more of them. */
    for (unsigned long capability = 0; capability < 64; capability++) {
        if (!(kept >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) < 0)
            return errno == EINVAL ? 0 : error_errno(err, "drop capability %lu", capability);
    }
    return 0;
}

int caps_keep(uint64_t kept, struct error *err)
{
    return caps_bound(kept, err) ?: caps_set(kept, err);
}

int caps_become(uid_t user, gid_t group, struct error *err)
{
    if (setgroups(0, NULL) < 0 || setresgid(group, group, group) < 0 ||
        setresuid(user, user, user) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_errno(err, "change its ids");
    return 0;
}
