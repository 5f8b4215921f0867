#include "root/common/job_io.h"

#include <signal.h>
#include <sys/mman.h>

#include "lib/io.h"
#include "lib/thread.h"
#include "proto/print.h"

#define MESSAGES_LIMIT (16 * MIB)

struct jail_call archive_call_of(const char *job, void *data, size_t size)
{
    struct jail_call call = jail_call_of(job, data, size);
    call.program = JAIL_ARCHIVE_PROGRAM;
    return call;
}

struct pump {
    int from, to, result;
};

static void *run(void *context)
{
    owned_mem struct pump *pump = context;
    char block[64 * KIB];
    ssize_t size;
    while ((size = read(pump->from, block, sizeof(block))) > 0 &&
           write_all(pump->to, block, (size_t)size) == 0)
        continue;

    int cause = size == 0 ? 0 : errno;
    close(pump->from);
    close(pump->to);
    write_all(pump->result, &cause, sizeof(cause));
    close(pump->result);
    return NULL;
}

int pump_start(int from, int to, struct error *err)
{
    int ends[2];
    signal(SIGPIPE, SIG_IGN);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");

    struct pump *pump = xzalloc(sizeof(*pump));
    *pump = (struct pump){ from, to, ends[1] };
    return thread_start(run, pump, err) ?: ends[0];
}

int pump_into_pipe(int from, int *bytes, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    *bytes = ends[0];
    return pump_start(from, ends[1], err);
}

int pump_wait(int pump)
{
    int cause = EIO;
    read_full(pump, &cause, sizeof(cause));
    errno = cause;
    return cause ? -1 : 0;
}

int messages_open(void)
{
    return memfd_create("messages", MFD_CLOEXEC);
}

bool messages_print(int messages, FILE *to)
{
    owned_buffer struct buffer text = { 0 };
    lseek(messages, 0, SEEK_SET);
    read_to_end(messages, MESSAGES_LIMIT, &text);
    for (char *rest = text.data; rest && *rest;) {
        print_plain(to, strsep(&rest, "\n"));
        fputc('\n', to);
    }
    fflush(to);
    return text.size > 0;
}
