/* Growing bytes. Once anything was added, `data` is followed by a NUL that `size` leaves out. */
#pragma once

#include "lib/memory.h"

struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_free(struct buffer *buffer);
#define owned_buffer owned_by(buffer_free)

/* Room for `size` more bytes; buffer_commit() says how many of them were filled. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) printf_like(2, 3);
/* Adds a newline unless the buffer is empty or ends with one. */
void buffer_end_line(struct buffer *buffer);

void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_drop_front(struct buffer *buffer, size_t size);

static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}
