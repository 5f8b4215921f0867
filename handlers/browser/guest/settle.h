#pragma once

#include "handlers/browser/guest/visit.h"

/* Waits for the navigations, tabs and downloads that an action set off; adds the url and title. */
visitor settle;
