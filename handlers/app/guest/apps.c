#include "handlers/app/guest/apps.h"

#include "handlers/app/guest/app_server.h"
#include "handlers/app/guest/app_socket.h"
#include "handlers/browser/guest/chromium.h"
#include "handlers/browser/guest/desktop.h"
#include "lib/embed.h"

EMBED(code_server_script, "handlers/app/guest/launch/code-server.sh");
EMBED(code_server_settings, "handlers/app/guest/launch/settings.json");
EMBED(jupyter_script, "handlers/app/guest/launch/jupyter.sh");
EMBED(jupyter_program, "handlers/app/guest/launch/jupyter.py");
EMBED(desktop_script, "handlers/app/guest/launch/desktop.sh");
EMBED(viewer_script, "handlers/app/guest/launch/viewer.sh");

#define DESKTOP_SOCKET APP_SOCKETS "/desktop"
#define OR_A_NEW_SANDBOX ", or create a new sandbox from the default image"

guest_handler guest_app;

static struct app_server code_server = {
    .name = "code-server",
    .script = code_server_script,
    .extra = code_server_settings,
    .socket = APP_SOCKETS "/code-server",
    .probe = "/healthz",
    .is_editor = true,
    .remedy = "to add it, put micromamba on the server's PATH and run `make run` again, or run "
              "`make run CODE_SERVER=<file or URL of a release's .tar.gz>`, and then create a new "
              "sandbox. A `code-server` on this sandbox's PATH works too",
};

static struct app_server jupyter = {
    .name = "JupyterLab",
    .script = jupyter_script,
    .extra = jupyter_program,
    .socket = APP_SOCKETS "/jupyter",
    .probe = "/api",
    .is_editor = true,
    .remedy = "run `pip install jupyterlab` in it" OR_A_NEW_SANDBOX,
};

static struct app_server desktop = {
    .name = "TigerVNC",
    .script = desktop_script,
    .extra = DESKTOP_DISPLAY,
    .socket = DESKTOP_SOCKET,
    .remedy = "install Debian's `tigervnc-standalone-server`, `matchbox-window-manager` and "
              "`novnc` in it" OR_A_NEW_SANDBOX,
};

static struct app_server viewer = {
    .name = "noVNC",
    .script = viewer_script,
    .extra = DESKTOP_SOCKET,
    .socket = APP_SOCKETS "/viewer",
    .remedy = "install Debian's `novnc` in it" OR_A_NEW_SANDBOX,
};

static struct app_server *server_at(enum app_port port)
{
    switch (port) {
    case APP_PORT_CODE_SERVER:
        return &code_server;
    case APP_PORT_JUPYTER:
        return &jupyter;
    case APP_PORT_DESKTOP_PAGE:
        return &viewer;
    default:
        return &desktop;
    }
}

int app_ensure(const struct task *task, enum app_port port, struct error *err)
{
    if (port == APP_PORT_DESKTOP_PAGE && app_server_ensure(task, &desktop, err) < 0)
        return error_result(err);
    if (app_server_ensure(task, server_at(port), err) < 0)
        return error_result(err);
    return port == APP_PORT_DESKTOP_PAGE || port == APP_PORT_DESKTOP
               ? desktop_show_browser(task, err)
               : 0;
}

int app_dial(enum app_port port, struct error *err)
{
    return app_socket_dial(server_at(port)->socket, err);
}

int guest_app(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    return app_ensure(task, (enum app_port)json_get_integer(task->arguments, "port"), err);
}
