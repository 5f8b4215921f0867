/* The steps of a rewrite (proto/rewrite.h), and how they compare with the files. */
#pragma once

#include "guest/task.h"
#include "proto/rewrite.h"

struct file_step {
    const struct rewrite_step *order;
    const char *path, *name;
    enum refusal refusal;
    bool needless; /* the path is already as it is wanted */

    /* What the path was at the check, or what the rewrite has made of it. All 0 for nothing. */
    mode_t mode;
    ino_t inode;
    off_t size;
    struct timespec mtime;
};

struct file_steps {
    int workspace;
    struct buffer bytes;
    struct file_step *list;
    size_t count;
};

void file_steps_free(struct file_steps *steps);
int file_steps_receive(struct task *task, struct file_steps *steps, struct error *err);
/* Sets each step's `refusal`, and returns how many have one. It changes no file. */
size_t file_steps_check(struct file_steps *steps);

/* The folder that holds the step's path, or -1 with errno. No link is followed. */
int file_step_open_folder(const struct file_steps *steps, const struct file_step *step);
/* Whether the path in that folder is still what the check saw. */
bool file_step_is_unchanged(const struct file_step *step, int folder);
