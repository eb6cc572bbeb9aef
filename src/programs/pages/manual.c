/* Prints the manual pages, in roff. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/sections.h"
#include "programs/pages/pages.h"

/* Prints `text` up to its first newline. Unless they are escaped, roff turns hyphens and quotes
 * into typographic ones, which do not work when they are pasted into a shell. */
static void print_escaped(const char *text)
{
    for (; *text && *text != '\n'; text++) {
        switch (*text) {
        case '-':
            fputs("\\-", stdout);
            break;
        case '\'':
            fputs("\\(aq", stdout);
            break;
        case '`':
            fputs("\\(ga", stdout);
            break;
        case '\\':
            fputs("\\e", stdout);
            break;
        default:
            putchar(*text);
        }
    }
}

/* A zero-width character at the start keeps roff from reading a line that begins with '.' as a
 * command. */
static void begin_line(void)
{
    fputs("\\&", stdout);
}

/* Prints the first line of `text`. */
static void print_line(const char *text)
{
    begin_line();
    print_escaped(text);
    putchar('\n');
}

/* Every line must end with a newline, even the last. */
static void print_lines(const char *lines)
{
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1)
        print_line(line);
}

static void print_upper_case(const char *text)
{
    for (; *text; text++)
        putchar(toupper(*text));
}

/* The page's title is `prefix` followed by `name`, as in "hutch-run". */
static void print_header(const char *prefix, const char *name, const char *summary)
{
    printf(".TH ");
    print_upper_case(prefix);
    print_upper_case(name);
    printf(" 1 \"\" \"hutch %s\"\n.SH NAME\n%s%s \\- %c%s\n.SH SYNOPSIS\n", HUTCH_VERSION, prefix,
           name, tolower(*summary), summary + 1);
}

static void print_item(const char *term, const char *meaning)
{
    puts(".TP\n.B");
    print_line(term);
    print_line(meaning);
}

static void print_flag(const char *heading, const hutch_option *option)
{
    if (heading)
        printf(".SS %s\n", heading);
    puts(".TP\n.B");
    begin_line();
    if (option->short_flag)
        printf("\\-%c, ", option->short_flag);
    print_escaped("--");
    print_escaped(option->flag);
    if (option->value_name) {
        putchar(' ');
        print_escaped(option->value_name);
    }
    putchar('\n');
    HUTCH_AUTO_FREE char *help = flag_help(option);
    print_line(help ? help : option->flag_help);
}

void manual_verb(const struct verb *verb)
{
    print_header("hutch-", verb->name, verb->summary);
    begin_line();
    printf("hutch %s%s", verb->name, *verb->usage ? " " : "");
    print_escaped(verb->usage);
    putchar('\n');
    if (verb->takes & TAKES_COMMAND || verb->details)
        puts(".SH DESCRIPTION");
    if (verb->takes & TAKES_COMMAND)
        print_line(COMMAND_HELP);
    if (verb->details)
        print_lines(verb->details);
    puts(".SH OPTIONS\nAn engine refuses those that it cannot honour.");
    struct flags flags;
    flags_of(verb, &flags);
    sections_visit(verb, &flags, print_flag);
    puts(".SH EXAMPLES\n.nf");
    print_lines(verb->examples);
    puts(".fi\n.SH EXIT STATUS");
    print_line(EXIT_HELP);
    puts(".SH SEE ALSO\n.BR hutch (1)");
}

void manual_overview(void)
{
    print_header("", "hutch", "Sandboxes in which AI agents run commands");
    puts("hutch VERB [OPTIONS]\n.SH DESCRIPTION\n"
         "A sandbox is a long-lived OCI container that any process can find again by its id.\n"
         "Each verb has a page, such as\n.BR hutch\\-run (1).");
    for (const struct verb *verb = verbs; verb->name; verb++)
        print_item(verb->name, verb->summary);
    puts(".SH ENVIRONMENT");
    print_item("HUTCH_HOME", "Where state lives. By default $XDG_STATE_HOME/hutch, then "
                             "~/.local/state/hutch.");
    print_item("HUTCH_ENGINE, HUTCH_TRANSPORT", "The defaults of --engine and --transport.");
    print_item("HUTCH_ENGINE_TIMEOUT", "How long an engine may take to answer. By default 30s.");
    puts(".SH EXIT STATUS");
    print_line(EXIT_HELP);
    print_item("124", "The timeout ended the command.");
    print_item("126, 127", "The program is not executable, or was not found.");
    print_item("128 + N", "Signal N ended the command.");
    puts(".SH SEE ALSO\nThe manual, in share/doc/hutch.");
}
