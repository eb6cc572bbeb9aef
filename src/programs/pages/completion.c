/* Prints the completion scripts for bash and zsh. They complete verbs, flags and the ids of
 * sandboxes, and file names everywhere else. */
#include <stdio.h>
#include <string.h>

#include "programs/pages/pages.h"

/* This prints the first column of `hutch list`, without the heading. */
#define LIST_IDS "hutch list 2>/dev/null | sed '1d; s/  .*//'"

static bool takes_id(const struct verb *verb)
{
    return strncmp(verb->usage, "ID", 2) == 0 || strstr(verb->usage, " ID");
}

static bool takes_several_ids(const struct verb *verb)
{
    return strstr(verb->usage, "ID...");
}

/* The value of `ids` in the script for bash. */
static const char *id_count(const struct verb *verb)
{
    if (takes_several_ids(verb))
        return "many";
    return takes_id(verb) ? "one" : "";
}

static const char *zsh_operands(const struct verb *verb)
{
    if (takes_several_ids(verb))
        return "'*:sandbox:_hutch_ids'";
    return takes_id(verb) ? "'1:sandbox:_hutch_ids' '*:file:_files'" : "'*:file:_files'";
}

static void print_long_flags(const struct flags *flags)
{
    for (size_t i = 0; i < flags->count; i++)
        printf(" --%s", flags->items[i].option.flag);
}

static void print_flags_with_values(const struct flags *flags)
{
    for (size_t i = 0; i < flags->count; i++) {
        const hutch_option *option = &flags->items[i].option;
        if (!option->value_name)
            continue;
        printf(" --%s", option->flag);
        if (option->short_flag)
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
        printf("    *:%s) ids=%s flags='", verb->name, id_count(verb));
        print_long_flags(&flags);
        printf("' valued='");
        print_flags_with_values(&flags);
        puts(" ' ;;");
    }
    puts("    esac\n    COMPREPLY=()\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        one=${COMP_WORDS[i]}\n"
         "        [[ $one != -- ]] || return 0\n"
         "        if [[ $valued == *\" $one \"* ]]; then ((++i < COMP_CWORD)) || return 0\n"
         "        elif [[ $one != -* && $ids == one ]]; then ids=; fi\n"
         "    done\n"
         "    if [[ $word == -* || $COMP_CWORD == 1 ]]; then choices=${flags// /$'\\n'}\n"
         "    elif [[ $ids ]]; then choices=$(" LIST_IDS "); fi\n"
         "    # compgen -W is not used, because it would run any shell code in an id.\n"
         "    while read -r one; do\n"
         "        [[ ! $one || $one != \"$word\"* ]] || COMPREPLY+=(\"$(printf %q \"$one\")\")\n"
         "    done <<<\"$choices\"\n}\ncomplete -o default -F _hutch hutch");
}

static bool ends_sentence(const char *text)
{
    return text[0] == '.' && (!text[1] || text[1] == ' ');
}

/* The sentence is escaped for a single-quoted argument of zsh's _arguments or _describe. */
static void print_first_sentence(const char *text)
{
    for (; *text && !ends_sentence(text); text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else if (strchr("[]:\\", *text))
            printf("\\%c", *text);
        else
            putchar(*text);
    }
}

/* `value_mark` tells zsh how a value may be attached to the flag. It is "=" for a long flag, as in
 * --flag=VALUE, and "+" for a short one, as in -fVALUE. */
static void print_zsh_flag(const hutch_option *option, const char *dashes, const char *name,
                           const char *value_mark)
{
    printf(" \\\n        '%s%s%s%s[", option->repeatable ? "*" : "", dashes, name,
           option->value_name ? value_mark : "");
    print_first_sentence(option->flag_help);
    printf("]%s'", option->value_name ? ":value:_files" : "");
}

void completion_zsh(void)
{
    puts("#compdef hutch\n\n_hutch_ids() { compadd -- ${(f)\"$(" LIST_IDS ")\"}; }\n\n"
         "if ((CURRENT == 2)); then\n    local -a verbs=(");
    for (const struct verb *verb = verbs; verb->name; verb++) {
        printf("        '%s:", verb->name);
        print_first_sentence(verb->summary);
        puts("'");
    }
    puts("    )\n    _describe verb verbs\n    return\nfi\nshift words\n((CURRENT--))\n"
         "case $words[1] in");
    for (const struct verb *verb = verbs; verb->name; verb++) {
        struct flags flags;
        flags_of(verb, &flags);
        printf("%s)\n    _arguments -S %s", verb->name, zsh_operands(verb));
        for (size_t i = 0; i < flags.count; i++) {
            const hutch_option *option = &flags.items[i].option;
            print_zsh_flag(option, "--", option->flag, "=");
            if (option->short_flag)
                print_zsh_flag(option, "-", (const char[]){ option->short_flag, '\0' }, "+");
        }
        puts(" ;;");
    }
    puts("esac");
}
