#include "lib/audit.h"

#include <limits.h>

#include "lib/io.h"
#include "lib/layout.h"
#include "lib/text.h"

#define DETAIL_LIMIT 2000
/* Enough to see the end of any credential that begins within the limit. */
#define LOOK_AHEAD (8 * KIB)
#define HIDDEN "***"

static int pipe_end = -1;

int audit_open(struct error *err)
{
    pipe_end = open(AUDIT_PIPE, O_WRONLY | O_CLOEXEC);
    return pipe_end < 0 ? error_errno(err, "open the audit trail") : 0;
}

/* How many bytes at `at` to hide, given all that is `before` them. */
static size_t secret_size(const struct buffer *before, const char *at)
{
    const char *end = buffer_text(before) + before->size;

    if (before->size >= 3 && text_equal(end - 3, "://")) {
        const char *last = memrchr(at, '@', strcspn(at, "/ \t\r\n"));
        return last ? (size_t)(last - at) : 0;
    }
    if (before->size >= 6 && text_equal(end - 6, "hutch_") && strspn(at, "0123456789abcdef") == 64)
        return 64;
    return 0;
}

void audit_set_detail(json_t *entry, const char *text)
{
    owned_mem char *start = xstrndup(text, DETAIL_LIMIT + LOOK_AHEAD);
    owned_buffer struct buffer shown = { 0 };

    for (const char *at = start; *at && at < start + DETAIL_LIMIT;) {
        size_t hidden = secret_size(&shown, at);
        buffer_add(&shown, hidden ? HIDDEN : at, hidden ? strlen(HIDDEN) : 1);
        at += hidden ?: 1;
    }
    json_object_set_new(entry, "detail",
                        json_lossy(shown.data, utf8_whole_prefix(shown.data, shown.size)));
}

void audit_submit(json_t *entry)
{
    owned_buffer struct buffer line = { 0 };
    json_set_text(entry, "time", timestamp_now().text);
    json_add(&line, entry);

    /* Only a write of up to PIPE_BUF is never mixed with another, and escapes make a detail grow.
     */
    for (const char *detail;
         line.size >= PIPE_BUF && (detail = json_get_text(entry, "detail")) && *detail;) {
        json_object_set_new(entry, "detail",
                            json_lossy(detail, utf8_whole_prefix(detail, strlen(detail) / 2)));
        buffer_truncate(&line, 0);
        json_add(&line, entry);
    }
    buffer_end_line(&line);
    write_all(pipe_end, line.data, line.size);
}
