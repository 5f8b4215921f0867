#include "lib/log.h"

#include "lib/io.h"
#include "lib/json.h"
#include "lib/text.h"

const char *const log_level_names[] = { "error", "warn", "info", "debug", NULL };

static const char *log_component = "hutch";
static enum log_level log_threshold = LOG_LEVEL_INFO;
static __thread const char *log_request;

void log_set_request(const char *id)
{
    log_request = id;
}

void log_init(const char *component, const char *level_name)
{
    log_component = component;
    for (int level = 0; log_level_names[level]; level++) {
        if (text_equal(level_name, log_level_names[level]))
            log_threshold = level;
    }
}

void log_at(enum log_level level, const char *format, ...)
{
    if (level > log_threshold)
        return;

    va_list args;
    va_start(args, format);
    owned_mem char *message = xvformat(format, args);
    va_end(args);

    json_auto_t *entry = json_object();
    json_set_text(entry, "time", timestamp_now().text);
    json_set_text(entry, "level", log_level_names[level]);
    json_set_text(entry, "component", log_component);
    if (log_request)
        json_set_text(entry, "requestId", log_request);
    json_set_text(entry, "message", message);

    owned_buffer struct buffer line = { 0 };
    json_add(&line, entry);
    buffer_end_line(&line);
    write_all(STDERR_FILENO, line.data, line.size);
}
