/* Saves the changes that no call waits for, when proto/history_due.h asks. */
#pragma once

#include "lib/error.h"

int history_saves_start(struct error *err);
