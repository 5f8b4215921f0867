#include "proto/print.h"

#include <ctype.h>
#include <sys/param.h>
#include <unistr.h>

#include "lib/text.h"
#include "proto/field.h"

#define COLUMN_LIMIT 12

/* Terminals obey the C1 controls too. The marks of direction make text read as other text. */
static bool is_control(ucs4_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t harmless_prefix(const char *bytes, size_t size)
{
    size_t done = 0;
    ucs4_t character;
    for (int length; done < size; done += (size_t)length) {
        length = u8_mbtoucr(&character, (const uint8_t *)bytes + done, size - done);
        if (length <= 0 || is_control(character))
            break;
    }
    return done;
}

void print_plain(FILE *to, const char *text)
{
    for (size_t left = text ? strlen(text) : 0; left > 0; text++, left--) {
        size_t size = harmless_prefix(text, left);
        fwrite(text, 1, size, to);
        if (size == left)
            return;
        fputc('?', to);
        text += size;
        left -= size;
    }
}

void complain(const char *message)
{
    fputs("hutch: ", stderr);
    print_plain(stderr, message);
    fputc('\n', stderr);
}

void print_json(const json_t *value)
{
    /* jansson escapes only the controls of ASCII, unless it escapes all that is not ASCII. */
    owned_buffer struct buffer line = { 0 };
    json_add(&line, value);
    bool is_harmless = harmless_prefix(line.data, line.size) == line.size;
    json_dumpf(value, stdout, JSON_INDENT(2) | (is_harmless ? 0 : JSON_ENSURE_ASCII));
    putchar('\n');
}

static void add_cell(const char *name, json_t *value, struct buffer *into)
{
    const char *key;
    json_t *part;

    if (json_is_integer(value) && text_in(name, CHOICES("memory", "disk", "size")))
        buffer_add_text(into, size_text((uint64_t)json_integer_value(value)).text);
    else if (json_is_number(value))
        buffer_printf(into, "%.10g", json_number_value(value));
    else if (json_is_boolean(value))
        buffer_add_text(into, json_is_true(value) ? "yes" : "no");
    else if (json_is_string(value))
        buffer_add_text(into, json_string_value(value));

    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add_text(into, i ? "," : "");
        add_cell(name, json_array_get(value, i), into);
    }
    json_object_foreach (value, key, part) {
        buffer_printf(into, "%s%s=", into->size ? " " : "", key);
        add_cell(key, part, into);
    }
}

/* The heading when `row` is NULL. */
static char *cell_of(const json_t *row, const char *column)
{
    struct buffer text = { 0 };
    for (const char *letter = column; *letter && !row; letter++)
        buffer_printf(&text, "%s%c", isupper((unsigned char)*letter) ? " " : "", toupper(*letter));
    add_cell(column, json_object_get(row, column), &text);
    if (text.size == 0)
        buffer_add_text(&text, "-");
    return text.data;
}

void print_table(const json_t *rows, const char *const *columns)
{
    size_t widths[COLUMN_LIMIT] = { 0 };

    for (int printing = 0; printing <= 1; printing++) {
        for (size_t line = 0; line <= json_array_size(rows); line++) {
            for (size_t i = 0; columns[i]; i++) {
                owned_mem char *cell = cell_of(json_array_get(rows, line - 1), columns[i]);
                widths[i] = MAX(widths[i], strlen(cell));
                if (!printing)
                    continue;
                print_plain(stdout, cell);
                printf("%*s", columns[i + 1] ? (int)(widths[i] - strlen(cell)) + 2 : 0,
                       columns[i + 1] ? "" : "\n");
            }
        }
    }
}
