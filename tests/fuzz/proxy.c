/* What a sandbox sends to the proxy, and the rules that it is judged by. */
#include "lib/network.h"
#include "lib/text.h"
#include "sandbox/relay/proxy/swap.h"
#include "tests/fuzz/fuzz.h"

/* Returns how many bytes were whole requests. */
static size_t pass_requests(struct evbuffer *input, struct evbuffer *output)
{
    for (size_t whole = 0;; whole = evbuffer_get_length(output)) {
        owned_by(request_head_free) struct request_head head = { 0 };
        struct request_body body;
        struct error err;
        if (request_take_head(input, &head, &err) <= 0 ||
            request_begin_body(&head, &body, &err) < 0 ||
            swap_secrets(&(struct brief){ 0 }, &(struct endpoint){ 0 }, &head, &err) < 0)
            return whole;
        request_put_head(&head, head.target, output);
        if (request_pass_body(&body, input, output, &err) <= 0)
            return whole;
    }
}

static void fuzz(const char *text, size_t size)
{
    struct rule rule;
    struct endpoint again;
    if (rule_parse(text, &rule))
        assert(endpoint_parse(endpoint_text(&rule.endpoint).text, 0, &again) &&
               text_equal(again.host, rule.endpoint.host));

    /* What is passed on reads as the same requests again. */
    struct evbuffer *sent = evbuffer_new(), *once = evbuffer_new(), *twice = evbuffer_new();
    evbuffer_add(sent, text, size);
    size_t whole = pass_requests(sent, once);
    assert(pass_requests(once, twice) == whole);
    evbuffer_free(sent);
    evbuffer_free(once);
    evbuffer_free(twice);
}
