/* Where the sandbox's kernel differs from Linux. It is all 0 unless gvisor_boot() has set it. */
#pragma once

#include <stdbool.h>

struct kernel_quirks {
    bool calls_are_passed;      /* GUEST_LISTEN_FD brings connected sockets, and is no listener */
    bool init_gets_signals;     /* PID 1 gets also those for which it has no handler */
    bool shares_cpu_limit;      /* the guest waits too when commands have used up `cpus` */
    bool no_pids_cgroup;        /* RLIMIT_NPROC stands in, and refused forks are not counted */
    bool no_resize_signal;      /* a terminal neither sends SIGWINCH nor names its foreground */
    bool stale_link_counts;     /* inode numbers and counts of links do not follow the host's */
    bool mmap_keeps_times;      /* a write through a mapping changes neither mtime nor ctime */
    bool unsorted_sockets;      /* /proc/net/tcp does not have the listeners first */
    bool hidden_read_only_root; /* readOnlyRoot is on, but access() does not know */
};

extern struct kernel_quirks kernel;
