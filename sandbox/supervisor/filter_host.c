#include "sandbox/supervisor/filter_host.h"

#include <fcntl.h>
#include <linux/ioctl.h>
#include <sys/stat.h>

/* A file's owner could otherwise take snapshots, add keys, or seal files for good. */
static const uint8_t file_system_ioctl_types[] = {
    'f',  /* flags, encryption, verity; ext4 */
    'v',  /* inode generations */
    'X',  /* XFS */
    'r',  /* FAT */
    0x83, /* ZFS */
    0x94, /* btrfs, and clones */
    0x97, /* Ceph */
    0xbc, /* bcachefs */
    0xf5, /* F2FS */
};

#define NO_FLAGS (-1)

/* mkdir is not here, because the kernel drops set-id bits from its mode. */
static const struct mode_call {
    const char *name;
    int mode, flags; /* the places of these arguments */
} mode_calls[] = {
    { "chmod", .mode = 1, .flags = NO_FLAGS },    { "fchmod", .mode = 1, .flags = NO_FLAGS },
    { "fchmodat", .mode = 2, .flags = NO_FLAGS }, { "fchmodat2", .mode = 2, .flags = NO_FLAGS },
    { "mknod", .mode = 1, .flags = NO_FLAGS },    { "mknodat", .mode = 2, .flags = NO_FLAGS },
    { "creat", .mode = 1, .flags = NO_FLAGS },    { "open", .mode = 2, .flags = 1 },
    { "openat", .mode = 3, .flags = 2 },
};

#define HAS_BITS(index, bits) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, bits, bits)

int filter_host_readable(scmp_filter_ctx rules, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(file_system_ioctl_types); i++) {
        struct scmp_arg_cmp of_type = SCMP_A1(SCMP_CMP_MASKED_EQ, _IOC_TYPEMASK << _IOC_TYPESHIFT,
                                              file_system_ioctl_types[i] << _IOC_TYPESHIFT);
        status |= seccomp_rule_add(rules, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(ioctl), 1, of_type);
    }
    return status ? error_set(err, EINVAL, "add the seccomp rules for ioctls") : 0;
}

static int refuse_mode(scmp_filter_ctx rules, const struct mode_call *call, mode_t bit)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    const struct scmp_arg_cmp has_bit = HAS_BITS(call->mode, bit);

    /* A call that libseccomp does not know is not on the allow-list either. */
    int number = seccomp_syscall_resolve_name(call->name);
    if (number < 0)
        return 0;
    if (call->flags == NO_FLAGS)
        return seccomp_rule_add(rules, refuse, number, 1, has_bit);

    /* Unless a file is made, the mode is whatever was left in its register. */
    return seccomp_rule_add(rules, refuse, number, 2, has_bit, HAS_BITS(call->flags, O_CREAT)) |
           seccomp_rule_add(rules, refuse, number, 2, has_bit,
                            HAS_BITS(call->flags, O_TMPFILE & ~O_DIRECTORY));
}

int filter_host_writable(scmp_filter_ctx rules, struct error *err)
{
    for (const struct mode_call *call = mode_calls; call < mode_calls + COUNT_OF(mode_calls);
         call++) {
        if (refuse_mode(rules, call, S_ISUID) || refuse_mode(rules, call, S_ISGID))
            return error_set(err, EINVAL, "add the seccomp rules for %s", call->name);
    }

    /*
     * The mode of openat2 and the name of an attribute are in memory, which seccomp cannot read.
     * Programs take these answers for an older kernel and a simpler file system, and carry on.
     */
    if (syscalls_add(rules, SCMP_ACT_ERRNO(ENOSYS), "openat2", err) < 0)
        return error_result(err);
    return syscalls_add(rules, SCMP_ACT_ERRNO(EOPNOTSUPP), "setxattr lsetxattr fsetxattr", err);
}
