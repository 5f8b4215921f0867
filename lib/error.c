#include "lib/error.h"

void error_format(struct error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *text = xvformat(format, args); /* the arguments may include err->text */
    va_end(args);

    err->code = code;
    snprintf(err->text, sizeof(err->text), "%s", text);
}

void error_format_errno(struct error *err, const char *format, ...)
{
    int code = errno ? errno : EIO;

    va_list args;
    va_start(args, format);
    owned_mem char *attempt = xvformat(format, args);
    va_end(args);

    error_format(err, code, "%.600s: %s", attempt, strerrordesc_np(code));
}

void error_format_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *context = xvformat(format, args);
    va_end(args);

    error_format(err, err->code, "%.300s: %s", context, err->text);
}
