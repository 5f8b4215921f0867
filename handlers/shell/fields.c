#include "handlers/shell/fields.h"

const struct field job_record_fields[] = { JOB_RECORD(true), { 0 } };
