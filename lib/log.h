/* One JSON object a line on standard error, so that no text in a message can pose as another. */
#pragma once

#include "lib/memory.h"

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARN, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };
extern const char *const log_level_names[];

void log_init(const char *component, const char *level_name);
/* Later lines of this thread carry the id, which is borrowed until NULL takes its place. */
void log_set_request(const char *id);
void log_at(enum log_level level, const char *format, ...) printf_like(2, 3);

#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
