#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#include "cli/sections.h"
#include "cli/verbs/verbs.h"

enum {
    HELP_COLUMN = 32,
    PAGE_WIDTH = 100,
};

static void print_examples(const char *examples)
{
    puts("\nExamples:");
    for (const char *line = examples; *line; line = strchr(line, '\n') + 1)
        printf("  %.*s\n", (int)strcspn(line, "\n"), line);
}

void help_overview(void)
{
    puts("hutch: sandboxes in which AI agents run commands\n\nUsage: hutch VERB [OPTIONS]");
    for (enum verb_group group = 0; group < VERB_GROUP_COUNT; group++) {
        printf("\n%s:\n", verb_group_titles[group]);
        for (const struct verb *verb = verbs; verb->name; verb++) {
            if (verb->group == group)
                printf("  %-14s%s\n", verb->name, verb->summary);
        }
    }
    print_examples("hutch run --image host -- 'uname -a; id'\n"
                   "hutch start --id work --image host --review .\n"
                   "hutch exec work -- make test\n"
                   "hutch diff work\n"
                   "hutch apply work\n"
                   "hutch destroy work\n");
    puts("\n`hutch VERB --help` lists a verb's options, and `hutch --version` prints the "
         "version.\n" EXIT_HELP);
}

/* Prints `text`, wrapped at PAGE_WIDTH. The first line continues from `column`, and later lines
 * start at HELP_COLUMN. */
static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > PAGE_WIDTH) {
            putchar('\n');
            column = printf("%*s", HELP_COLUMN - 1, "");
        }
        column += printf(" %.*s", length, text);
        text += length;
        if (*text == ' ')
            text++;
    }
    putchar('\n');
}

static void print_flag(const char *heading, const hutch_option *option)
{
    if (heading)
        printf("\n%s:\n", heading);
    int column = option->short_flag ? printf("  -%c, ", option->short_flag) : printf("      ");
    column += printf("--%s %s", option->flag, option->value_name ? option->value_name : "");
    if (column >= HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    column += printf("%*s", HELP_COLUMN - 1 - column, "");

    HUTCH_AUTO_FREE char *help = flag_help(option);
    print_wrapped(help ? help : option->flag_help, column);
}

/* Makes a sandbox object of the chosen engine, only to ask it what it supports. No other option is
 * passed on, since the engine might refuse it. */
static int new_sandbox_of_engine(const struct invocation *call, hutch_sandbox **out,
                                 hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(options_as_json(call, &options, err));
    HUTCH_TRY(hutch_config_new(&config, err));
    const char *engine = hutch__json_string(options, "engine");
    if (engine)
        HUTCH_TRY(hutch_config_set(config, "engine", engine, err));
    return hutch_sandbox_new(out, config, NULL, err);
}

static bool verb_has_use_for(const struct verb *verb, const char *flag)
{
    /* These two have one sensible value, which is their default. The last line names --help-all. */
    if (names_include("os transport help-all", flag))
        return false;
    /* An existing sandbox remembers its runtime. */
    if (strcmp(flag, "runtime") == 0)
        return verb->takes & (TAKES_SANDBOX_OPTIONS | TAKES_IMAGE | TAKES_BUILD_FLAGS);
    return !names_include(verb->unlisted_flags, flag);
}

static bool engine_has_use_for(const hutch_sandbox *sandbox, const char *key)
{
    /* No engine refuses the value of a secret, but it is of no use without the secret. */
    return hutch_sandbox_supports(sandbox, strcmp(key, "secretValues") == 0 ? "secrets" : key);
}

/* `sandbox` is NULL if the engine is not known, and the flags of every engine are then kept. */
static void keep_useful_flags(const struct verb *verb, const hutch_sandbox *sandbox,
                              struct flags *flags)
{
    size_t kept = 0;
    for (size_t i = 0; i < flags->count; i++) {
        const hutch_option *option = &flags->items[i].option;
        if (!verb_has_use_for(verb, option->flag))
            continue;
        if (sandbox && option->key && !engine_has_use_for(sandbox, option->key))
            continue;
        flags->items[kept++] = flags->items[i];
    }
    flags->count = kept;
}

static void print_useful_flags(const struct invocation *call, struct flags *flags)
{
    /* The help has to work even if the engine's name is wrong, so an error is ignored. */
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_error) ignored = NULL;
    new_sandbox_of_engine(call, &sandbox, &ignored);
    keep_useful_flags(call->verb, sandbox, flags);
    sections_visit(call->verb, flags, print_flag);
    printf("\n`hutch %s --help-all` adds the rarely used flags", call->verb->name);
    if (sandbox)
        printf(", and those of engines other than %s", hutch_sandbox_engine(sandbox));
    puts(".");
}

void help_verb(const struct invocation *call)
{
    const struct verb *verb = call->verb;
    printf("Usage: hutch %s%s%s\n\n%s.\n", verb->name, *verb->usage ? " " : "", verb->usage,
           verb->summary);
    if (verb->takes & TAKES_COMMAND)
        puts(COMMAND_HELP);
    fputs(verb->details ? verb->details : "", stdout);
    print_examples(verb->examples);
    struct flags flags;
    flags_of(verb, &flags);
    if (!call->help_all) {
        print_useful_flags(call, &flags);
        return;
    }
    sections_visit(verb, &flags, print_flag);
    puts("\nAn engine refuses a flag that it cannot honour.");
}
