#include "cli/arguments.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "cli/flags.h"

struct parser {
    struct invocation *call;
    const char *const *next;
    struct flags flags;
    /* Laid over the config files in this order, wherever they stand among the words. */
    hutch_config *from_env_files;
    hutch_config *from_flags;
};

static void parser_clear(struct parser *parser)
{
    hutch_config_free(parser->from_env_files);
    hutch_config_free(parser->from_flags);
}

#define usage_error(call, err, format, ...)                                                        \
    hutch__fail(err, HUTCH_EINVALID, format "; see `hutch %s --help`", __VA_ARGS__,                \
                (call)->verb->name)

static int read_timeout(struct invocation *call, const char *text, hutch_error **err)
{
    if (!hutch__text_parse_duration(text, &call->timeout_ms))
        return usage_error(call, err,
                           "--timeout takes 500ms, 30s, 5m or bare seconds, not '%.100s'", text);
    call->timeout_ms = call->timeout_ms ? call->timeout_ms : HUTCH_NO_TIMEOUT;
    return 0;
}

static int read_bytes(const struct invocation *call, const struct flag *flag, const char *text,
                      uint64_t *out, hutch_error **err)
{
    static const char units[] = "kmg";
    if (!hutch__text_matches(text, "[0-9]{1,18}|[0-9]{1,9}[kKmMgG]"))
        return usage_error(call, err,
                           "--%s takes a number of bytes such as 4096 or 16M, not '%.100s'",
                           flag->option.flag, text);
    char *unit;
    *out = strtoull(text, &unit, 10);
    if (*unit)
        *out <<= 10 * (1 + strchr(units, tolower(*unit)) - units);
    return 0;
}

static int read_retention(struct invocation *call, const struct flag *flag, const char *text,
                          hutch_error **err)
{
    HUTCH_TRY(read_bytes(call, flag, text, &call->retained_bytes, err));
    if (call->retained_bytes > HUTCH_RETAIN_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "--retain is at most 256M; send more output to a file");
    call->retained_bytes = call->retained_bytes ? call->retained_bytes : HUTCH_RETAIN_NOTHING;
    return 0;
}

static int apply(struct parser *parser, const struct flag *flag, const char *value,
                 hutch_error **err)
{
    struct invocation *call = parser->call;
    switch (flag->action) {
    case FLAG_SETS_OPTION:
        HUTCH_TRY(hutch_config_set(parser->from_flags, flag->option.key, value, err));
        /* Terminals and background processes have no default for it to be. */
        return strcmp(flag->option.key, "timeout") == 0 ? read_timeout(call, value, err) : 0;
    case FLAG_CONFIG_FILE:
        return hutch_config_load_file(call->config, value, err);
    case FLAG_ENV_FILE:
        return hutch_config_load_env_file(parser->from_env_files, value, err);
    case FLAG_PATIENCE:
        return read_timeout(call, value, err);
    case FLAG_RETAIN:
        return read_retention(call, flag, value, err);
    case FLAG_STDOUT_OFFSET:
        return read_bytes(call, flag, value, &call->stdout_offset, err);
    case FLAG_STDERR_OFFSET:
        return read_bytes(call, flag, value, &call->stderr_offset, err);
    default:
        break;
    }
    call->cwd = flag->action == FLAG_CWD ? value : call->cwd;
    call->user = flag->action == FLAG_USER ? value : call->user;
    call->signal = flag->action == FLAG_SIGNAL ? value : call->signal;
    call->follow |= flag->action == FLAG_FOLLOW;
    call->terminal |= flag->action == FLAG_TERMINAL;
    call->interactive |= flag->action == FLAG_INTERACTIVE;
    call->merge_stderr |= flag->action == FLAG_MERGE_STDERR;
    call->as_argv |= flag->action == FLAG_ARGV;
    call->expected_digest = flag->action == FLAG_EXPECT ? value : call->expected_digest;
    call->stat |= flag->action == FLAG_STAT;
    call->allows_git |= flag->action == FLAG_GIT;
    call->force |= flag->action == FLAG_FORCE;
    call->json |= flag->action == FLAG_JSON;
    call->help |= flag->action == FLAG_HELP;
    return 0;
}

/* `attached` is the value that came in the flag's own word, or NULL. */
static int take(struct parser *parser, const struct flag *flag, const char *attached,
                hutch_error **err)
{
    const hutch_option *option = &flag->option;
    if (!option->value_name && attached)
        return usage_error(parser->call, err, "--%s takes no value", option->flag);
    if (!option->value_name)
        return apply(parser, flag, option->switch_value, err);
    if (!attached && (!*parser->next || strcmp(*parser->next, "--") == 0))
        return usage_error(parser->call, err, "--%s needs a value, %s", option->flag,
                           option->value_name);
    return apply(parser, flag, attached ? attached : *parser->next++, err);
}

static int take_long(struct parser *parser, const char *word, hutch_error **err)
{
    size_t length = strcspn(word, "=");
    HUTCH_AUTO_FREE char *name = strndup(word, length);
    if (!name)
        return hutch__fail_memory(err);
    struct hutch__nearest nearest = { .word = name };
    for (size_t i = 0; i < parser->flags.count; i++) {
        const struct flag *flag = &parser->flags.items[i];
        if (strcmp(name, flag->option.flag) == 0)
            return take(parser, flag, word[length] ? word + length + 1 : NULL, err);
        hutch__nearest_offer(&nearest, flag->option.flag);
    }
    const char *verb = parser->call->verb->name;
    if (nearest.distance > 2)
        return usage_error(parser->call, err, "%s has no flag --%.100s", verb, name);
    return hutch__fail(err, HUTCH_EINVALID, "%s has no flag --%.100s; did you mean --%s?", verb,
                       name, nearest.best);
}

static int take_short(struct parser *parser, const char *letters, hutch_error **err)
{
    for (; *letters; letters++) {
        const struct flag *flag = parser->flags.items;
        const struct flag *end = flag + parser->flags.count;
        while (flag < end && flag->option.short_flag != *letters)
            flag++;
        if (flag == end)
            return usage_error(parser->call, err, "%s has no flag -%c", parser->call->verb->name,
                               (unsigned char)*letters < 0x80 ? *letters : '?');
        if (flag->option.value_name)
            return take(parser, flag, letters[1] ? letters + 1 + (letters[1] == '=') : NULL, err);
        HUTCH_TRY(take(parser, flag, NULL, err));
    }
    return 0;
}

static int take_operand(struct invocation *call, const char *word, hutch_error **err)
{
    if (call->operand_count < call->verb->operands_max) {
        call->operands[call->operand_count++] = word;
        return 0;
    }
    if (call->verb->takes & TAKES_COMMAND)
        return usage_error(call, err, "'%.100s' is no flag; put -- before the command%s", word,
                           call->verb->operands_max ? "" : ", and --image before an image");
    return usage_error(call, err, "%s does not take '%.100s'%s", call->verb->name, word,
                       call->verb->takes & TAKES_SANDBOX_OPTIONS && !call->verb->operands_max
                           ? "; an id follows --id"
                           : "");
}

/* Past the "--", where an id may start with a dash. */
static int take_rest(struct invocation *call, const char *const *words, hutch_error **err)
{
    if (!(call->verb->takes & TAKES_COMMAND)) {
        for (; *words; words++)
            HUTCH_TRY(take_operand(call, *words, err));
        return 0;
    }
    if (call->operand_count < call->verb->operands_min && words[0] && words[1] &&
        strcmp(words[1], "--") == 0) {
        HUTCH_TRY(take_operand(call, words[0], err));
        words += 2;
    }
    call->command = *words ? words : NULL;
    return 0;
}

static int take_words(struct parser *parser, hutch_error **err)
{
    while (*parser->next && !parser->call->help) {
        const char *word = *parser->next++;
        if (strcmp(word, "--") == 0)
            return take_rest(parser->call, parser->next, err);
        if (word[0] != '-' || !word[1])
            HUTCH_TRY(take_operand(parser->call, word, err));
        else if (word[1] == '-')
            HUTCH_TRY(take_long(parser, word + 2, err));
        else
            HUTCH_TRY(take_short(parser, word + 1, err));
    }
    return 0;
}

int arguments_parse(struct invocation *call, const char *const *words, hutch_error **err)
{
    HUTCH_CLEANUP(parser_clear) struct parser parser = { call, words };
    flags_of(call->verb, &parser.flags);
    HUTCH_TRY(hutch_config_new(&parser.from_env_files, err));
    HUTCH_TRY(hutch_config_new(&parser.from_flags, err));
    HUTCH_TRY(take_words(&parser, err));
    if (call->help)
        return 0;
    const struct verb *verb = call->verb;
    if (call->operand_count < verb->operands_min || (verb->takes & TAKES_COMMAND && !call->command))
        return usage_error(call, err, "something is missing from `hutch %s %s`", verb->name,
                           verb->usage);
    HUTCH_TRY(hutch_config_merge(call->config, parser.from_env_files, err));
    return hutch_config_merge(call->config, parser.from_flags, err);
}
