#include "handlers/operation.h"

const struct operation app_operations[] = {
    { .name = "guest_app" },
    { 0 },
};
