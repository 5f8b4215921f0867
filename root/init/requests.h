/* All that root does for the manager; see proto/manager.h. */
#pragma once

#include "proto/manager.h"
#include "root/common/plan.h"

struct server {
    struct plan plan;
    char *state_path;
    bool announced, withdrawn;
};

/* `request` is untrusted. Returns the reply's result, and may fill its other members. */
int64_t request_serve(struct server *server, const struct manager_request *request,
                      struct manager_reply *reply);
/* Tells clients and systemd that the server is stopping, unless that has been done. */
void server_withdraw(struct server *server);
/* Keeps run/<name>.pid, or with 0 removes it. */
void pid_file_set(const char *name, pid_t pid);
