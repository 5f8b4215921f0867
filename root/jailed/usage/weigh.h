#pragma once

#include "root/fs/jail_serve.h"

/* The job "weigh", whose data is a `struct weigh_job`. */
jail_function weigh_run;
