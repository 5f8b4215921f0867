#include "lib/metrics.h"

void family_add(struct family *family, double amount, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *series = xvformat(format, args);
    va_end(args);

    family->samples = family->samples ?: json_object();
    json_object_set_new(family->samples, series,
                        json_real(json_get_number(family->samples, series) + amount));
}

void family_print(const struct family *family, struct buffer *into)
{
    buffer_printf(into, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                  family->type);

    const char *series;
    json_t *value;
    json_object_foreach (family->samples, series, value)
        buffer_printf(into, "%s%s %.15g\n", family->name, series, json_number_value(value));
}
