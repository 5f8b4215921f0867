#include "handlers/browser/guest/keys.h"

#include <ctype.h>

#include "lib/text.h"

enum modifier { ALT = 1, CONTROL = 2, META = 4, SHIFT = 8 };

struct key {
    const char *name;
    int value;
    const char *alias;
};

static const struct key modifiers[] = {
    { "Alt", ALT, "Option" }, { "Control", CONTROL, "Ctrl" }, { "Meta", META, "Cmd" },
    { "Shift", SHIFT },       { "ControlOrMeta", CONTROL },
};

/* The values are Windows key codes, which Chromium uses everywhere. */
static const struct key named[] = {
    { "Backspace", 8 },
    { "Tab", 9 },
    { "Enter", 13, "Return" },
    { "Escape", 27, "Esc" },
    { "PageUp", 33 },
    { "PageDown", 34 },
    { "End", 35 },
    { "Home", 36 },
    { "ArrowLeft", 37, "Left" },
    { "ArrowUp", 38, "Up" },
    { "ArrowRight", 39, "Right" },
    { "ArrowDown", 40, "Down" },
    { "Insert", 45 },
    { "Delete", 46, "Del" },
};

/* Here the alias is the key's character, and then its shifted one. */
static const struct key punctuation[] = {
    { "Space", 32, "  " },       { "Semicolon", 186, ";:" },    { "Equal", 187, "=+" },
    { "Comma", 188, ",<" },      { "Minus", 189, "-_" },        { "Period", 190, ".>" },
    { "Slash", 191, "/?" },      { "Backquote", 192, "`~" },    { "BracketLeft", 219, "[{" },
    { "Backslash", 220, "\\|" }, { "BracketRight", 221, "]}" }, { "Quote", 222, "'\"" },
};

static json_t *event_of(const char *key, const char *code, int value)
{
    return json_pack("{ss ss si}", "key", key, "code", code, "windowsVirtualKeyCode", value);
}

json_t *key_of_character(char character)
{
    static const char shifted_digits[] = ")!@#$%^&*(";
    const char text[] = { character, '\0' };
    const char *shifted = strchr(shifted_digits, character);
    int value = shifted ? '0' + (int)(shifted - shifted_digits) : toupper(character);

    owned_mem char *code = xformat("%s%c", isdigit(value) ? "Digit" : "Key", value);
    json_t *event = NULL;
    for (size_t i = 0; i < COUNT_OF(punctuation) && !event; i++) {
        if (strchr(punctuation[i].alias, character))
            event = event_of(text, punctuation[i].name, punctuation[i].value);
    }
    event = event ?: event_of(text, code, value);
    json_set_text(event, "text", text);
    return event;
}

static const struct key *find(const struct key *keys, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(keys[i].name, name) == 0 ||
            (keys[i].alias && strcasecmp(keys[i].alias, name) == 0))
            return &keys[i];
    }
    return NULL;
}

static json_t *key_of_name(const char *name, bool shift)
{
    const int before_f1 = 111;
    const struct key *key = find(named, COUNT_OF(named), name);
    int64_t number;

    if (strcasecmp(name, "Space") == 0)
        return key_of_character(' ');
    if (name[0] >= ' ' && name[0] <= '~' && !name[1])
        return key_of_character((char)(shift ? toupper(name[0]) : name[0]));
    if (name[0] == 'F' && parse_count(name + 1, &number) && number >= 1 && number <= 12)
        return event_of(name, name, before_f1 + (int)number);
    if (!key)
        return NULL;

    json_t *event = event_of(key->name, key->name, key->value);
    if (key->value == '\r')
        json_set_text(event, "text", "\r");
    return event;
}

int key_parse(const char *text, json_t **event, struct error *err)
{
    int held = 0;
    const char *rest = text;
    for (const char *plus; *rest && (plus = strchr(rest + 1, '+')); rest = plus + 1) {
        owned_mem char *name = xstrndup(rest, (size_t)(plus - rest));
        const struct key *modifier = find(modifiers, COUNT_OF(modifiers), name);
        if (!modifier)
            break;
        held |= modifier->value;
    }

    *event = key_of_name(rest, held & SHIFT);
    if (!*event)
        return error_set(
            err, EINVAL,
            "\"%.50s\" is not a key; give one such as Enter, Tab, ArrowDown, a or Control+a", text);
    json_set_integer(*event, "modifiers", held);
    if (held & ~SHIFT)
        json_object_del(*event, "text");
    return 0;
}
