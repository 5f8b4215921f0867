/* Tokens, times, trace headers, and the lines of the audit pipe. */
#include "fcgi/clerk/ledger.h"
#include "fcgi/settings.h"
#include "fcgi/token.h"
#include "fcgi/trail.h"
#include "lib/audit.h"
#include "lib/clock.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    (void)size;
    settings.jwt.public_key = "no key";
    settings.jwt.algorithm = "RS256";
    owned_by(token_free) struct token token = { 0 };
    struct error err;
    assert(token_check(text, &token, &err) == -EKEYREJECTED);

    struct timespec time;
    assert(!timestamp_parse(text, &time) || time.tv_nsec < 1000000000);
    assert(strlen(span_begin(text, "00000000000000000000000000000001").trace) == 32);

    json_auto_t *entry = json_object();
    audit_set_detail(entry, text);
    owned_mem char *lines = xstrdup(text);
    json_decref(ledger_parse(lines));
}
