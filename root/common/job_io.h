/*
 * The streams of a jailed job that a command runs. The job could change the mode and owner of a
 * file that it is given, so it gets none of the operator's.
 */
#pragma once

#include "root/fs/jail_call.h"

/* jail_call_of(), for a job of JAIL_ARCHIVE_PROGRAM. */
struct jail_call archive_call_of(const char *job, void *data, size_t size);

/*
 * Copies in a thread. Takes over both descriptors, and closes them at the end of the input or at an
 * error. Returns a descriptor for pump_wait(), which can be polled for that end.
 */
int pump_start(int from, int to, struct error *err);
/* The same into a new pipe, of which `bytes` gets the end to read. */
int pump_into_pipe(int from, int *bytes, struct error *err);
/* Blocks until the end. Returns -1 and sets errno if that was an error. */
int pump_wait(int pump);

/* Returns a file in memory, to be a job's standard error. */
int messages_open(void);
/* Prints what the job wrote there, without control characters. Returns whether there was any. */
bool messages_print(int messages, FILE *to);
