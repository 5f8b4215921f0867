#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/json.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

/* Seeded, so that a failure repeats. */
static inline size_t pick(size_t bound)
{
    static unsigned short seed[3] = { 1, 2, 3 };
    return (size_t)nrand48(seed) % bound;
}

static inline void add_picks(struct buffer *into, const char *const *pieces, size_t choices,
                             size_t count)
{
    buffer_add(into, "", 0);
    while (count-- > 0)
        buffer_add_text(into, pieces[pick(choices)]);
}

/* JSON with ' for ", which is easier to read in C. */
static inline json_t *json_of(const char *text)
{
    owned_mem char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert_non_null(value);
    return value;
}

static inline void assert_json(const json_t *value, const char *expected)
{
    json_auto_t *wanted = json_of(expected);
    owned_mem char *text = json_dumps(value, JSON_ENCODE_ANY);
    if (!json_equal(value, wanted))
        fail_msg("got %s, expected %s", text, expected);
}
