#include "proto/errors.h"

#include <errno.h>

#define LAST_ERRNO EHWPOISON
_Static_assert(LAST_ERRNO < ERROR_FIRST, "Hutch's errors are no errnos");

static const struct row {
    int code, status;
    const char *name;
    int wire; /* 0 in the row of an errno, which stands for itself */
} rows[] = {
    { ERROR_INVALID_JSON, 400, "invalid_json", EBADMSG },
    { ERROR_UNAUTHORIZED, 401, "unauthorized", EKEYREJECTED },
    { ERROR_QUOTA_EXCEEDED, 403, "quota_exceeded", EOVERFLOW },
    { ERROR_LAYER_MISSING, 404, "not_found", ENOPKG },
    { ERROR_METHOD_NOT_ALLOWED, 405, "method_not_allowed", EOPNOTSUPP },
    { ERROR_NO_PREVIEW_DOMAIN, 409, "no_preview_domain", ENOTCONN },
    { ERROR_LIMIT_REACHED, 409, "limit_reached", EUSERS },
    { ERROR_NO_CAPACITY, 503, "no_capacity", ENOBUFS },
    { ERROR_MEDIA_TYPE, 415, "unsupported_media_type", EMEDIUMTYPE },
    { ERROR_BAD_RANGE, 416, "range_not_satisfiable", ERANGE },
    { ERROR_NO_MATCH, 422, "no_match", ENODATA },
    { ERROR_NOT_TEXT, 422, "not_text", EILSEQ },
    { ERROR_CANNOT_RUN, 422, "cannot_run", ENOEXEC },
    { ERROR_SCRIPT_FAILED, 422, "script_failed", EDOM },
    { ERROR_NAVIGATION_FAILED, 422, "navigation_failed", EHOSTUNREACH },
    { ERROR_RATE_LIMITED, 429, "rate_limited", ETOOMANYREFS },
    { ERROR_UNAVAILABLE, 503, "unavailable", EHOSTDOWN },
    { ERROR_OTHER_NODE, 500, "internal", EREMOTE },
    { ERROR_UNSAVED, 500, "internal", EL2NSYNC },

    { EINVAL, 400, "invalid_argument" },
    { EACCES, 403, "forbidden" },
    { EPERM, 403, "forbidden" },
    { EROFS, 403, "forbidden" },
    { ENOENT, 404, "not_found" },
    { EEXIST, 409, "conflict" },
    { ENOTEMPTY, 409, "conflict" },
    { EBUSY, 409, "conflict" },
    { ETXTBSY, 409, "conflict" },
    { EFBIG, 413, "too_large" },
    { ECANCELED, 499, "cancelled" },
    { EPROTO, 502, "sandbox_failed" },
    { ECONNRESET, 502, "sandbox_failed" },
    { EAGAIN, 503, "unavailable" },
    { ETIMEDOUT, 504, "timeout" },
    { ENOSPC, 507, "disk_full" },
    { EDQUOT, 507, "disk_full" },
    { 0, 500, "internal" },
};

static const struct row *row_of(int code)
{
    const struct row *row = rows;
    while (row->code && row->code != code)
        row++;
    return row;
}

const char *error_name(int code)
{
    return row_of(code)->name;
}

int error_status(int code)
{
    return row_of(code)->status;
}

int error_to_wire(int code)
{
    return row_of(code)->wire ?: error_from_wire(code) == code ? code : EIO;
}

int error_from_wire(int64_t number)
{
    if (number <= 0 || number > LAST_ERRNO)
        return 0;
    for (const struct row *row = rows; row->code; row++) {
        if (row->wire == number)
            return row->code;
    }
    return (int)number;
}
