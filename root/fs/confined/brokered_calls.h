/* The system calls that the filter passes to the set-id broker. */
#pragma once

struct brokered_call {
    const char *name;
    enum {
        CALL_CHMOD,
        CALL_CHMOD_WITH_FLAGS,
        CALL_MKNOD,
        CALL_CREAT,
        CALL_OPEN,
        CALL_SETXATTR,
    } action;
    /* How its first arguments name the file. FILE_LINK does not follow a last link. */
    enum file_argument { FILE_PATH, FILE_LINK, FILE_FD, FILE_AT } file;
};

/* A row without a name ends it. */
extern const struct brokered_call brokered_calls[];

const struct brokered_call *brokered_call_find(int number);

static inline unsigned file_argument_count(enum file_argument form)
{
    return form == FILE_AT ? 2 : 1;
}
