#include "proto/command.h"

#include <getopt.h>
#include <sys/param.h>

#include "proto/folders.h"
#include "proto/rootless.h"

#define OPTION_LIMIT 64
#define FIRST_LONG_OPTION 256
#define HELP_COLUMN 35

struct option_table {
    struct option longs[OPTION_LIMIT + 2];
    struct buffer shorts;
};

static void fill_table(const struct command *command, struct option_table *table)
{
    buffer_printf(&table->shorts, "%s:h", command->options_first ? "+" : "");
    table->longs[0] = (struct option){ "help", no_argument, NULL, 'h' };

    int count = 0;
    each_field (field, command->options) {
        bool takes_value = field->type != FIELD_FLAG;
        table->longs[count + 1] =
            (struct option){ field->name, takes_value, NULL, FIRST_LONG_OPTION + count };
        if (field->aliases)
            buffer_printf(&table->shorts, "%s%s", field->aliases, takes_value ? ":" : "");
        count++;
    }
}

static int take_variable(const char *option, const char *setting, json_t *given, struct error *err)
{
    if (!json_object_get(given, option))
        json_object_set_new(given, option, json_object());

    size_t size = strcspn(setting, "=");
    if (!setting[size] || json_object_setn_new(json_object_get(given, option), setting, size,
                                               json_string(setting + size + 1)) < 0)
        return error_set(err, EINVAL, "--%s takes NAME=VALUE", option);
    return 0;
}

static int take_option(const struct field *field, const char *value, json_t *given,
                       struct error *err)
{
    if (field->type == FIELD_ENV)
        return take_variable(field->name, value, given, err);

    json_t *parsed = value ? json_string(value) : json_true();
    if (!parsed)
        return error_set(err, EINVAL, "the value of --%s must be UTF-8", field->name);

    json_t *earlier = json_object_get(given, field->name);
    if (!(field->tags & OPTION_REPEATS))
        json_object_set_new(given, field->name, parsed);
    else if (earlier)
        json_array_append_new(earlier, parsed);
    else
        json_object_set_new(given, field->name, json_pack("[o]", parsed));
    return 0;
}

bool rootless_wanted(const json_t *options)
{
    return json_get_flag(options, "rootless") || is_rootless();
}

/* Returns 1 when help was asked for. `argv[0]` is the subcommand. */
static int parse(const struct command *command, int argc, char **argv,
                 struct invocation *invocation, struct error *err)
{
    struct option_table table = { 0 };
    fill_table(command, &table);
    owned_mem char *shorts = table.shorts.data;

    for (int found; (found = getopt_long(argc, argv, shorts, table.longs, NULL)) != -1;) {
        if (found == 'h')
            return 1;
        if (found == ':')
            return error_set(err, EINVAL, "%s needs a value", argv[optind - 1]);
        if (found == '?')
            return error_set(err, EINVAL, "unknown option %s", argv[optind - 1]);

        const struct field *field =
            found >= FIRST_LONG_OPTION
                ? &command->options[found - FIRST_LONG_OPTION]
                : field_find(command->options, (char[]){ (char)found, '\0' });
        if (take_option(field, optarg, invocation->given, err) < 0)
            return error_result(err);
    }

    invocation->operands = argv + optind;
    invocation->operand_count = argc - optind;
    if (invocation->operand_count < command->least_operands)
        return error_set(err, EINVAL, "expected %s", command->operands);
    if (invocation->operand_count > command->most_operands)
        return error_set(err, EINVAL, "unexpected \"%s\"",
                         invocation->operands[command->most_operands]);
    if (arguments_convert(command->options, invocation->given, &invocation->options, err) < 0)
        return error_result(err);
    return rootless_wanted(invocation->options)
               ? folders_make_rootless(invocation->given, invocation->options, err)
               : 0;
}

static void print_help(const struct command *command)
{
    printf("Usage: hutch %s [OPTION]... %s\n\n%s\n", command->name, command->operands ?: "",
           command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\nOptions:\n");

    each_field (field, command->options) {
        bool numeric = field->type == FIELD_INTEGER || field->type == FIELD_NUMBER;
        int width = field->aliases ? printf("  -%s, ", field->aliases) : printf("      ");
        width += printf("--%s%s", field->name,
                        field->type == FIELD_FLAG ? ""
                        : numeric                 ? " N"
                                                  : " TEXT");
        printf("%*s%s", MAX(HELP_COLUMN - width, 1), "", field->help);
        if (field->fallback)
            printf(" [%s]", field->fallback);
        putchar('\n');
    }
}

static void invocation_free(struct invocation *invocation)
{
    json_decref(invocation->given);
    json_decref(invocation->options);
}

int command_run(const struct command *command, command_function *run, int argc, char **argv)
{
    if (argc < 2) {
        complain("this program is a part of `hutch`; run that");
        return EXIT_USAGE;
    }
    installed_prefix();

    /* getopt reorders what it is given. */
    owned_mem char **copy = xzalloc((size_t)argc * sizeof(*copy));
    memcpy(copy, argv + 1, (size_t)(argc - 1) * sizeof(*copy));

    owned_by(invocation_free) struct invocation invocation = { .command = command,
                                                               .given = json_object(),
                                                               .argv = argv };
    struct error err;

    int status = parse(command, argc - 1, copy, &invocation, &err);
    if (status < 0) {
        fprintf(stderr, "hutch: %s; see `hutch %s --help`\n", err.text, command->name);
        return EXIT_USAGE;
    }
    if (status > 0) {
        print_help(command);
        return EXIT_SUCCESS;
    }

    status = run(&invocation, &err);
    if (status >= 0)
        return status;
    complain(err.text);
    return command->failure ?: EXIT_FAILURE;
}
