/* Carrying out a call that came on the bus. */
#pragma once

#include "sandbox/guest/bus/members.h"
#include "sandbox/guest/task.h"

/* What one call holds until its reply has been sent. */
struct bus_call {
    struct member *member;
    struct task task;
    size_t turn;
};

/* Appends the result as JSON. */
int bus_call_run(struct bus_call *call, const struct wire_message *message, struct buffer *result,
                 struct error *err);
void bus_call_end(struct bus_call *call);

/* Keeps files and ports watched if the member follows them. Returns when to call again. */
int64_t bus_keep_watch(const struct member *member);
