#include "handlers/operation.h"

const struct operation project_operations[] = {
    { .name = "guest_project" },
    { 0 },
};
