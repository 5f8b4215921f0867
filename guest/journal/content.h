/* Reading a file that may be changing, and sending it as a content of proto/history.h. */
#pragma once

#include "guest/journal/view.h"

/* Frames for the host. Many small files go in one write. */
struct outbox {
    int socket;
    struct buffer frames;
};

/* How long either end of a save may stand still. */
#define SAVE_STALL_SECONDS 120

int outbox_flush(struct outbox *outbox, struct error *err);

/* Opens a regular file, and never waits. Returns -1 with errno set for anything else. */
int content_open(struct view *view, const char *path, struct stat *info);
/* Of the first `size` bytes, or -1 if it has fewer. */
int64_t content_checksum(int file, off_t size);

/*
 * Sends what the file held at one moment, or else calls it HISTORY_BUSY. Only sending can fail.
 * `sent` gets the state of the file that was read.
 */
int content_send_file(struct outbox *outbox, int file, struct stat *sent, struct error *err);
/* The same for whatever is at `path` by now. `sent` gets zeros unless that is a file. */
int content_send(struct outbox *outbox, struct view *view, const char *path, struct stat *sent,
                 struct error *err);
