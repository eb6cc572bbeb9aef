/* Completion for bash and zsh: verbs, their flags, the ids of sandboxes, and otherwise files. */
#include <stdio.h>
#include <string.h>

#include "programs/pages/pages.h"

/* The first column of a listing, less its head. */
#define LIST_IDS "hutch list 2>/dev/null | sed '1d; s/  .*//'"

static bool takes_id(const struct verb *verb)
{
    return strncmp(verb->usage, "ID", 2) == 0 || strstr(verb->usage, " ID");
}

static void print_flags(const struct flags *flags, bool only_with_value)
{
    for (size_t i = 0; i < flags->count; i++) {
        const hutch_option *option = &flags->items[i].option;
        if (!only_with_value || option->value_name)
            printf(" --%s", option->flag);
        if (only_with_value && option->value_name && option->short_flag)
            printf(" -%c", option->short_flag);
    }
}

void completion_bash(void)
{
    puts("_hutch() {\n    local word=${COMP_WORDS[COMP_CWORD]} flags= valued= ids= choices= one i\n"
         "    case $COMP_CWORD:${COMP_WORDS[1]} in");
    printf("    1:*) flags='");
    for (const struct verb *verb = verbs; verb->name; verb++)
        printf(" %s", verb->name);
    puts("' ;;");
    for (const struct verb *verb = verbs; verb->name; verb++) {
        struct flags flags;
        flags_of(verb, &flags);
        printf("    *:%s) ids=%s flags='", verb->name, takes_id(verb) ? "yes" : "");
        print_flags(&flags, false);
        printf("' valued='");
        print_flags(&flags, true);
        puts(" ' ;;");
    }
    puts("    esac\n    COMPREPLY=()\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        one=${COMP_WORDS[i]}\n"
         "        [[ $one != -- ]] || return 0\n"
         "        if [[ $valued == *\" $one \"* ]]; then ((++i < COMP_CWORD)) || return 0\n"
         "        elif [[ $one != -* ]]; then ids=; fi\n"
         "    done\n"
         "    if [[ $word == -* || $COMP_CWORD == 1 ]]; then choices=${flags// /$'\\n'}\n"
         "    elif [[ $ids ]]; then choices=$(" LIST_IDS "); fi\n"
         "    # Not compgen -W, which would run what an id says.\n"
         "    while read -r one; do\n"
         "        [[ ! $one || $one != \"$word\"* ]] || COMPREPLY+=(\"$(printf %q \"$one\")\")\n"
         "    done <<<\"$choices\"\n}\ncomplete -o default -F _hutch hutch");
}

/* The first sentence, for single quotes inside one of zsh's specs. */
static void print_brief(const char *text)
{
    for (; *text && !(text[0] == '.' && (!text[1] || text[1] == ' ')); text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void print_spec(const hutch_option *option, const char *dashes, const char *name)
{
    printf(" \\\n        '%s%s%s%s[", option->repeatable ? "*" : "", dashes, name,
           option->value_name ? (dashes[1] ? "=" : "+") : "");
    print_brief(option->help);
    printf("]%s'", option->value_name ? ":value:_files" : "");
}

void completion_zsh(void)
{
    puts("#compdef hutch\n\n_hutch_ids() { compadd -- ${(f)\"$(" LIST_IDS ")\"}; }\n\n"
         "if ((CURRENT == 2)); then\n    local -a verbs=(");
    for (const struct verb *verb = verbs; verb->name; verb++) {
        printf("        '%s:", verb->name);
        print_brief(verb->summary);
        puts("'");
    }
    puts("    )\n    _describe verb verbs\n    return\nfi\nshift words\n((CURRENT--))\n"
         "case $words[1] in");
    for (const struct verb *verb = verbs; verb->name; verb++) {
        struct flags flags;
        flags_of(verb, &flags);
        printf("%s)\n    _arguments -S %s'*:file:_files'", verb->name,
               takes_id(verb) ? "'1:sandbox:_hutch_ids' " : "");
        for (size_t i = 0; i < flags.count; i++) {
            const hutch_option *option = &flags.items[i].option;
            print_spec(option, "--", option->flag);
            if (option->short_flag)
                print_spec(option, "-", (const char[]){ option->short_flag, '\0' });
        }
        puts(" ;;");
    }
    puts("esac");
}
