/*
 * Hutch's own errors. `struct error` holds one of these, or an errno in its ordinary sense. The two
 * ranges are apart, so the failure of a system call is never taken for one of these, and both fit
 * an exit status.
 */
#pragma once

#include <stdint.h>

enum error_code {
    ERROR_FIRST = 200,
    ERROR_INVALID_JSON = ERROR_FIRST,
    ERROR_UNAUTHORIZED,
    ERROR_QUOTA_EXCEEDED,
    ERROR_LAYER_MISSING, /* the files of an image or a snapshot are not on this node */
    ERROR_METHOD_NOT_ALLOWED,
    ERROR_NO_PREVIEW_DOMAIN,
    ERROR_LIMIT_REACHED,
    ERROR_NO_CAPACITY,
    ERROR_MEDIA_TYPE,
    ERROR_BAD_RANGE,
    ERROR_NO_MATCH,
    ERROR_NOT_TEXT,
    ERROR_CANNOT_RUN,
    ERROR_SCRIPT_FAILED,
    ERROR_NAVIGATION_FAILED,
    ERROR_RATE_LIMITED,
    ERROR_UNAVAILABLE, /* the supervisor, a store or another node does not answer */
    ERROR_OTHER_NODE,  /* the call must run on another node, and has changed nothing */

    /* These are handled within Hutch. One that reaches a caller is "internal". */
    ERROR_BAD_USAGE, /* of the command `mcp` */
    ERROR_NO_ROOM,   /* ENOSPC from the supervisor, with a text that already gives the remedy */
    ERROR_TLS_FAILED,
    ERROR_TLS_NOT_OFFERED,
    ERROR_CHROMIUM_REFUSED,
    ERROR_TAB_CLOSED,
    ERROR_DIALOG_OPEN, /* the page can do nothing more until the dialog is answered */
    ERROR_UNSAVED,     /* a guest has changes that history must save before the call runs */
};

/* The `code` that callers see, such as "not_found", and its HTTP status. */
const char *error_name(int code);
int error_status(int code);

/*
 * A guest, a sandbox's bus and another node may be of another release, so in their messages an
 * error is a fixed errno. An errno that stands for one of Hutch's errors there is sent as EIO.
 */
int error_to_wire(int code);
/* `number` is untrusted. Returns 0 if it is no errno. */
int error_from_wire(int64_t number);
