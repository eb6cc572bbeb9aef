#include "cli/flags.h"

#include <string.h>

/* clang-format off */
static const struct {
    struct flag flag;
    unsigned needs;
    unsigned not_with;
} own_flags[] = {
    { { { NULL, "config", "FILE", .repeatable = true,
          .help = "Read options from a JSON file. Flags win over it." }, FLAG_CONFIG_FILE },
      TAKES_SANDBOX_OPTIONS },
    { { { NULL, "env-file", "FILE", .repeatable = true,
          .help = "Read variables from a file of K=V lines. -e wins over it." }, FLAG_ENV_FILE },
      TAKES_SANDBOX_OPTIONS },
    { { { "execEnv", "env", "K[=V]", .short_flag = 'e', .repeatable = true,
          .help = "A variable for this command. K alone copies the caller's." } },
      TAKES_SETTING, TAKES_SANDBOX_OPTIONS },
    { { { NULL, "workdir", "PATH", .short_flag = 'w',
          .help = "Where this command starts. A relative path starts at workingDir." }, FLAG_CWD },
      TAKES_SETTING, TAKES_SANDBOX_OPTIONS },
    { { { NULL, "user", "USER[:GROUP]", .short_flag = 'u',
          .help = "Who does this in the sandbox. The value host means the caller's ids." }, FLAG_USER },
      TAKES_USER, TAKES_SANDBOX_OPTIONS },
    { { { "timeout", "timeout", "DURATION",
          .help = "How long this command may run: 500ms, 30s, 5m or bare seconds; 0 is no limit." } },
      TAKES_SETTING, TAKES_SANDBOX_OPTIONS },
    { { { NULL, "interactive", .short_flag = 'i',
          .help = "Pass stdin to the command. Without this it reads end of file." }, FLAG_INTERACTIVE },
      TAKES_COMMAND, TAKES_RETENTION },
    { { { NULL, "interactive", .short_flag = 'i',
          .help = "Pass a piped stdin on, and then close the process's. Otherwise that stays open." }, FLAG_INTERACTIVE },
      TAKES_RETENTION },
    { { { NULL, "tty", .short_flag = 't',
          .help = "Run the command on a terminal, with no timeout unless --timeout gives one." }, FLAG_TERMINAL },
      TAKES_COMMAND },
    { { { NULL, "retain", "SIZE",
          .help = "How much of each stream's newest output to keep: 0 to 256M. Default: 1M." }, FLAG_RETAIN },
      TAKES_RETENTION },
    { { { NULL, "follow", .short_flag = 'f', .help = "Go on until the process ends." }, FLAG_FOLLOW },
      TAKES_RANGE },
    { { { NULL, "stdout-offset", "BYTES", .help = "Skip this much of stdout." }, FLAG_STDOUT_OFFSET },
      TAKES_RANGE },
    { { { NULL, "stderr-offset", "BYTES", .help = "Skip this much of stderr." }, FLAG_STDERR_OFFSET },
      TAKES_RANGE },
    { { { NULL, "timeout", "DURATION",
          .help = "Give up after this long, and leave the process running." }, FLAG_PATIENCE },
      TAKES_PATIENCE },
    { { { NULL, "signal", "SIGNAL", .short_flag = 's',
          .help = "Send this, such as TERM or 15, and do not wait. Default: KILL." }, FLAG_SIGNAL },
      TAKES_SIGNAL },
    { { { NULL, "merge-stderr", .help = "Send stderr to stdout, which keeps their order." }, FLAG_MERGE_STDERR },
      TAKES_COMMAND },
    { { { NULL, "argv", .help = "Take a single word as a program's name, not as a shell line." }, FLAG_ARGV },
      TAKES_COMMAND },
    { { { NULL, "force", .short_flag = 'f',
          .help = "Kill at once instead of sending TERM first, and delete it even if it is damaged or has unapplied changes." }, FLAG_FORCE },
      TAKES_FORCE },
    { { { NULL, "stat", .help = "List the changed paths, and not their lines." }, FLAG_STAT },
      TAKES_STAT },
    { { { NULL, "expect", "DIGEST", .help = "Refuse any changes but those for which `hutch diff` gave this digest." }, FLAG_EXPECT },
      TAKES_CONSENT },
    { { { NULL, "git", .help = "Also apply what lies under a .git, whose hooks and config run on the host." }, FLAG_GIT },
      TAKES_CONSENT },
    { { { NULL, "json", .help = "Print the result or the error as JSON." }, FLAG_JSON } },
    { { { NULL, "help", .short_flag = 'h', .help = "Print this help." }, FLAG_HELP } },
};
/* clang-format on */

static bool finds_engine(const hutch_option *option)
{
    return option->trusted || strcmp(option->key, "engine") == 0 ||
           strcmp(option->key, "namespace") == 0 || strcmp(option->key, "transport") == 0;
}

void flags_of(const struct verb *verb, struct flags *out)
{
    out->count = 0;
    for (size_t i = 0; i < HUTCH_COUNT(own_flags); i++)
        if ((verb->takes & own_flags[i].needs) == own_flags[i].needs &&
            !(verb->takes & own_flags[i].not_with))
            out->items[out->count++] = own_flags[i].flag;
    const hutch_option *option;
    for (size_t i = 0; (option = hutch_option_at(i)) && out->count < FLAGS_MAX; i++)
        if (verb->takes & TAKES_SANDBOX_OPTIONS || finds_engine(option) ||
            (verb->takes & TAKES_IMAGE && strcmp(option->key, "image") == 0) ||
            (verb->takes & TAKES_PLATFORM && strcmp(option->key, "platform") == 0))
            out->items[out->count++] = (struct flag){ *option };
}

struct hutch__path flag_help(const hutch_option *option)
{
    bool has_default = option->default_json && option->value_name;
    return hutch__path("%s%s%s%s%s", option->help, option->repeatable ? " Repeatable." : "",
                       option->widens_access ? " Widens access." : "",
                       has_default ? " Default in JSON: " : "",
                       has_default ? option->default_json : "");
}
