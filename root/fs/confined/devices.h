#pragma once

#include "lib/error.h"

/* Fills the folder `dev` with the harmless devices of the host, and the usual links. */
int bind_devices(struct error *err);
