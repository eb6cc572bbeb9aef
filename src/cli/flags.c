#include "cli/flags.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

/* A flag of the command line itself, which is not a row of the library's option table. */
struct cli_flag {
    hutch_option option;
    enum flag_action action;
    size_t offset;
    /* A verb has the flag if its `takes` has every bit of `needs`, and no bit of `excluded_by`. */
    unsigned needs;
    unsigned excluded_by;
    const char *grouped_with; /* the key of the sandbox option in whose group the help shows it */
};

#define SETS(flag_action, field)                                                                   \
    .action = (flag_action), .offset = offsetof(struct invocation, field)

/* clang-format off */
static const struct cli_flag cli_flags[] = {
    { .option = { .flag = "config", .value_name = "FILE", .repeatable = true,
                  .flag_help = "Read options from a JSON file. Flags override them." },
      .action = FLAG_LOADS_CONFIG_FILE, .needs = TAKES_SANDBOX_OPTIONS },
    { .option = { .flag = "env-file", .value_name = "FILE", .repeatable = true,
                  .flag_help = "Read variables from a file of K=V lines. -e overrides them." },
      .action = FLAG_LOADS_ENV_FILE, .needs = TAKES_SANDBOX_OPTIONS, .grouped_with = "env" },

    /* `hutch run` does not get these four, because it has sandbox options with the same names. */
    { .option = { .key = "execEnv", .flag = "env", .short_flag = 'e', .value_name = "K[=V]", .repeatable = true,
                  .flag_help = "Set a variable for this command. K alone copies yours." },
      .action = FLAG_SETS_OPTION, .needs = TAKES_COMMAND_CONTEXT, .excluded_by = TAKES_SANDBOX_OPTIONS },
    { .option = { .flag = "workdir", .short_flag = 'w', .value_name = "PATH",
                  .flag_help = "The directory to start in. A relative path begins at the sandbox's working directory." },
      SETS(FLAG_SETS_TEXT, cwd), .needs = TAKES_COMMAND_CONTEXT, .excluded_by = TAKES_SANDBOX_OPTIONS },
    { .option = { .flag = "user", .short_flag = 'u', .value_name = "USER[:GROUP]",
                  .flag_help = "Act as this user in the sandbox. The value host means you." },
      SETS(FLAG_SETS_TEXT, user), .needs = TAKES_USER, .excluded_by = TAKES_SANDBOX_OPTIONS },
    { .option = { .key = "timeout", .flag = "timeout", .value_name = "DURATION",
                  .flag_help = "How long this command may run, such as 30s or 5m. 0 is no limit. Default: the sandbox's --timeout." },
      .action = FLAG_SETS_OPTION, .needs = TAKES_COMMAND_CONTEXT, .excluded_by = TAKES_SANDBOX_OPTIONS },

    /* `hutch spawn`, the only verb with TAKES_RETAIN, has a different help text for -i. */
    { .option = { .flag = "interactive", .short_flag = 'i',
                  .flag_help = "Pass stdin to the command, which otherwise gets no input." },
      SETS(FLAG_SETS_BOOL, interactive), .needs = TAKES_COMMAND, .excluded_by = TAKES_RETAIN },
    { .option = { .flag = "interactive", .short_flag = 'i',
                  .flag_help = "Pass a piped stdin to the process, and then close its stdin. Without this, its stdin stays open." },
      SETS(FLAG_SETS_BOOL, interactive), .needs = TAKES_RETAIN },
    { .option = { .flag = "tty", .short_flag = 't',
                  .flag_help = "Run the command on a terminal, with no timeout by default." },
      SETS(FLAG_SETS_BOOL, terminal), .needs = TAKES_COMMAND },
    { .option = { .flag = "retain", .value_name = "SIZE",
                  .flag_help = "How much of each stream's newest output to keep: 0 to 256M. Default: 1M." },
      .action = FLAG_SETS_RETAINED_BYTES, .needs = TAKES_RETAIN },
    { .option = { .flag = "follow", .short_flag = 'f', .flag_help = "Keep printing output until the process ends." },
      SETS(FLAG_SETS_BOOL, follow), .needs = TAKES_LOG_RANGE },
    { .option = { .flag = "stdout-offset", .value_name = "BYTES", .flag_help = "Skip this much of stdout." },
      SETS(FLAG_SETS_BYTE_COUNT, stdout_offset), .needs = TAKES_LOG_RANGE },
    { .option = { .flag = "stderr-offset", .value_name = "BYTES", .flag_help = "Skip this much of stderr." },
      SETS(FLAG_SETS_BYTE_COUNT, stderr_offset), .needs = TAKES_LOG_RANGE },
    { .option = { .flag = "timeout", .value_name = "DURATION",
                  .flag_help = "Give up after this long, and leave the process running." },
      SETS(FLAG_SETS_DURATION, timeout_ms), .needs = TAKES_WAIT_TIMEOUT },
    { .option = { .flag = "signal", .short_flag = 's', .value_name = "SIGNAL",
                  .flag_help = "Send this signal, such as TERM or 15, and do not wait. Default: KILL." },
      SETS(FLAG_SETS_TEXT, signal), .needs = TAKES_SIGNAL },
    { .option = { .flag = "merge-stderr", .flag_help = "Send stderr to stdout, which keeps their order." },
      SETS(FLAG_SETS_BOOL, merge_stderr), .needs = TAKES_COMMAND, .grouped_with = "env" },
    { .option = { .flag = "argv", .flag_help = "Take a single word as a program's name, not as a shell line." },
      SETS(FLAG_SETS_BOOL, as_argv), .needs = TAKES_COMMAND, .grouped_with = "env" },
    { .option = { .flag = "force", .short_flag = 'f',
                  .flag_help = "Kill the sandbox without sending TERM first, and delete it even if it is damaged or has unapplied changes." },
      SETS(FLAG_SETS_BOOL, force), .needs = TAKES_DESTROY_FORCE },
    { .option = { .flag = "force", .short_flag = 'f',
                  .flag_help = "Reset the sandbox even if it has unapplied changes, which are then lost." },
      SETS(FLAG_SETS_BOOL, force), .needs = TAKES_RESET_FORCE },
    { .option = { .flag = "with-review", .flag_help = "Include the changes in review volumes that have not been applied." },
      SETS(FLAG_SETS_BOOL, with_review), .needs = TAKES_WITH_REVIEW },
    { .option = { .flag = "tag", .short_flag = 't', .value_name = "NAME",
                  .flag_help = "The image's name, by which --image finds it. It is required." },
      .action = FLAG_SETS_TAG, .needs = TAKES_BUILD_FLAGS },
    { .option = { .flag = "file", .short_flag = 'f', .value_name = "FILE",
                  .flag_help = "The Dockerfile. Default: the one in DIR." },
      SETS(FLAG_SETS_TEXT, dockerfile), .needs = TAKES_BUILD_FLAGS },
    { .option = { .flag = "build-arg", .value_name = "K[=V]", .repeatable = true,
                  .flag_help = "Give an ARG of the Dockerfile a value. K alone copies your variable, if it is set." },
      .action = FLAG_ADDS_BUILD_ARG, .needs = TAKES_BUILD_FLAGS },
    { .option = { .flag = "target", .value_name = "STAGE", .flag_help = "The stage to build. Default: the last one." },
      SETS(FLAG_SETS_TEXT, target), .needs = TAKES_BUILD_FLAGS },
    { .option = { .flag = "no-cache", .flag_help = "Run every step again, whatever the builder's cache holds." },
      SETS(FLAG_SETS_BOOL, no_cache), .needs = TAKES_BUILD_FLAGS },
    { .option = { .flag = "quiet", .short_flag = 'q', .flag_help = "Do not show the builder's output." },
      SETS(FLAG_SETS_BOOL, quiet), .needs = TAKES_BUILD_FLAGS },
    { .option = { .key = "network", .flag = "network", .value_name = "NETWORK",
                  .flag_help = "The network of the Dockerfile's commands. With none, they reach nothing." },
      .action = FLAG_SETS_OPTION, .needs = TAKES_BUILD_FLAGS },
    { .option = { .flag = "stat", .flag_help = "List the changed paths instead of the changed lines." },
      SETS(FLAG_SETS_BOOL, stat), .needs = TAKES_DIFF_FLAGS },
    { .option = { .flag = "step", .value_name = "N", .flag_help = "Show what this step of `hutch history` changed." },
      .action = FLAG_SETS_STEP, .needs = TAKES_DIFF_FLAGS },
    { .option = { .flag = "ignored", .flag_help = "Include the paths that the project's ignore rules name." },
      SETS(FLAG_SETS_BOOL, includes_ignored), .needs = TAKES_PATH_FILTERS },
    { .option = { .flag = "exclude", .value_name = "GLOB", .repeatable = true,
                  .flag_help = "Leave out the paths that match this pattern, which is written like a line of .gitignore." },
      .action = FLAG_ADDS_EXCLUDE_PATTERN, .needs = TAKES_PATH_FILTERS },
    { .option = { .flag = "git", .flag_help = "Also show changes under a .git directory." },
      SETS(FLAG_SETS_BOOL, includes_git), .needs = TAKES_DIFF_FLAGS },
    { .option = { .flag = "expect", .value_name = "DIGEST",
                  .flag_help = "Apply the changes only if they still have this digest, which `hutch diff` prints." },
      SETS(FLAG_SETS_TEXT, expected_digest), .needs = TAKES_APPLY_FLAGS },
    { .option = { .flag = "git",
                  .flag_help = "Also apply changes under a .git directory, whose hooks and config run on the host." },
      SETS(FLAG_SETS_BOOL, includes_git), .needs = TAKES_APPLY_FLAGS },
    { .option = { .flag = "on-conflict", .value_name = "CHOICE",
                  .flag_help = "Where edits conflict, keep the host's (host), take the sandbox's (sandbox), or write both (markers). Without this, a conflict refuses the apply." },
      SETS(FLAG_SETS_TEXT, on_conflict), .needs = TAKES_APPLY_FLAGS },
    { .option = { .flag = "branch", .value_name = "NAME",
                  .flag_help = "Bring the sandbox's commits back as this branch, and leave the working tree alone." },
      SETS(FLAG_SETS_TEXT, branch), .needs = TAKES_APPLY_FLAGS },
    { .option = { .flag = "to", .value_name = "N",
                  .flag_help = "Set the sandbox's files to how they were after this step. 0 is the beginning." },
      .action = FLAG_SETS_STEP, .needs = TAKES_UNDO_FLAGS },
    { .option = { .flag = "apply", .flag_help = "Take back the last apply on the host, even if commands have run since." },
      SETS(FLAG_SETS_BOOL, undoes_apply), .needs = TAKES_UNDO_FLAGS },
    { .option = { .flag = "rm", .flag_help = "Refuse to run if the sandbox would not be deleted at the end." },
      SETS(FLAG_SETS_BOOL, removes), .needs = TAKES_RM, .grouped_with = "deleteOnDestroy" },
    { .option = { .flag = "quiet", .short_flag = 'q', .flag_help = "Print only one word for each sandbox, which other verbs accept as its id." },
      SETS(FLAG_SETS_BOOL, quiet), .needs = TAKES_LIST_FLAGS },
    { .option = { .flag = "label", .short_flag = 'l', .value_name = "K[=V]", .repeatable = true,
                  .flag_help = "List only the sandboxes that have this label, with this value if one is given. All must match." },
      .action = FLAG_ADDS_LABEL_FILTER, .needs = TAKES_LIST_FLAGS },
    { .option = { .flag = "answer-within", .value_name = "DURATION",
                  .flag_help = "After this long, give the model a command's output so far, and leave the command running. 0 is no limit. Default: 50s." },
      SETS(FLAG_SETS_DURATION, answer_within_ms), .needs = TAKES_MCP_FLAGS },
    { .option = { .flag = "forward-ports", .widens_access = true,
                  .flag_help = "Let the model forward ports from 127.0.0.1 to the sandbox." },
      SETS(FLAG_SETS_BOOL, forwards_ports), .needs = TAKES_MCP_FLAGS },
    { .option = { .flag = "update", .flag_help = "Install the agent's newest version first, where hutch has installed the agent." },
      SETS(FLAG_SETS_BOOL, updates_agent), .needs = TAKES_AGENT_FLAGS },
    { .option = { .flag = "json", .flag_help = "Print the result or the error as JSON." },
      SETS(FLAG_SETS_BOOL, json) },
    { .option = { .flag = "help", .short_flag = 'h', .flag_help = "Print this help." },
      SETS(FLAG_SETS_BOOL, help) },
    { .option = { .flag = "help-all", .flag_help = "Print this help with every flag, even those that are of no use here." },
      SETS(FLAG_SETS_BOOL, help_all) },
};
/* clang-format on */

static bool verb_takes_cli_flag(const struct verb *verb, const struct cli_flag *flag)
{
    return (verb->takes & flag->needs) == flag->needs && !(verb->takes & flag->excluded_by);
}

static bool verb_takes_option(const struct verb *verb, const hutch_option *option)
{
    if (verb->takes & TAKES_SANDBOX_OPTIONS)
        return true;
    if (strcmp(option->key, "image") == 0)
        return verb->takes & TAKES_IMAGE;
    if (strcmp(option->key, "platform") == 0)
        return verb->takes & TAKES_PLATFORM;
    if (hutch__text_is_one_of(option->key, "allowPrivate", "dns", "dnsSearch", NULL))
        return verb->takes & TAKES_BUILD_FLAGS;
    /* Only doctor takes an image alone. A cluster may refuse its trial sandbox without these. */
    if (hutch__text_is_one_of(option->key, "user", "capDrop", "storage", "storageClass",
                              "runtimeClass", "nodeSelector", "tolerations", "imagePullSecrets",
                              "cpus", "memory", NULL) &&
        (verb->takes & TAKES_IMAGE))
        return true;
    /* Every verb takes the options that say which engine to use, and how to reach it. */
    return option->trusted ||
           hutch__text_is_one_of(option->key, "engine", "namespace", "transport", NULL);
}

static const char *group_of(const char *key)
{
    for (size_t i = 0; key && hutch_option_at(i); i++) {
        if (strcmp(hutch_option_at(i)->key, key) == 0)
            return hutch_option_at(i)->group;
    }
    return NULL;
}

static void add_flag(const struct verb *verb, struct flag flag, struct flags *out)
{
    for (const struct flag_text *text = verb->flag_texts; text && text->flag; text++) {
        if (strcmp(text->flag, flag.option.flag) == 0) {
            flag.option.flag_help = text->help;
            flag.option.default_json = NULL;
        }
    }
    assert(out->count < FLAGS_MAX);
    out->items[out->count++] = flag;
}

static void add_cli_flag(const struct verb *verb, const struct cli_flag *row, struct flags *out)
{
    struct flag flag = { .option = row->option, .action = row->action, .offset = row->offset };
    flag.option.group = group_of(row->grouped_with);
    add_flag(verb, flag, out);
}

void flags_of(const struct verb *verb, struct flags *out)
{
    out->count = 0;
    for (size_t i = 0; i < HUTCH_COUNT(cli_flags); i++) {
        if (cli_flags[i].needs && verb_takes_cli_flag(verb, &cli_flags[i]))
            add_cli_flag(verb, &cli_flags[i], out);
    }
    for (size_t i = 0; hutch_option_at(i); i++) {
        const hutch_option *option = hutch_option_at(i);
        if (verb_takes_option(verb, option))
            add_flag(verb, (struct flag){ .option = *option, .action = FLAG_SETS_OPTION }, out);
    }
    /* The flags that every verb has, such as --help, come last. */
    for (size_t i = 0; i < HUTCH_COUNT(cli_flags); i++) {
        if (!cli_flags[i].needs)
            add_cli_flag(verb, &cli_flags[i], out);
    }
}

static void append_duration(struct hutch__buf *out, json_int_t ms)
{
    static const struct {
        json_int_t ms;
        const char *suffix;
    } units[] = { { 3600000, "h" }, { 60000, "m" }, { 1000, "s" }, { 1, "ms" } };
    for (size_t i = 0; i < HUTCH_COUNT(units); i++) {
        if (ms && ms % units[i].ms == 0) {
            hutch__buf_printf(out, "%" JSON_INTEGER_FORMAT "%s", ms / units[i].ms, units[i].suffix);
            return;
        }
    }
    hutch__buf_printf(out, "0");
}

void flag_append_value(struct hutch__buf *out, const hutch_option *option, const json_t *value)
{
    if (json_is_string(value))
        hutch__buf_printf(out, "%s", json_string_value(value));
    else if (json_is_integer(value) && strcmp(option->value_name, "DURATION") == 0)
        append_duration(out, json_integer_value(value));
    else if (json_is_number(value))
        hutch__buf_printf(out, "%.15g", json_number_value(value));
}

static void append_default(struct hutch__buf *help, const hutch_option *option)
{
    json_auto_t *value = json_loads(option->default_json, JSON_DECODE_ANY, NULL);
    hutch__buf_printf(help, " Default: ");
    if (!json_is_array(value))
        flag_append_value(help, option, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        hutch__buf_printf(help, "%s%s", i ? " " : "", json_string_value(json_array_get(value, i)));
    hutch__buf_printf(help, ".");
}

char *flag_help(const hutch_option *option)
{
    HUTCH_AUTO_BUF struct hutch__buf help = { 0 };
    hutch__buf_printf(&help, "%s", option->flag_help);
    if (option->default_json && option->value_name)
        append_default(&help, option);
    if (option->repeatable)
        hutch__buf_printf(&help, " Repeatable.");
    if (option->widens_access)
        hutch__buf_printf(&help, " Widens access.");
    return hutch__buf_take(&help);
}
