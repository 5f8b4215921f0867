"""Prints the errno of system calls that a sandbox must refuse, by name, as JSON."""

import ctypes
import errno
import json
import os
import platform
import socket
import termios

NUMBERS = {
    "x86_64": {"clone": 56, "keyctl": 250, "bpf": 321, "perf_event_open": 298, "userfaultfd": 323},
    "aarch64": {
        "clone": 220,
        "keyctl": 219,
        "bpf": 280,
        "perf_event_open": 241,
        "userfaultfd": 282,
    },
}[platform.machine()] | {"io_uring_setup": 425, "fsopen": 430, "clone3": 435}
CLONE_FS = 0x200
CLONE_NEWUSER = 0x10000000

libc = ctypes.CDLL(None, use_errno=True)
_, terminal = os.openpty()


def outcome(result):
    return errno.errorcode[ctypes.get_errno()] if result < 0 else "allowed"


outcomes = {
    name: outcome(libc.syscall(number, 0, 0, 0))
    for name, number in NUMBERS.items()
    if name != "clone"
}
outcomes |= {
    # Without the filter this pair of flags would be EINVAL, so it can never make a process.
    "clone": outcome(libc.syscall(NUMBERS["clone"], CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0)),
    "unshare": outcome(libc.unshare(CLONE_NEWUSER)),
    "mount": outcome(libc.mount(b"none", b"/mnt", b"tmpfs", 0, None)),
    "AF_ALG": outcome(libc.socket(socket.AF_ALG, socket.SOCK_SEQPACKET, 0)),
    "AF_VSOCK": outcome(libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0)),
    "AF_PACKET": outcome(libc.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)),
    "TIOCSTI": outcome(libc.ioctl(terminal, termios.TIOCSTI, b"x")),
    "TIOCSTI, high bits": outcome(
        libc.ioctl(terminal, ctypes.c_ulong(termios.TIOCSTI | 1 << 32), b"x")
    ),
    "FS_IOC_RESVSP": outcome(libc.ioctl(terminal, 0x40305828, bytes(48))),
    "FS_IOC_SETFLAGS": outcome(libc.ioctl(terminal, 0x40086602, bytes(8))),
    "FS_IOC_FSSETXATTR": outcome(libc.ioctl(terminal, 0x401C5820, bytes(28))),
    "TIOCLINUX": outcome(libc.ioctl(terminal, termios.TIOCLINUX, b"x")),
}
print(json.dumps(outcomes))
