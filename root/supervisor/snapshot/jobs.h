/*
 * Running the jailed jobs that read a sandbox's files or a layer; root/jailed/snapshot/ says what
 * each does. A job sees the trees, and never the links beside them, which root trusts. All of these
 * block. A "folder" is that of a sandbox or of a layer.
 */
#pragma once

#include "proto/snapshot_jobs.h"
#include "root/fs/jail_call.h"
#include "root/supervisor/binds.h"
#include "root/supervisor/snapshot/chain.h"

/* Gives a job the tree of `folder` under `name`. */
int job_show_tree(struct jail_call *call, const char *name, const char *folder, struct error *err);
/* Gives it that tree and all beneath it as `side`, which is "before" or "after". */
int job_show_chain(struct jail_call *call, const char *side, const char *images, const char *folder,
                   struct error *err);
/* Returns a descriptor for a new inode index in `folder`. */
int job_create_index(const char *folder, struct error *err);
/* That of the layer's folder, which may be NULL; or -1 if it has none. */
int job_open_index(const char *folder);
/* Runs the job, and passes its output on to `peer` in pieces. */
int job_run_on_stream(struct jail_call *call, int peer, struct error *err);

struct capture {
    struct capture_job job; /* which comes back untrusted */
    char *previous;         /* a layer's folder to share unchanged files with, or NULL */
    struct binds binds;     /* the writable ones are copied to their paths */
    bool takes_files;       /* link and do not copy, because the sandbox is about to be replaced */
};

/* Fills the empty tree of the folder `to` from that of the frozen `from`. */
int job_capture(const char *from, const char *to, struct capture *capture, struct error *err);
/* Makes all of the folder `to`: in that way, or as a btrfs snapshot. */
int job_copy_folder(const char *from, const char *to, struct capture *capture, struct error *err);
bool job_copies_subvolume(const char *from, const struct capture *capture);

/* Gives a layer its stubs (root/jailed/snapshot/stubs.h). False if it needs none, or has no room.
 */
bool job_provide_stubs(const char *id);
