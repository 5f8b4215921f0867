/* The handlers' part in the guest's start and stop, and the programs that it also serves as. */
#include "guest/hooks.h"

#include "handlers/browser/guest/chromium.h"
#include "handlers/file/guest/draft.h"
#include "handlers/file/guest/move_fallback.h"
#include "proto/archiver.h"

static int run_archiver(char **arguments)
{
    return archiver_main(arguments, LINKS_ALL);
}

static const struct role roles[] = {
    { ARCHIVER_ROLE, 2, run_archiver },
    { MOVER_ROLE, 3, mover_main },
    { 0 },
};

const struct guest_hooks guest_hooks = {
    .roles = roles,
    .before_serving = draft_remove_leftovers,
    .before_stopping = chromium_shut_down,
    .after_stopping = draft_shut_down,
};
