#include "root/fs/confined/brokered_calls.h"

#include <seccomp.h>
#include <stddef.h>

/* mkdir is not here, because the kernel drops set-id bits from its mode. */
const struct brokered_call brokered_calls[] = {
    { "chmod", CALL_CHMOD, FILE_PATH },
    { "fchmod", CALL_CHMOD, FILE_FD },
    { "fchmodat", CALL_CHMOD, FILE_AT },
    { "fchmodat2", CALL_CHMOD_WITH_FLAGS, FILE_AT },
    { "mknod", CALL_MKNOD, FILE_PATH },
    { "mknodat", CALL_MKNOD, FILE_AT },
    { "creat", CALL_CREAT, FILE_PATH },
    { "open", CALL_OPEN, FILE_PATH },
    { "openat", CALL_OPEN, FILE_AT },
    { "setxattr", CALL_SETXATTR, FILE_PATH },
    { "lsetxattr", CALL_SETXATTR, FILE_LINK },
    { "fsetxattr", CALL_SETXATTR, FILE_FD },
    { 0 },
};

const struct brokered_call *brokered_call_find(int number)
{
    for (const struct brokered_call *call = brokered_calls; call->name; call++) {
        if (seccomp_syscall_resolve_name(call->name) == number)
            return call;
    }
    return NULL;
}
