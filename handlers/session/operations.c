#include "handlers/operation.h"

const struct operation session_operations[] = {
    { .name = "guest_session" },
    { 0 },
};
