#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#include "cli/flags.h"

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
    puts("hutch: sandboxes in which AI agents run commands\n\nUsage: hutch VERB [OPTIONS]\n");
    for (const struct verb *verb = verbs; verb->name; verb++)
        printf("  %-14s%s\n", verb->name, verb->summary);
    print_examples("hutch run --image host -- 'uname -a; id'\n"
                   "hutch start --id work --image host -v .:/workspace\n"
                   "hutch exec work -- make test\n"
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

static void print_flag(const hutch_option *option)
{
    int column = option->short_flag ? printf("  -%c, ", option->short_flag) : printf("      ");
    column += printf("--%s %s", option->flag, option->value_name ? option->value_name : "");
    if (column >= HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    column += printf("%*s", HELP_COLUMN - 1 - column, "");

    HUTCH_AUTO_FREE char *help = flag_help(option);
    print_wrapped(help ? help : option->help, column);
}

void help_verb(const struct verb *verb)
{
    printf("Usage: hutch %s %s\n\n%s.\n", verb->name, verb->usage, verb->summary);
    if (verb->takes & TAKES_COMMAND)
        puts(COMMAND_HELP);
    fputs(verb->details ? verb->details : "", stdout);
    print_examples(verb->examples);
    puts("\nOptions (an engine refuses those that it cannot honour):");
    struct flags flags;
    flags_of(verb, &flags);
    for (size_t i = 0; i < flags.count; i++)
        print_flag(&flags.items[i].option);
}
