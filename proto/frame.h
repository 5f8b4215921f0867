/*
 * Frames on a byte stream: a kind, a 32-bit size in network order, and that many bytes.
 *
 * A host process opens a connection to a guest for each call and sends one message. The guest
 * answers with messages and data, the last being {"result"} or {"error"}. Closing the connection
 * cancels the call. docs/architecture.md has the messages.
 */
#pragma once

#include "lib/io.h"
#include "lib/json.h"

#define FRAME_HEADER_SIZE 5
/* Room for the largest request body, or for a result made of it, with every byte escaped. */
#define FRAME_MESSAGE_LIMIT (24 * MIB)
#define FRAME_DATA_LIMIT (256 * KIB)

enum frame_kind {
    FRAME_MESSAGE = 'M', /* a JSON object */
    FRAME_DATA = 'D',    /* raw bytes; an empty frame marks their end */
    FRAME_TEXT = 'T',    /* one text message of a WebSocket, not parsed on the way */
};

struct frame_header {
    enum frame_kind kind;
    size_t size;
};

struct frame {
    enum frame_kind kind;
    json_t *message; /* NULL in the other kinds */
    struct buffer data;
};

void frame_free(struct frame *frame);
#define owned_frame owned_by(frame_free)

void frame_header_encode(uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header header);
/* Appends a whole frame, which must be within the limit for its kind. */
void frame_add(struct buffer *into, enum frame_kind kind, const void *bytes, size_t size);
/*
 * The same for a message, which it alters. Escaping and parsing a long text would be most of a
 * call's work, so a result's longest goes as it is, after the JSON and a NUL; "raw" names it.
 */
int frame_add_message(struct buffer *into, json_t *message, struct error *err);
/* The bytes are untrusted. EPROTO for an unknown kind, or a message past `message_limit`. */
int frame_header_decode(const uint8_t bytes[FRAME_HEADER_SIZE], size_t message_limit,
                        struct frame_header *header, struct error *err);
int frame_message_decode(const char *bytes, size_t size, json_t **message, struct error *err);

/* This thread's waits for a peer end with ECANCELED once `client` hangs up. -1 for nobody. */
void frame_heed(int client);

/*
 * All of these take a socket, and give up at `deadline` with ETIMEDOUT however slowly the peer
 * trickles. A closed connection is ECONNRESET.
 */
int frame_send_message(int socket, const json_t *message, int64_t deadline, struct error *err);
int frame_send_data(int socket, const void *bytes, size_t size, int64_t deadline,
                    struct error *err);
/* What frame_add() and frame_add_message() have gathered. */
int frame_send_frames(int socket, const struct buffer *frames, int64_t deadline, struct error *err);
/* One data frame from a file, with no copy. After a failure nothing more can be sent. */
int frame_send_file(int socket, int file, off_t offset, size_t size, struct error *err);
/* Replaces what `frame` held. */
int frame_receive(int socket, struct frame *frame, int64_t deadline, struct error *err);
/* The same in two steps, for a reader that must know the size first. */
int frame_receive_header(int socket, struct frame_header *header, int64_t deadline,
                         struct error *err);
int frame_receive_body(int socket, struct frame_header header, struct frame *frame,
                       int64_t deadline, struct error *err);
