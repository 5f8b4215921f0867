#include "lib/json.h"

#include <ctype.h>

#include "lib/codec.h"
#include "lib/text.h"

#define ESCAPE_SIZE 6

static int check_shape(const char *bytes, size_t size, struct error *err)
{
    int depth = 0, values = 0;
    bool in_string = false;

    for (size_t i = 0; i < size; i++) {
        char byte = bytes[i];
        if (in_string) {
            i += byte == '\\';
            in_string = byte != '"';
            continue;
        }

        bool opens = byte == '[' || byte == '{';
        in_string = byte == '"';
        depth += opens - (byte == ']' || byte == '}');
        values += opens || byte == ',';
        if (depth > JSON_DEPTH_LIMIT)
            return error_set(err, EBADMSG, "JSON is nested more than %d deep", JSON_DEPTH_LIMIT);
        if (values > JSON_VALUE_LIMIT)
            return error_set(err, EBADMSG, "JSON holds more than %d values", JSON_VALUE_LIMIT);
    }
    return 0;
}

/* `third` lists the digits that may follow "\ud". */
static bool is_surrogate(const char *at, const char *end, const char *third)
{
    return end - at >= ESCAPE_SIZE && strncasecmp(at, "\\ud", 3) == 0 && at[3] &&
           strchr(third, tolower((unsigned char)at[3])) && isxdigit((unsigned char)at[4]) &&
           isxdigit((unsigned char)at[5]);
}

/* Leaves `mended` empty if there is nothing to mend. */
static void mend_surrogates(const char *bytes, size_t size, struct buffer *mended)
{
    static const char replacement[ESCAPE_SIZE] = { '\\', 'u', 'f', 'f', 'f', 'd' };
    const char *end = bytes + size;

    for (const char *at = bytes;
         at < end && (at = memchr(at, '\\', (size_t)(end - at))) && at + 1 < end; at += 2) {
        if (is_surrogate(at, end, "89ab") && is_surrogate(at + ESCAPE_SIZE, end, "cdef")) {
            at += ESCAPE_SIZE;
        } else if (is_surrogate(at, end, "89abcdef")) {
            if (mended->size == 0)
                buffer_add(mended, bytes, size);
            memcpy(mended->data + (at - bytes), replacement, sizeof(replacement));
        }
    }
}

int json_parse(const char *bytes, size_t size, json_t **value, struct error *err)
{
    static const char byte_order_mark[3] = { '\xef', '\xbb', '\xbf' };

    if (size >= 3 && memcmp(bytes, byte_order_mark, 3) == 0) {
        bytes += 3;
        size -= 3;
    }
    if (check_shape(bytes, size, err) < 0)
        return error_result(err);

    owned_buffer struct buffer mended = { 0 };
    mend_surrogates(bytes, size, &mended);

    json_error_t problem;
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_t *parsed = json_loadb(mended.data ?: bytes, size, flags, &problem);
    if (!parsed)
        return error_set(err, EBADMSG, "invalid JSON at line %d, column %d: %s", problem.line,
                         problem.column, problem.text);
    *value = parsed;
    return 0;
}

static int add_piece(const char *bytes, size_t size, void *into)
{
    buffer_add(into, bytes, size);
    return 0;
}

void json_add(struct buffer *into, const json_t *value)
{
    json_dump_callback(value, add_piece, into, JSON_COMPACT | JSON_ENCODE_ANY);
}

json_t *json_lossy(const char *bytes, size_t size)
{
    if (utf8_valid_prefix(bytes, size) == size)
        return json_stringn_nocheck(bytes ?: "", size);

    owned_buffer struct buffer text = { 0 };
    utf8_add_lossy(&text, bytes, size);
    return json_stringn_nocheck(text.data, text.size);
}

json_t *json_base64(const void *bytes, size_t size)
{
    owned_buffer struct buffer text = { 0 };
    base64_add(&text, bytes, size);
    return json_stringn_nocheck(text.data, text.size);
}

const char *json_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_text(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double json_get_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool json_get_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

void json_set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_lossy(text, strlen(text)));
}

void json_set_integer(json_t *object, const char *key, int64_t integer)
{
    json_object_set_new(object, key, json_integer(integer));
}

void json_set_flag(json_t *object, const char *key, bool flag)
{
    json_object_set_new(object, key, json_boolean(flag));
}

char **json_string_vector(const json_t *array)
{
    char **vector = xzalloc((json_array_size(array) + 1) * sizeof(*vector));
    for (size_t i = 0; i < json_array_size(array); i++)
        vector[i] = (char *)json_string_value(json_array_get(array, i));
    return vector;
}

void json_add_message(json_t *result, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *sentence = xvformat(format, args);
    va_end(args);

    const char *earlier = json_get_text(result, "message");
    owned_mem char *message = earlier ? xformat("%s %s", earlier, sentence) : xstrdup(sentence);
    json_set_text(result, "message", message);
}
