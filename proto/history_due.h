/* How the relay and the workers wake the background worker for a sandbox's history. */
#pragma once

/* Never waits. The mark stays until the background worker takes it, even across its restart. */
void history_mark_due(const char *sandbox);
