#pragma once

#include "cli/up/ports.h"

/* Fills in the templates of nginx/. */
int nginx_configure(const struct config *config, const struct ports *ports, struct error *err);
/* Writes a file for nginx alone. */
int nginx_store(const char *name, const char *text, struct error *err);
