/* What the host's folders and devices add to a sandbox's arguments and description. */
#pragma once

#define PROJECT_ARGUMENTS
#define PROJECT_RESULTS
