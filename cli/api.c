#include "cli/api.h"

#include "lib/codec.h"
#include "lib/io.h"
#include "lib/text.h"
#include "proto/folders.h"

#define CONNECT_SECONDS 15L

void api_free(struct api *api)
{
    json_decref(api->local);
    free(api->given_url);
}

static const char *setting(const json_t *options, const char *name, const char *variable)
{
    const char *value = json_get_text(options, name) ?: getenv(variable);
    return value && *value ? value : NULL;
}

static int open_local(const char *state_dir, struct api *api, struct error *err)
{
    owned_mem char *path = xformat("%s/client.json", state_dir);
    owned_buffer struct buffer text = { 0 };
    if (file_load(AT_FDCWD, path, &text, err) == -EACCES)
        return error_set(err, EACCES,
                         "%s is not yours to read; use sudo, or set HUTCH_URL and HUTCH_KEY", path);

    api->state_dir = state_dir;
    api->local = json_loads(buffer_text(&text), 0, NULL);
    api->url = json_get_text(api->local, "url");
    api->agent_key = api->key ?: json_get_text(api->local, "agentKey");
    api->key = api->key ?: json_get_text(api->local, "key");
    if (!api->url || !api->key || !api->agent_key)
        return error_set(err, ENOENT,
                         "no server is running in %s; start one, or give --state-dir or --url",
                         state_dir);
    return 0;
}

/* Cuts "/s/NAME" off the end of a URL, and returns that name. NULL if it has none. */
static const char *take_sandbox(char *url)
{
    if (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';

    const char *scheme_end = strstr(url, "://");
    char *prefix = strstr(scheme_end ? scheme_end + strlen("://") : url, "/s/");
    if (!prefix)
        return NULL;
    *prefix = '\0';
    return prefix + strlen("/s/");
}

static int open_remote(const char *url, const json_t *options, struct api *api, struct error *err)
{
    api->url = api->given_url = xstrdup(url);
    const char *sandbox = take_sandbox(api->given_url);
    if (sandbox && !text_is_name(sandbox))
        return error_set(err, EINVAL, "after /s/ the URL must end with a sandbox's name");

    api->sandbox = json_get_text(options, "sandbox") ?: sandbox ?: api->sandbox;
    return api->key ? 0 : error_set(err, EINVAL, "set HUTCH_KEY to your key for %s", api->url);
}

int api_open(const json_t *options, struct api *api, struct error *err)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    const char *url = setting(options, "url", "HUTCH_URL");
    api->ca_file = setting(options, "ca-file", "HUTCH_CA_FILE");
    api->sandbox = setting(options, "sandbox", "HUTCH_SANDBOX");
    api->key = api->agent_key = setting(NULL, "key", "HUTCH_KEY");

    if ((api->sandbox && !text_is_name(api->sandbox)) || (api->key && strpbrk(api->key, " \r\n")))
        return error_set(err, EINVAL,
                         "HUTCH_SANDBOX or HUTCH_KEY holds a space or another stray character");
    if (!url || json_get_text(options, "state-dir"))
        return open_local(setting(options, "state-dir", "HUTCH_STATE_DIR") ?: default_state_dir(),
                          api, err);
    return open_remote(url, options, api, err);
}

void request_free(struct request *request)
{
    curl_easy_cleanup(request->curl);
    curl_slist_free_all(request->headers);
    buffer_free(&request->body);
}

static long status_of(const struct request *request)
{
    long status = 0;
    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct request *request = context;
    if (request->take && status_of(request) < 300)
        return request->take(request, bytes, size) ? size : 0;
    buffer_add(&request->body, bytes, size);
    return size;
}

void request_header(struct request *request, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    owned_mem char *header = xvformat(format, args);
    va_end(args);
    request->headers = curl_slist_append(request->headers, header);
}

void request_init(struct request *request, const struct api *api, const char *method,
                  const char *path)
{
    int base = (int)strlen(api->url) - text_ends_with(api->url, "/");
    owned_mem char *url = xformat("%.*s%s", base, api->url, path);

    CURL *curl = request->curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, request->problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
    if (api->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, api->ca_file);
    if (text_after(url, "http:")) /* plain HTTP is for loopback alone */
        curl_easy_setopt(curl, CURLOPT_PROXY, "");

    request_header(request, "Authorization: Bearer %s", api->key);
    if (api->sandbox)
        request_header(request, "X-Hutch-Sandbox: %s", api->sandbox);
}

int api_failure(long status, const struct buffer *body, struct error *err)
{
    json_auto_t *failure = json_loads(buffer_text(body), 0, NULL);
    const char *message = json_get_text(failure, "message");
    int code = status == 404                    ? ENOENT
               : status == 409                  ? EBUSY
               : status == 502 || status == 503 ? EHOSTDOWN
                                                : EIO;
    return message ? error_set(err, code, "%s", message)
                   : error_set(err, code, "the server answered %ld", status);
}

int request_perform(struct request *request, struct error *err)
{
    curl_easy_setopt(request->curl, CURLOPT_HTTPHEADER, request->headers);
    CURLcode outcome = curl_easy_perform(request->curl);

    if (status_of(request) >= 300)
        return api_failure(status_of(request), &request->body, err);
    if (outcome == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, EACCES, "%s; give the server's ca.crt with --ca-file",
                         request->problem);
    if (outcome != CURLE_OK)
        return error_set(err, EHOSTDOWN, "%s",
                         *request->problem ? request->problem : curl_easy_strerror(outcome));
    return 0;
}

const char *request_response_header(const struct request *request, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(request->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}

int api_call(const struct api *api, const char *method, const char *path, const json_t *body,
             json_t **result, struct error *err)
{
    owned_request struct request request = { 0 };
    owned_buffer struct buffer text = { 0 };
    request_init(&request, api, method, path);
    if (body) {
        json_add(&text, body);
        request_header(&request, "Content-Type: application/json");
        curl_easy_setopt(request.curl, CURLOPT_POSTFIELDS, text.data);
    }

    if (request_perform(&request, err) < 0)
        return error_result(err);
    return json_parse(request.body.data, request.body.size, result, err);
}

int api_require_sandbox(const struct api *api, struct error *err)
{
    if (!api->sandbox)
        return 0;
    owned_mem char *path = xformat("/v1/sandboxes/%s", api->sandbox);
    json_auto_t *sandbox = NULL;
    return api_call(api, "GET", path, NULL, &sandbox, err);
}

void path_add_query(struct buffer *path, const char *name, const json_t *value)
{
    if (!value)
        return;

    owned_buffer struct buffer spelled = { 0 };
    json_add(&spelled, value);
    buffer_printf(path, "%c%s=", strchr(path->data, '?') ? '&' : '?', name);
    url_add_encoded(path, json_text(value) ?: spelled.data, "");
}

/* A Hutch server ends its lines with LF, and puts an event's data on one line. */
char *events_take_data(struct buffer *stream)
{
    for (const char *end; (end = strchr(buffer_text(stream), '\n'));) {
        const char *data = text_after(stream->data, "data: ");
        char *copy = data ? xstrndup(data, (size_t)(end - data)) : NULL;
        buffer_drop_front(stream, (size_t)(end + 1 - stream->data));
        if (copy)
            return copy;
    }
    return NULL;
}
