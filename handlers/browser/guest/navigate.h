#pragma once

#include "handlers/browser/guest/visit.h"

/* These leave whatever page is there, even one that has crashed, hangs or shows a dialog. */
visitor navigate_back, navigate_forward, navigate_reload;
