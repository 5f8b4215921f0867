/* Calls that carry more than one JSON object each way. Only REST offers them. */
#pragma once

#include "fcgi/call.h"

/* For FLOW_EVENTS. `id` may be NULL. Both fail once the client has gone. */
int stream_event(struct call *call, const char *name, const char *id, const json_t *data,
                 struct error *err);
int stream_keep_alive(struct call *call, struct error *err);

/* What an operation without a worker handler gets, by its flow. */
worker_handler stream_upload, stream_download, stream_socket;
