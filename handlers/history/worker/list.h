#pragma once

#include "proto/operation.h"

/* Finds the sandbox by itself. Whoever may run commands in it may read its history. */
worker_handler history_list;
