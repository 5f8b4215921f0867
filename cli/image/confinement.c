/* A build is confined by the supervisor's own rules. */
#include "sandbox/supervisor/caps.c"   // NOLINT(bugprone-suspicious-include)
#include "sandbox/supervisor/filter.c" // NOLINT(bugprone-suspicious-include)
