/* The custom tools in force in this worker. ../contract.h says how they get here. */
#pragma once

#include "lib/error.h"

/* Before any thread starts. Adds them to the operations, and follows their changes from then on. */
int toolbox_open(struct error *err);
/* An error names the file and the field. */
int toolbox_check_draft(struct error *err);
