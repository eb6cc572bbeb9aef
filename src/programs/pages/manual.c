/* Manual pages, in roff. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "programs/pages/pages.h"

/* In its own characters, so that a flag or a quote can be copied from the page. */
static void print_line(const char *text)
{
    fputs("\\&", stdout);
    for (; *text && *text != '\n'; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '\\' ? "\\e"
                                             : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_head(const char *name, const char *summary)
{
    struct hutch__path title = hutch__path("%s", name);
    for (char *c = title.text; *c; c++)
        *c = (char)toupper(*c);
    printf(".TH %s 1 \"\" \"hutch %s\"\n.SH NAME\n%s \\- %c%s\n.SH SYNOPSIS\n", title.text,
           HUTCH_VERSION, name, tolower(*summary), summary + 1);
}

static void print_item(const char *term, const char *meaning)
{
    puts(".TP\n.B");
    print_line(term);
    print_line(meaning);
}

void manual_verb(const struct verb *verb)
{
    print_head(hutch__path("hutch-%s", verb->name).text, verb->summary);
    print_line(hutch__path("hutch %s%s%s", verb->name, *verb->usage ? " " : "", verb->usage).text);
    if (verb->takes & TAKES_COMMAND || verb->details)
        puts(".SH DESCRIPTION");
    if (verb->takes & TAKES_COMMAND)
        print_line(COMMAND_HELP);
    for (const char *line = verb->details; line && *line; line = strchr(line, '\n') + 1)
        print_line(line);
    puts(".SH OPTIONS\nAn engine refuses those that it cannot honour.");
    struct flags flags;
    flags_of(verb, &flags);
    for (size_t i = 0; i < flags.count; i++) {
        const hutch_option *option = &flags.items[i].option;
        struct hutch__path letter = option->short_flag ? hutch__path("-%c, ", option->short_flag)
                                                       : (struct hutch__path){ "" };
        print_item(hutch__path("%s--%s%s%s", letter.text, option->flag,
                               option->value_name ? " " : "",
                               option->value_name ? option->value_name : "")
                       .text,
                   flag_help(option).text);
    }
    puts(".SH EXAMPLES\n.nf");
    for (const char *line = verb->examples; *line; line = strchr(line, '\n') + 1)
        print_line(line);
    puts(".fi\n.SH EXIT STATUS");
    print_line(EXIT_HELP);
    puts(".SH SEE ALSO\n.BR hutch (1)");
}

void manual_overview(void)
{
    print_head("hutch", "Sandboxes in which AI agents run commands");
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
