/*
 * `hutch up` binds the ports, and nginx inherits them. So a busy port is found at once, nginx
 * needs no privilege for a low one, and no connection is refused while nginx restarts.
 */
#pragma once

#include "root/common/plan.h"

/* Opens the ports of root/common/service_spec.h, and adds their addresses to the plan. */
int ports_bind(struct plan *plan, struct error *err);
/* Connections are refused once nginx has closed its copies too. */
void ports_close(void);
