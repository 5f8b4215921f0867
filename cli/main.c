/* The `hutch` command. */
#include "lib/text.h"
#include "proto/commands.h"
#include "proto/folders.h"
#include "proto/version.h"

extern const struct command exec_command, shell_command, cp_command, ls_command, create_command,
    rm_command, logs_command, forward_command, mcp_config_command, mcp_command, tenant_command,
    user_command, key_command, secret_command, audit_command, snapshot_command, doctor_command,
    node_command, console_command, history_command, diff_command, undo_command, apply_command;

static const struct command *const commands[] = {
    &up_command,
    &exec_command,
    &shell_command,
    &cp_command,
    &history_command,
    &diff_command,
    &undo_command,
    &apply_command,
    &ls_command,
    &create_command,
    &rm_command,
    &logs_command,
    &forward_command,
    &mcp_config_command,
    &mcp_command,
    &tenant_command,
    &user_command,
    &key_command,
    &secret_command,
    &audit_command,
    &snapshot_command,
    &image_command,
    &backup_command,
    &restore_command,
    &database_command,
    &doctor_command,
    &unshare_command,
    &nginx_config_command,
    &node_command,
    &console_command,
    &install_runsc_command,
};

static void print_overview(FILE *to)
{
    fputs("Usage: hutch COMMAND [OPTION]...\n\n"
          "Isolated Linux workbenches for AI agents, over MCP and REST.\n\nCommands:\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`hutch COMMAND --help` describes one; `hutch --version` gives the version.\n", to);
}

/* The process stays the same, so signals and systemd's notifications work. */
static int exec_program(const struct invocation *invocation, struct error *err)
{
    if (!installed_prefix())
        return error_set(err, errno, "cannot find this program's path (%m); mount /proc");

    owned_mem char *path = installed_program(invocation->command->program);
    execv(path, invocation->argv);
    return error_set(err, errno, "cannot run %s (%m); run `make`", path);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (text_in(argv[1], CHOICES("help", "--help", "-h"))) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (text_in(argv[1], CHOICES("version", "--version"))) {
        puts("hutch " HUTCH_VERSION);
        return EXIT_SUCCESS;
    }

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(commands[i]->name, argv[1]))
            return command_run(commands[i], commands[i]->run ?: exec_program, argc, argv);
    }
    fprintf(stderr, "hutch: there is no command \"%s\"; `hutch --help` lists them\n", argv[1]);
    return EXIT_USAGE;
}
