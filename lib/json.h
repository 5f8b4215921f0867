/* What Hutch adds to jansson: limits on parsing, and short forms for flat objects. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/buffer.h"
#include "lib/error.h"

#define JSON_DEPTH_LIMIT 64
#define JSON_VALUE_LIMIT 200000

/*
 * Parses untrusted bytes, with or without a byte order mark. Nesting and the number of values are
 * checked first, so memory stays near the size of the input. Strings may hold NUL. Half of a
 * surrogate pair, which JavaScript makes by cutting a string and UTF-8 cannot hold, becomes U+FFFD.
 */
int json_parse(const char *bytes, size_t size, json_t **value, struct error *err);

/* Appends `value` on one line. */
void json_add(struct buffer *into, const json_t *value);

/* A string from any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *json_lossy(const char *bytes, size_t size);
json_t *json_base64(const void *bytes, size_t size);

/* A missing key or another type gives NULL, 0 or false. So does a string that holds NUL. */
const char *json_text(const json_t *value);
const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);

void json_set_text(json_t *object, const char *key, const char *text);
void json_set_integer(json_t *object, const char *key, int64_t integer);
void json_set_flag(json_t *object, const char *key, bool flag);

/* An array of strings as exec wants it. The caller frees the vector; the strings are borrowed. */
char **json_string_vector(const json_t *array);

/* Adds a sentence to the `message` of a result. */
void json_add_message(json_t *result, const char *format, ...) printf_like(2, 3);
