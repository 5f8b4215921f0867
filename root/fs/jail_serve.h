/*
 * The other end of jail_call.h: building a job's jail, and running the job in it.
 *
 * A jail is a mount namespace that shows only the job's folders, without devices, programs or
 * set-id bits. The job keeps a few capabilities, and the system calls for files and memory. It has
 * none for sockets, signals, mounts or file handles, and it can make no device but a whiteout.
 */
#pragma once

#include "root/fs/jail_call.h"

enum jail_access {
    JAIL_READ = 1,
    JAIL_WRITE,
    /*
     * Writable, and on one mount with the job's other such folders, so that hard links and renames
     * work between them. It has no path in the jail.
     */
    JAIL_LINK,
    /* Writable, and the jail's "/", so that absolute links in it lead to its own files. */
    JAIL_ROOT,
    /* Read-only, and a mount that is attached nowhere. The caller keeps it open meanwhile. */
    JAIL_MOUNT,
};

/* What a job may do beyond reading the files that root owns. */
enum jail_power {
    JAIL_ANY_FILE = 1 << 0,  /* pass over owners and modes */
    JAIL_SET_OWNER = 1 << 1, /* give a file any owner, set-id bits and capabilities */
    /* Use the overlay's trusted.* attributes. Seccomp leaves nothing else of CAP_SYS_ADMIN. */
    JAIL_OVERLAY = 1 << 2,
    /* Run the host's programs, which it sees read-only, and write a few megabytes to "/". */
    JAIL_PROGRAMS = 1 << 3,
    JAIL_BTRFS_SEARCH = 1 << 4, /* read the metadata and inline files of its folder's btrfs */
};

struct jail {
    void *data; /* the caller's, which it gets back */
    const struct jail_message *message;
    int folders[JAIL_FOLDER_LIMIT];
};

/* The process ends with it, so it need free nothing. */
typedef int jail_function(const struct jail *jail, struct error *err);

struct jailed_job {
    const char *name;
    jail_function *run;
    size_t size; /* of its data, at least */
    /* A caller may give each name any number of times. It is also the first one's path from "/". */
    struct {
        const char *name;
        enum jail_access access;
    } folders[8];
    unsigned powers;
    const char *more_calls; /* further system calls, with spaces between them; or NULL */
    size_t memory;          /* the limit of its address space, or 0 for none */
    const char *user; /* or NULL: the job takes the ids of the owner of this one of its folders */
};

/* The main function of a program with these jobs. A row without a name ends the table. */
_Noreturn void jail_serve(const struct jailed_job *jobs);

/* Borrows a descriptor for the `index`th folder of that name, counted from 0; or returns -1. */
int jail_folder(const struct jail *jail, const char *name, int index);
