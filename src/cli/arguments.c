#include "cli/arguments.h"

#include <string.h>

#include "base/text.h"
#include "cli/flags.h"

struct parser {
    struct invocation *call;
    const char *const *next; /* the words that have not been read yet */
    struct flags flags;
    /* Env files override config files, and flags override both, in whichever order they were typed.
     * So the options from env files and from flags are collected separately, and merged at the
     * end. */
    hutch_config *from_env_files;
    hutch_config *from_flags;
};

static void parser_clear(struct parser *parser)
{
    hutch_config_free(parser->from_env_files);
    hutch_config_free(parser->from_flags);
}

#define fail_usage(call, err, reason, format, ...)                                                 \
    hutch__fail_because(err, HUTCH_EINVALID, reason, format "; see `hutch %s --help`",             \
                        __VA_ARGS__, (call)->verb->name)

static int set_duration(const struct invocation *call, const char *flag, const char *text,
                        uint64_t *out_ms, hutch_error **err)
{
    if (!hutch__text_parse_duration(text, out_ms))
        return fail_usage(call, err, HUTCH_REASON_BAD_OPTION_VALUE,
                          "--%s takes 500ms, 30s, 5m or a number of seconds, not '%.100s'", flag,
                          text);
    if (*out_ms == 0)
        *out_ms = HUTCH_NO_TIMEOUT;
    return 0;
}

/* Reads "4096", "64k", "16M" or "1G". The number of digits is limited, so that the result fits in
 * 63 bits. */
static bool parse_byte_count(const char *text, uint64_t *out)
{
    size_t digits = strspn(text, HUTCH_DIGITS);
    const char *unit = text + digits;
    if (digits == 0 || digits > (*unit ? 9 : 18))
        return false;
    *out = strtoull(text, NULL, 10);
    if (hutch__text_is_one_of(unit, "k", "K", NULL))
        *out <<= 10;
    else if (hutch__text_is_one_of(unit, "m", "M", NULL))
        *out <<= 20;
    else if (hutch__text_is_one_of(unit, "g", "G", NULL))
        *out <<= 30;
    else if (*unit)
        return false;
    return true;
}

static int set_byte_count(const struct invocation *call, const struct flag *flag, const char *text,
                          uint64_t *out, hutch_error **err)
{
    if (!parse_byte_count(text, out))
        return fail_usage(call, err, HUTCH_REASON_BAD_OPTION_VALUE,
                          "--%s takes a number of bytes such as 4096 or 16M, not '%.100s'",
                          flag->option.flag, text);
    return 0;
}

static int set_retained_bytes(struct invocation *call, const struct flag *flag, const char *text,
                              hutch_error **err)
{
    HUTCH_TRY(set_byte_count(call, flag, text, &call->retained_bytes, err));
    if (call->retained_bytes > HUTCH_RETAIN_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "--retain is at most 256M; send more output to a file");
    if (call->retained_bytes == 0)
        call->retained_bytes = HUTCH_RETAIN_NOTHING;
    return 0;
}

static int add_label_filter(struct invocation *call, const char *text, hutch_error **err)
{
    /* An unset variable in a script must not turn into a filter that means something else. */
    if (!*text || *text == '=')
        return fail_usage(call, err, HUTCH_REASON_BAD_OPTION_VALUE,
                          "--label takes K or K=V, not '%.100s'", text);
    if (call->label_filter_count == LABEL_FILTERS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "--label can be given at most %d times",
                           LABEL_FILTERS_MAX);
    call->label_filters[call->label_filter_count++] = text;
    return 0;
}

static int add_exclude_pattern(struct invocation *call, const char *text, hutch_error **err)
{
    if (call->exclude_pattern_count == EXCLUDE_PATTERNS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "--exclude can be given at most %d times",
                           EXCLUDE_PATTERNS_MAX);
    call->exclude_patterns[call->exclude_pattern_count++] = text;
    return 0;
}

static int add_build_arg(struct invocation *call, const char *text, hutch_error **err)
{
    if (!*text || *text == '=')
        return fail_usage(call, err, HUTCH_REASON_BAD_OPTION_VALUE, "%s",
                          "--build-arg takes K or K=V, and K cannot be empty");
    if (call->build_arg_count == BUILD_ARGS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "--build-arg can be given at most %d times",
                           BUILD_ARGS_MAX);
    call->build_args[call->build_arg_count++] = text;
    return 0;
}

/* Docker gives the image every name, so a second one must not just replace the first. */
static int set_tag(struct invocation *call, const char *text, hutch_error **err)
{
    if (call->tag)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "--tag can be given only once; for a second name, build again, "
                                   "which the cache makes quick");
    call->tag = text;
    return 0;
}

static int set_step(struct invocation *call, const struct flag *flag, const char *text,
                    hutch_error **err)
{
    if (!hutch__text_consists_of(text, HUTCH_DIGITS, 1, 18))
        return fail_usage(call, err, HUTCH_REASON_BAD_OPTION_VALUE,
                          "--%s takes the number of a step in `hutch history`, not '%.100s'",
                          flag->option.flag, text);
    call->step = strtoull(text, NULL, 10);
    call->has_step = true;
    return 0;
}

static int set_option(struct parser *parser, const char *key, const char *value, hutch_error **err)
{
    /* The word is not shown, since it may be the value itself. */
    if (strcmp(key, "secretValues") == 0 && (strchr(value, '=') || !getenv(value)))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "--secret-value takes only a variable's name, and that variable must be set; "
            "export it, and give its name without a $");
    int r = hutch_config_set(parser->from_flags, key, value, err);
    /* Agents have a flag -p too, for a prompt. */
    if (r < 0 && parser->call->verb->takes & TAKES_AGENT_FLAGS &&
        strcmp(key, "publishedPorts") == 0) {
        hutch__error_clear(err);
        return hutch__fail_because(err, r, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "-p takes HOST_PORT:PORT, such as 3000:3000, and not '%.100s'; "
                                   "the agent's own -p goes after --",
                                   value);
    }
    HUTCH_TRY(r);
    /* The option `timeout` is only a default for commands, and does not apply to one on a terminal
     * or in the background. So the value is also set as this command's own timeout. */
    if (strcmp(key, "timeout") == 0)
        return set_duration(parser->call, key, value, &parser->call->timeout_ms, err);
    return 0;
}

static int apply_flag(struct parser *parser, const struct flag *flag, const char *value,
                      hutch_error **err)
{
    struct invocation *call = parser->call;
    void *field = (char *)call + flag->offset;
    switch (flag->action) {
    case FLAG_SETS_OPTION:
        return set_option(parser, flag->option.key, value, err);
    case FLAG_LOADS_CONFIG_FILE:
        return hutch_config_load_file(call->config, value, err);
    case FLAG_LOADS_ENV_FILE:
        return hutch_config_load_env_file(parser->from_env_files, value, err);
    case FLAG_SETS_DURATION:
        return set_duration(call, flag->option.flag, value, field, err);
    case FLAG_SETS_RETAINED_BYTES:
        return set_retained_bytes(call, flag, value, err);
    case FLAG_ADDS_LABEL_FILTER:
        return add_label_filter(call, value, err);
    case FLAG_ADDS_EXCLUDE_PATTERN:
        return add_exclude_pattern(call, value, err);
    case FLAG_ADDS_BUILD_ARG:
        return add_build_arg(call, value, err);
    case FLAG_SETS_TAG:
        return set_tag(call, value, err);
    case FLAG_SETS_STEP:
        return set_step(call, flag, value, err);
    case FLAG_SETS_BYTE_COUNT:
        return set_byte_count(call, flag, value, field, err);
    case FLAG_SETS_BOOL:
        *(bool *)field = true;
        break;
    case FLAG_SETS_TEXT:
        *(const char **)field = value;
        break;
    }
    return 0;
}

/* `attached` is a value that came in the flag's own word, as in --user=root, or else NULL. */
static int read_flag_value(struct parser *parser, const struct flag *flag, const char *attached,
                           hutch_error **err)
{
    const hutch_option *option = &flag->option;
    bool is_switch = !option->value_name;
    if (is_switch && attached)
        return fail_usage(parser->call, err, HUTCH_REASON_BAD_OPTION_VALUE, "--%s takes no value",
                          option->flag);
    if (is_switch)
        return apply_flag(parser, flag, option->switch_value, err);
    if (attached)
        return apply_flag(parser, flag, attached, err);
    const char *value = *parser->next;
    if (!value || strcmp(value, "--") == 0)
        return fail_usage(parser->call, err, HUTCH_REASON_BAD_OPTION_VALUE,
                          "--%s needs a value, %s", option->flag, option->value_name);
    parser->next++;
    return apply_flag(parser, flag, value, err);
}

/* An unknown flag of `hutch agent` is most likely one of the agent's. */
static const char *separator_hint(const struct invocation *call)
{
    return call->verb->takes & TAKES_AGENT_FLAGS ? "; put -- before the agent's own arguments" : "";
}

/* `word` is what follows the two dashes. */
static int read_long_flag(struct parser *parser, const char *word, hutch_error **err)
{
    size_t length = strcspn(word, "=");
    HUTCH_AUTO_FREE char *name = strndup(word, length);
    if (!name)
        return hutch__fail_memory(err);
    struct hutch__nearest nearest = { .word = name };
    for (size_t i = 0; i < parser->flags.count; i++) {
        const struct flag *flag = &parser->flags.items[i];
        if (strcmp(name, flag->option.flag) == 0)
            return read_flag_value(parser, flag, word[length] ? word + length + 1 : NULL, err);
        hutch__nearest_offer(&nearest, flag->option.flag);
    }
    const char *verb = parser->call->verb->name;
    if (nearest.distance > 2)
        return fail_usage(parser->call, err, HUTCH_REASON_UNKNOWN_OPTION,
                          "%s has no flag --%.100s%s", verb, name, separator_hint(parser->call));
    return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_UNKNOWN_OPTION,
                               "%s has no flag --%.100s; did you mean --%s?", verb, name,
                               nearest.best);
}

static const struct flag *find_short_flag(const struct flags *flags, char letter)
{
    for (size_t i = 0; i < flags->count; i++) {
        if (flags->items[i].option.short_flag == letter)
            return &flags->items[i];
    }
    return NULL;
}

/* `letters` is what follows the dash. Switches can share a word, as in -it, and the first flag that
 * takes a value takes the rest of the word, as in -uroot or -u=root. */
static int read_short_flags(struct parser *parser, const char *letters, hutch_error **err)
{
    for (; *letters; letters++) {
        const struct flag *flag = find_short_flag(&parser->flags, *letters);
        if (!flag) {
            /* The message must be valid UTF-8, which one byte of a multibyte character is not. */
            bool is_ascii = (unsigned char)*letters < 0x80;
            return fail_usage(parser->call, err, HUTCH_REASON_UNKNOWN_OPTION,
                              "%s has no flag -%c%s", parser->call->verb->name,
                              is_ascii ? *letters : '?', separator_hint(parser->call));
        }
        const char *rest = letters + 1;
        if (flag->option.value_name && *rest)
            return read_flag_value(parser, flag, *rest == '=' ? rest + 1 : rest, err);
        HUTCH_TRY(read_flag_value(parser, flag, NULL, err));
    }
    return 0;
}

static int add_operand(struct invocation *call, const char *word, hutch_error **err)
{
    const struct verb *verb = call->verb;
    if (call->operand_count < verb->operands_max) {
        call->operands[call->operand_count++] = word;
        return 0;
    }
    bool takes_operands = verb->operands_max > 0;
    if (verb->takes & TAKES_AGENT_FLAGS)
        return fail_usage(call, err, HUTCH_REASON_NONE,
                          "'%.100s' is not a flag; put -- before the agent's own arguments", word);
    if (verb->takes & TAKES_COMMAND)
        return fail_usage(call, err, HUTCH_REASON_NONE,
                          "'%.100s' is not a flag; put -- before the command%s", word,
                          takes_operands ? "" : ", and --image before an image");
    bool may_be_id = verb->takes & TAKES_SANDBOX_OPTIONS && !takes_operands;
    return fail_usage(call, err, HUTCH_REASON_NONE, "%s does not take '%.100s'%s", verb->name, word,
                      may_be_id ? "; an id follows --id" : "");
}

/* No word after "--" is a flag. That lets an id start with a dash: `hutch stop -- -a`, or
 * `hutch exec -- -a -- COMMAND`. */
static int read_after_separator(struct invocation *call, const char *const *words,
                                hutch_error **err)
{
    if (!(call->verb->takes & (TAKES_COMMAND | TAKES_AGENT_FLAGS))) {
        for (; *words; words++)
            HUTCH_TRY(add_operand(call, *words, err));
        return 0;
    }
    bool lacks_id = call->operand_count < call->verb->operands_min;
    if (lacks_id && words[0] && words[1] && strcmp(words[1], "--") == 0) {
        HUTCH_TRY(add_operand(call, words[0], err));
        words += 2;
    }
    call->command = *words ? words : NULL;
    return 0;
}

static int read_word(struct parser *parser, const char *word, hutch_error **err)
{
    if (word[0] != '-' || !word[1])
        return add_operand(parser->call, word, err);
    if (word[1] == '-')
        return read_long_flag(parser, word + 2, err);
    return read_short_flags(parser, word + 1, err);
}

static int read_words(struct parser *parser, hutch_error **err)
{
    struct invocation *call = parser->call;
    while (*parser->next) {
        const char *word = *parser->next++;
        if (strcmp(word, "--") == 0)
            return call->help ? 0 : read_after_separator(call, parser->next, err);
        /* The words after --help are still read, since they may choose the engine that the help is
         * for. A mistake in them does not keep the help from being shown. */
        HUTCH_AUTO(hutch_error) ignored = NULL;
        if (call->help)
            read_word(parser, word, &ignored);
        else
            HUTCH_TRY(read_word(parser, word, err));
        if (call->help_all)
            call->help = true;
    }
    return 0;
}

int arguments_parse(struct invocation *call, const char *const *words, hutch_error **err)
{
    HUTCH_CLEANUP(parser_clear) struct parser parser = { .call = call, .next = words };
    flags_of(call->verb, &parser.flags);
    HUTCH_TRY(hutch_config_new(&parser.from_env_files, err));
    HUTCH_TRY(hutch_config_new(&parser.from_flags, err));
    HUTCH_TRY(read_words(&parser, err));
    if (call->help)
        return hutch_config_merge(call->config, parser.from_flags, err);
    const struct verb *verb = call->verb;
    if (call->operand_count < verb->operands_min)
        return fail_usage(call, err, HUTCH_REASON_NONE, "too few arguments for `hutch %s %s`",
                          verb->name, verb->usage);
    if (verb->takes & TAKES_COMMAND && !call->command)
        return fail_usage(call, err, HUTCH_REASON_NONE, "the command is missing from `hutch %s %s`",
                          verb->name, verb->usage);
    HUTCH_TRY(hutch_config_merge(call->config, parser.from_env_files, err));
    return hutch_config_merge(call->config, parser.from_flags, err);
}
