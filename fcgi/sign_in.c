#include "fcgi/sign_in.h"

#include <sys/param.h>

#include "fcgi/cookies.h"
#include "fcgi/store/redis.h"
#include "lib/codec.h"
#include "lib/random.h"
#include "lib/text.h"

#define SIGN_IN_SECONDS (7 * 24 * 3600)
#define COOKIE_ATTRIBUTES "Path=/; Secure; HttpOnly; SameSite=Strict"

/* A browser shares cookies among all ports of a host, so each server's has a name of its own. */
static char *cookie_name(const struct http *http)
{
    const char *port = strrchr(http_parameter(http, "HUTCH_ORIGIN"), ':') + 1;
    int64_t number = 0;
    parse_count(port, &number);
    return xformat(OWN_COOKIE_PREFIX "-%d", (int)number);
}

static char *secret_of(const struct http *http)
{
    const char *cookies = http_request_header(http, "Cookie");
    owned_mem char *name = cookie_name(http);
    return cookie_next(&cookies, name);
}

/*
 * For the same reason a port that is forwarded to localhost gets the cookie of a console there. So
 * a session is good only on the origin where it began, and one begun on this machine only from it.
 */
static struct sha256_text record_of(const struct http *http, const char *secret)
{
    const char *address = http_parameter(http, "REMOTE_ADDR");
    bool local = text_after(address, "127.") || text_after(address, "::ffff:127.") ||
                 text_equal(address, "::1");
    owned_mem char *text = xformat("%d %s %s", local, http_parameter(http, "HUTCH_ORIGIN"), secret);
    return sha256_of(text);
}

/* A key's id is public, so whoever else can write to Redis could make a session with that alone. */
static char *text_to_sign(const struct sha256_text *record, time_t expires)
{
    return xformat("console %s %jd", record->text, (intmax_t)expires);
}

int sign_in_begin(struct http *http, const struct caller *caller, time_t *expiry, struct error *err)
{
    /* Or a stolen cookie could renew itself for ever. */
    if (caller->signed_in)
        return error_set(err, EKEYREJECTED, "signing in takes a key or a token");

    char secret[65];
    random_hex(secret, sizeof(secret));
    *expiry = time(NULL) + SIGN_IN_SECONDS;
    if (caller->expires)
        *expiry = MIN(*expiry, caller->expires);

    int seconds = (int)MAX(1, *expiry - time(NULL));
    struct sha256_text record = record_of(http, secret);
    owned_mem char *vouched = text_to_sign(&record, caller->expires);
    owned_mem char *value = xformat("%s %jd %s", caller->key_id, (intmax_t)caller->expires,
                                    signature_of(caller->key_secret, vouched).text);
    if (redis_command(NULL, err, "SET %sconsole:%s %s EX %d", redis_prefix(), record.text, value,
                      seconds) < 0)
        return error_result(err);

    owned_mem char *name = cookie_name(http);
    http_header(http, "Set-Cookie", "%s=%s; " COOKIE_ATTRIBUTES "; Max-Age=%d", name, secret,
                seconds);
    return 0;
}

int sign_in_end(struct http *http, struct error *err)
{
    owned_mem char *secret = secret_of(http);
    owned_mem char *name = cookie_name(http);
    http_header(http, "Set-Cookie", "%s=; " COOKIE_ATTRIBUTES "; Max-Age=0", name);
    return secret ? redis_command(NULL, err, "DEL %sconsole:%s", redis_prefix(),
                                  record_of(http, secret).text)
                  : 0;
}

bool sign_in_offered(const struct http *http)
{
    owned_mem char *secret = secret_of(http);
    return secret != NULL;
}

/* nginx has refused any Origin but our own. A browser sends none with a plain GET. */
int sign_in_check_source(const struct http *http, struct error *err)
{
    const char *site = http_request_header(http, "Sec-Fetch-Site");
    bool acts = !text_in(http->method, CHOICES("GET", "HEAD")) ||
                http_request_header(http, "Sec-WebSocket-Key");

    if ((site && !text_in(site, CHOICES("same-origin", "none"))) ||
        (acts && !http_request_header(http, "Origin")))
        return error_set(err, EACCES,
                         "only the console's own pages may use its session; send a key instead");
    return 0;
}

static int refuse_ended(struct error *err)
{
    return error_set(err, EKEYREJECTED, "the session has ended; sign in again");
}

int sign_in_check(const struct http *http, struct caller *caller, struct error *err)
{
    owned_mem char *secret = secret_of(http);
    struct sha256_text record = record_of(http, secret ?: "");
    owned_reply redisReply *value = NULL;
    if (sign_in_check_source(http, err) < 0 ||
        redis_command(&value, err, "GET %sconsole:%s", redis_prefix(), record.text) < 0)
        return error_result(err);
    if (value->type != REDIS_REPLY_STRING)
        return refuse_ended(err);

    char *rest = value->str;
    if (identity_of_key_id(strsep(&rest, " "), caller, err) < 0)
        return error_result(err);
    caller->signed_in = true;

    /* A token's, or the key's. With the session's own, keys made in the console would end with it.
     */
    caller->expires = (time_t)strtoll(strsep(&rest, " ") ?: "1", NULL, 10);

    /* Earlier versions signed none, and had only a Redis of their own. */
    owned_mem char *vouched = text_to_sign(&record, caller->expires);
    if (redis_is_shared() && !signature_matches(caller->key_secret, vouched, rest ?: ""))
        return refuse_ended(err);
    return 0;
}
