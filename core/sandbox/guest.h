/* A worker's side of a call to a guest. All that a guest sends is untrusted. */
#pragma once

#include "core/call/call.h"
#include "proto/frame.h"

/* ENOENT or ECONNREFUSED when the sandbox has no guest. */
int guest_dial(const char *sandbox, struct error *err);
/* The same without waiting: EAGAIN when it has one that is not taking calls. */
int guest_try_dial(const char *sandbox, struct error *err);

/* Passes the call to its sandbox's guest, and checks the result against the declaration. */
worker_handler guest_forward;
/* The same for any operation, and as often as need be. ECONNRESET once the sandbox has stopped. */
int guest_ask(struct call *call, const char *operation, const json_t *arguments, json_t *result,
              struct error *err);
/* For a loop over sandboxes: no arguments, and one deadline for all of it. */
int guest_ask_briefly(const char *sandbox, const char *operation, double seconds, json_t *result,
                      struct error *err);

/* The steps of a call, for streams. One that changes files starts with the first, for history. */
int guest_save_first(struct call *call, struct error *err);
int guest_send(struct call *call, const struct operation *operation, const json_t *arguments,
               struct error *err);
int guest_receive(struct call *call, struct frame *frame, int64_t deadline, struct error *err);
int guest_take_result(const struct operation *operation, const struct frame *reply, json_t *result,
                      struct error *err);
