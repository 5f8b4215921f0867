/* Calling a server, on libcurl. */
#pragma once

#include <curl/curl.h>

#include "proto/command.h"
#include "proto/layout.h"

/* clang-format off */
#define SERVER_OPTIONS                                                                             \
    { .name = "state-dir", .help = "A server on this machine. $HUTCH_STATE_DIR or the default." }, \
    { .name = "url", .help = "Or any server, with the key in $HUTCH_KEY. $HUTCH_URL" },            \
    { .name = "ca-file", .help = "The CA of that server. $HUTCH_CA_FILE" }
#define SANDBOX_OPTION                                                                             \
    { .name = "sandbox", .aliases = "s", .type = FIELD_NAME,                                       \
      .help = "Id or name; a new name makes one. $HUTCH_SANDBOX" }
/* clang-format on */

/* nginx takes 8 KiB for a request line. */
#define URL_LIMIT 8000

struct api {
    json_t *local;   /* client.json, for a server on this machine */
    char *given_url; /* for any other; `url` and `sandbox` may point into it */
    const char *state_dir, *url, *ca_file;
    const char *key, *agent_key;
    const char *sandbox; /* by --sandbox, else /s/NAME in the URL, else the variable; may be NULL */
};

void api_free(struct api *api);
#define owned_api owned_by(api_free)
int api_open(const json_t *options, struct api *api, struct error *err);
/* Naming a sandbox in a call would make it. This is for commands that only read. */
int api_require_sandbox(const struct api *api, struct error *err);

struct request {
    CURL *curl;
    struct curl_slist *headers;
    char problem[CURL_ERROR_SIZE];
    struct buffer body; /* of a failure, or of any response that has no `take` */
    /* Gets a successful response piece by piece. False stops the transfer. */
    bool (*take)(struct request *request, const char *bytes, size_t size);
    void *context;
};

void request_free(struct request *request);
#define owned_request owned_by(request_free)

void request_init(struct request *request, const struct api *api, const char *method,
                  const char *path);
void request_header(struct request *request, const char *format, ...) printf_like(2, 3);
/* EHOSTDOWN when no whole answer came. Other failures have the server's message; EBUSY is 409. */
int request_perform(struct request *request, struct error *err);
const char *request_response_header(const struct request *request, const char *name);
int api_failure(long status, const struct buffer *body, struct error *err);

/* JSON in and out. `body` may be NULL. */
int api_call(const struct api *api, const char *method, const char *path, const json_t *body,
             json_t **result, struct error *err);

/* Appends "?name=value" or "&name=value". A value other than a string goes as JSON; NULL as
 * nothing. */
void path_add_query(struct buffer *path, const char *name, const json_t *value);

/* Takes the next server-sent event off `stream`, and gives its data. NULL until one is whole. */
char *events_take_data(struct buffer *stream);
