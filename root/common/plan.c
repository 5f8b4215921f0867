#include "root/common/plan.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/attachments.h"
#include "proto/custom_tools.h"
#include "proto/folders.h"
#include "proto/key.h"
#include "proto/node.h"
#include "proto/services.h"
#include "root/common/job_io.h"
#include "root/common/service_spec.h"

/* All that a plan can make root write. The first row that matches counts. */
static const struct destination {
    const char *path; /* with a final "/", any file of that folder */
    enum { STORE, PUBLISH, HAND_OVER, REMOVE } action;
    mode_t mode;  /* of a file of root's */
    uid_t reader; /* of one that is handed over */
    bool is_draft;
} destinations[] = {
    { INSTANCE_FILE, STORE, 0644 },
    { STATE_DIR "/" CA_FILE_NAME, STORE, 0644 },
    { SECRETS_DIR "/proxy-ca.crt", STORE, 0644 },
    { SECRETS_DIR "/", STORE, 0600 },
    { DATABASE_DIR "/" OPERATOR_KEY_NAME ".revoked", REMOVE },
    { DATABASE_DIR "/" AGENT_KEY_NAME ".revoked", REMOVE },
    { ATTACHMENTS_FILE, PUBLISH, 0600 },
    { RESERVE_FILE, PUBLISH, 0644 },
    { NODE_UPSTREAMS_FILE, PUBLISH, 0644 },
    { EGRESS_DIR "/", PUBLISH, 0644 },
    { EGRESS_DIR "/pip/", PUBLISH, 0644 },
    { EGRESS_DIR "/uv/", PUBLISH, 0644 },
    { PROXY_CA_CERTIFICATE, HAND_OVER, .reader = RELAY_UID },
    { PROXY_CA_KEY, HAND_OVER, .reader = RELAY_UID },
    { POLICY_DIR "/" BUILD_POLICY, HAND_OVER, .reader = RELAY_UID },
    { REDIS_CA_FILE, HAND_OVER, .reader = REDIS_UID },
    { POSTGRES_CA_FILE, HAND_OVER, .reader = POSTGRES_UID },
    { NGINX_DRAFT_DIR "/", HAND_OVER, .reader = NGINX_UID, .is_draft = true },
    { MANIFESTS_DRAFT, PUBLISH, 0644, .is_draft = true },
};

void plan_release(struct plan *plan)
{
    json_decref(plan->entries);
    json_decref(plan->values);
    *plan = (struct plan){ 0 };
}

const char *plan_get(const struct plan *plan, const char *name)
{
    return json_get_text(plan->entries, name);
}

/* We print what it says, because journald cannot find the unit of a process that has gone. */
static int run_job(const char *job, int file, struct error *err)
{
    if (descriptor_open(&config_program, err) < 0)
        return error_result(err);

    owned_mem char *number = xformat("%d", file);
    owned_fd int output = messages_open(), errors = messages_open();
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        fcntl(file, F_SETFD, 0);
        fexecve(config_program.fd, (char **)CHOICES("hutch-config", job, number), environ);
        _exit(EXIT_FAILURE);
    }

    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_errno(err, "cannot start hutch-config");
    messages_print(errors, stderr);
    messages_print(output, stdout);
    return status == 0 ? 0 : error_set(err, EIO, "hutch-config failed with status %#x", status);
}

int plan_make(const char *job, const struct plan *from, struct plan *made, struct error *err)
{
    owned_fd int file = memfd_create("plan", MFD_CLOEXEC);
    if (file < 0 || plan_entries_store(file, from->entries) < 0)
        return error_errno(err, "write the request to hutch-config");
    if (run_job(job, file, err) < 0)
        return error_result(err);

    owned_plan struct plan plan = { .entries = plan_entries_load(file) };
    if (plan_get(&plan, PLAN_ERROR))
        return error_set(err, EINVAL, "%s", plan_get(&plan, PLAN_ERROR));
    plan.values = json_loads(plan_get(&plan, PLAN_CONFIG), 0, NULL);
    members_unpack(config_fields, plan.values, &plan.config);
    if (!plan.values)
        return error_set(err, EPROTO, "hutch-config gave no configuration");

    plan_release(made);
    *made = plan;
    plan = (struct plan){ 0 };
    return 0;
}

int plan_read(const char *job, const struct invocation *invocation, struct plan *plan,
              struct error *err)
{
    owned_plan struct plan request = { .entries = json_object() };
    owned_mem char *flags = json_dumps(invocation->given, JSON_COMPACT);
    owned_mem char *options = json_dumps(invocation->options, JSON_COMPACT);
    plan_entry_set(request.entries, GIVEN_FLAGS, flags);
    plan_entry_set(request.entries, GIVEN_OPTIONS, options);
    plan_entry_set(request.entries, GIVEN_PREFIX, installed_prefix());
    for (int i = 0; i < invocation->operand_count; i++) {
        owned_mem char *name = xformat(GIVEN_OPERAND, i);
        plan_entry_set(request.entries, name, invocation->operands[i]);
    }
    return plan_make(job, &request, plan, err);
}

int file_hand_over(const char *path, const char *text, uid_t owner, struct error *err)
{
    owned_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0 || fchown(fd, owner, (gid_t)-1) < 0)
        return error_errno(err, "write %s in the state folder", path + sizeof(STATE_DIR));
    return 0;
}

static const struct destination *find_destination(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(destinations); i++) {
        const char *rest = text_after(path, destinations[i].path);
        if (rest && (text_ends_with(destinations[i].path, "/") ? text_is_name(rest) : !*rest))
            return &destinations[i];
    }
    return NULL;
}

static int write_file(const struct destination *to, const char *path, const char *text,
                      struct error *err)
{
    if (text_ends_with(to->path, "/") && make_path(to->path, 0755) < 0)
        return error_errno(err, "make %s in the state folder", to->path + sizeof(STATE_DIR));

    switch (to->action) {
    case STORE:
        return file_store(path, text, to->mode, err);
    case PUBLISH:
        return file_publish(path, text, to->mode, err);
    case HAND_OVER:
        return file_hand_over(path, text, to->reader, err);
    case REMOVE:
        unlink(path);
    }
    return 0;
}

static int write_entries(struct plan *plan, bool drafts, struct error *err)
{
    const char *name;
    json_t *text;
    void *next;
    json_object_foreach_safe(plan->entries, next, name, text)
    {
        const struct destination *to = find_destination(name);
        if (name[0] == '/' && !to)
            return error_set(err, EPROTO, "hutch-config may not write %s", name);
        if (!drafts && text_after(name, PLAN_LOG))
            log_info("%s", json_text(text));
        if (!to || to->is_draft != drafts)
            continue;

        if (write_file(to, name, json_text(text), err) < 0)
            return error_result(err);
        if (!drafts)
            json_object_del(plan->entries, name);
    }
    return 0;
}

int plan_write_drafts(struct plan *plan, struct error *err)
{
    return write_entries(plan, true, err);
}

int plan_write_files(struct plan *plan, struct error *err)
{
    return write_entries(plan, false, err);
}
