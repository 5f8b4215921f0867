#include "cli/pager.h"

#include <signal.h>
#include <sys/wait.h>

#include "lib/text.h"

/* Where less is missing, the output goes straight through. */
#define DEFAULT_PAGER "command -v less >/dev/null && exec less; exec cat"

static bool is_for_person, has_colour;
static enum colour current_colour;
static volatile pid_t pager;

void output_begin(const json_t *options)
{
    const char *choice = json_get_text(options, "color") ?: "auto";
    bool is_terminal = isatty(STDOUT_FILENO);
    bool is_wanted = !*(getenv("NO_COLOR") ?: "") && !text_equal(getenv("TERM"), "dumb");
    has_colour =
        text_equal(choice, "auto") ? is_terminal && is_wanted : text_equal(choice, "always");
    is_for_person = is_terminal || has_colour;
}

static void wait_for_pager(void)
{
    close(STDOUT_FILENO);
    waitpid(pager, NULL, 0);
    pager = 0;
}

/* The pager survives Ctrl-C. If this process ended first, the shell would take its terminal. */
static void on_signal(int number)
{
    if (pager > 0)
        wait_for_pager();
    if (number == SIGPIPE) /* the reader has seen enough */
        _exit(EXIT_SUCCESS);
    signal(number, SIG_DFL);
    raise(number);
}

void output_begin_paged(const json_t *options)
{
    output_begin(options);
    const char *command = getenv("PAGER") ?: DEFAULT_PAGER;
    int ends[2];
    if (!isatty(STDOUT_FILENO) || !*command || json_get_flag(options, "no-pager") || pipe(ends) < 0)
        return;

    fflush(stdout);
    pager = fork();
    if (pager == 0) {
        dup2(ends[0], STDIN_FILENO);
        close(ends[0]);
        close(ends[1]);
        setenv("LESS", "FRX", false);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    if (pager > 0) {
        dup2(ends[1], STDOUT_FILENO);
        signal(SIGINT, on_signal);
        signal(SIGPIPE, on_signal);
    }
    close(ends[0]);
    close(ends[1]);
}

int output_end(struct error *err)
{
    output_colour(COLOUR_NONE);
    int status = fflush(stdout) != 0 || ferror(stdout) ? error_errno(err, "write the output") : 0;
    if (pager > 0)
        wait_for_pager();
    return status;
}

bool output_is_for_person(void)
{
    return is_for_person;
}

void output_colour(enum colour colour)
{
    if (has_colour && colour != current_colour)
        printf(current_colour && colour ? "\033[0;%dm" : "\033[%dm", colour);
    current_colour = colour;
}
