/* A result as a model reads it: one compact text, and perhaps images. */
#pragma once

#include "proto/operation.h"

struct rendering {
    struct buffer text;
    json_t *images;
    bool failed;
    bool as_json; /* the renderer has no better form for this result */
};

/* Does nothing for NULL. */
void rendering_add_string(struct rendering *into, const json_t *string);
/* Hutch's own words, in brackets on a line of their own. */
void rendering_add_note(struct rendering *into, const char *format, ...) printf_like(2, 3);
void rendering_add_image(struct rendering *into, const char *type, const json_t *base64);

/* MCP tool results: {content, isError}. */
json_t *rendering_of_result(const struct operation *operation, json_t *result, size_t budget);
json_t *rendering_of_error(const struct error *err);
