/*
 * Replaces a file by writing a draft beside it and renaming that over it, so it is never half
 * written.
 */
#pragma once

#include "handlers/file/guest/draft.h"
#include "handlers/file/guest/path.h"
#include "lib/thread.h"

struct atomic_write {
    const struct file_path *file;
    struct draft draft;
    int fd;
    mode_t mode;
    int64_t size;
    bool sparse; /* blocks of zeros become holes */
};

/* Removes the draft, unless it was committed. */
void atomic_write_abandon(struct atomic_write *writing);
#define owned_atomic_write owned_by(atomic_write_abandon)
#define NO_ATOMIC_WRITE ((struct atomic_write){ .fd = -1 })

/* An existing file passes on its owner, its extended attributes and, with KEEP_MODE, its mode. */
int atomic_write_begin(struct atomic_write *writing, struct file_path *file, mode_t mode,
                       struct error *err);
int atomic_write_add(struct atomic_write *writing, const struct task *task, const void *bytes,
                     size_t size, struct error *err);
/* Adds to the message of `result` what became of the old file's hard links. */
int atomic_write_commit(struct atomic_write *writing, json_t *result, struct error *err);

/* Begins, adds the bytes, and commits. */
int atomic_write(const struct task *task, struct file_path *file, mode_t mode, const void *bytes,
                 size_t size, json_t *result, struct error *err);

/* Held across a read and the write that follows from it, so that parallel edits both survive. */
pthread_mutex_t *edit_lock(const struct file_path *file);

/* Gives a draft the extended attributes, such as an ACL, of the file that it will replace. */
void atomic_write_copy_attributes(int from, int to);
