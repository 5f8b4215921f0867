#include "handlers/operation.h"

const struct operation port_operations[] = {
    { .name = "guest_port" },
    { 0 },
};
