/* Key names, and all that a Chromium which a page has taken over could send. */
#include "handlers/browser/guest/keys.h"
#include "handlers/browser/guest/message.h"
#include "handlers/browser/guest/tabs.h"
#include "tests/fuzz/fuzz.h"

static void take_event(const char *text, size_t size)
{
    json_auto_t *message = message_parse(text, size);
    if (json_get_text(message, "method"))
        tabs_take_event(json_get_text(message, "sessionId"), json_get_text(message, "method"),
                        json_object_get(message, "params"));
}

static void fuzz(const char *text, size_t size)
{
    json_auto_t *key = NULL;
    struct error err;
    assert(key_parse(text, &key, &err) < 0 || json_get_text(key, "key"));

    char session[SESSION_DIGITS + 1];
    owned_mem char *copy = xstrdup(text);
    const char *member = message_session(copy, strlen(copy), session);
    assert(!member || strstr(member, session));

    static const char opening[] =
        "{\"method\":\"Target.attachedToTarget\",\"params\":{\"sessionId\":\"s\","
        "\"targetInfo\":{\"type\":\"page\",\"targetId\":\"t\"}}}";
    take_event(opening, strlen(opening));
    for (const char *line = text, *end; line < text + size; line = end + 1) {
        end = strchrnul(line, '\n');
        take_event(line, (size_t)(end - line));
    }
    tabs_forget_all();
}
