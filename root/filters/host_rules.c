#include "root/filters/host_rules.h"

#include <fcntl.h>
#include <linux/ioctl.h>
#include <linux/seccomp.h>
#include <sys/stat.h>

#include "root/fs/confined/brokered_calls.h"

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

#define HAS_BITS(index, bits) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, bits, bits)

int rules_host_readable(scmp_filter_ctx rules, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < COUNT_OF(file_system_ioctl_types); i++) {
        struct scmp_arg_cmp of_type = SCMP_A1(SCMP_CMP_MASKED_EQ, _IOC_TYPEMASK << _IOC_TYPESHIFT,
                                              file_system_ioctl_types[i] << _IOC_TYPESHIFT);
        status |= seccomp_rule_add(rules, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(ioctl), 1, of_type);
    }
    return status ? error_set(err, EINVAL, "add the seccomp rules for ioctls") : 0;
}

static int notify_of_bit(scmp_filter_ctx rules, const struct brokered_call *call, int number,
                         mode_t bit)
{
    const unsigned next = file_argument_count(call->file);
    if (call->action != CALL_OPEN)
        return seccomp_rule_add(rules, SCMP_ACT_NOTIFY, number, 1, HAS_BITS(next, bit));

    /* Unless a file is made, the mode is whatever was left in its register. */
    const struct scmp_arg_cmp has_bit = HAS_BITS(next + 1, bit);
    return seccomp_rule_add(rules, SCMP_ACT_NOTIFY, number, 2, has_bit, HAS_BITS(next, O_CREAT)) |
           seccomp_rule_add(rules, SCMP_ACT_NOTIFY, number, 2, has_bit,
                            HAS_BITS(next, O_TMPFILE & ~O_DIRECTORY));
}

static int notify_of(scmp_filter_ctx rules, const struct brokered_call *call)
{
    /* A call that libseccomp does not know is not on the allow-list either. */
    int number = seccomp_syscall_resolve_name(call->name);
    if (number < 0)
        return 0;
    if (call->action == CALL_SETXATTR)
        return seccomp_rule_add(rules, SCMP_ACT_NOTIFY, number, 0);
    return notify_of_bit(rules, call, number, S_ISUID) |
           notify_of_bit(rules, call, number, S_ISGID);
}

int rules_host_writable(scmp_filter_ctx rules, struct error *err)
{
    for (const struct brokered_call *call = brokered_calls; call->name; call++) {
        if (notify_of(rules, call))
            return error_set(err, EINVAL, "add the seccomp rules for %s", call->name);
    }

    /*
     * The kernel refuses a second listener only while the broker lives. After that, one of the
     * sandbox's own would get these calls, and could let them go on.
     */
    if (seccomp_rule_add(rules, SCMP_ACT_ERRNO(EBUSY), SCMP_SYS(seccomp), 1,
                         HAS_BITS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)))
        return error_set(err, EINVAL, "add the seccomp rule for listeners");

    /* Its mode is in memory, so every call would need the broker. Programs fall back to openat. */
    return syscalls_add(rules, SCMP_ACT_ERRNO(ENOSYS), "openat2", err);
}
