/*
 * Compiles the sandboxes' seccomp rules to BPF, and prints them as C for root/fs/confined/filter.h.
 * `make` runs this program. It is not installed.
 */
#include <linux/filter.h>

#include "root/filters/host_rules.h"
#include "root/filters/rules.h"

/* The level that has SCMP_ACT_NOTIFY. The kernel that builds need not be the one that serves. */
#define API_LEVEL 5

static const struct filter {
    const char *name;
    uint32_t otherwise;
    syscall_rules *add_rules;
} filters[] = {
    { "allowed", SCMP_ACT_ERRNO(ENOSYS), rules_allowed },
    { "allowed_with_marks", SCMP_ACT_ERRNO(ENOSYS), rules_allowed_with_marks },
    { "exceptions", SCMP_ACT_ALLOW, rules_exceptions },
    { "host_readable", SCMP_ACT_ALLOW, rules_host_readable },
    { "host_writable", SCMP_ACT_ALLOW, rules_host_writable },
    { "in_gvisor", SCMP_ACT_ALLOW, rules_in_gvisor },
};

static int compile(const struct filter *filter, int output, struct error *err)
{
    const uint32_t binary_tree = 2;

    scmp_filter_ctx rules = seccomp_init(filter->otherwise);
    if (!rules)
        return error_set(err, ENOMEM, "start a seccomp filter");
    seccomp_attr_set(rules, SCMP_FLTATR_CTL_OPTIMIZE, binary_tree);
    seccomp_attr_set(rules, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);

    int status = filter->add_rules(rules, err);
    if (status == 0 && seccomp_export_bpf(rules, output) < 0)
        status = error_set(err, EIO, "compile the seccomp filter");
    seccomp_release(rules);
    return status;
}

static int print_filter(const struct filter *filter, struct error *err)
{
    FILE *code = tmpfile();
    if (!code)
        return error_errno(err, "make a temporary file");
    int status = compile(filter, fileno(code), err);
    if (status == 0 && fseek(code, 0, SEEK_SET) < 0)
        status = error_errno(err, "read the compiled filter");

    int count = 0;
    printf("\nstatic const struct sock_filter %s[] = {\n", filter->name);
    for (struct sock_filter step; status == 0 && fread(&step, sizeof(step), 1, code) == 1; count++)
        printf("    { %#x, %u, %u, %#x },\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog filter_%s = { %d, (struct sock_filter *)%s };\n",
           filter->name, count, filter->name);
    fclose(code);
    return status;
}

int main(void)
{
    struct error err;
    seccomp_api_set(API_LEVEL);
    puts("#include \"root/fs/confined/filter.h\"");

    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (print_filter(&filters[i], &err) < 0) {
            fprintf(stderr, "the filter %s: %s\n", filters[i].name, err.text);
            return EXIT_FAILURE;
        }
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
