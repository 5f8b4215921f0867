#include "lib/buffer.h"

#include <sys/param.h>

/* Most buffers are filled by many small additions. */
#define SLACK 120

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity || !buffer->data) {
        buffer->capacity = MAX(needed + SLACK, buffer->capacity + buffer->capacity / 2);
        buffer->data = xrealloc(buffer->data, buffer->capacity);
        buffer->data[buffer->size] = '\0';
    }
    return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    char *end = buffer_reserve(buffer, size);
    if (size > 0)
        memcpy(end, bytes, size);
    buffer_commit(buffer, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *text = xvformat(format, args);
    va_end(args);
    buffer_add_text(buffer, text);
}

void buffer_end_line(struct buffer *buffer)
{
    if (buffer->size > 0 && buffer->data[buffer->size - 1] != '\n')
        buffer_add(buffer, "\n", 1);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size >= buffer->size)
        return;
    buffer->size = size;
    buffer->data[size] = '\0';
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    size = MIN(size, buffer->size);
    if (size == 0)
        return;
    memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer_truncate(buffer, buffer->size - size);
}
