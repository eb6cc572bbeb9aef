#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/terminal.h"

static hutch_cancel *interruption;
static volatile sig_atomic_t interrupting_signal;

static void interrupt(int number)
{
    interrupting_signal = number;
    hutch_cancel_trigger(interruption); /* NOLINT(bugprone-signal-handler): documented as safe */
}

/* The first signal cancels, so that hutch can clean up; a second of its kind ends it at once. */
static void take_signals(void)
{
    static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
    for (size_t i = 0; i < HUTCH_COUNT(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(endings[i],
                      &(struct sigaction){ .sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND },
                      NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* Or a link could get the number of a closed stdout. Writes to these fail, as they should. */
static void fill_closed_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

static int find_verb(const char *name, const struct verb **out, hutch_error **err)
{
    struct hutch__nearest nearest = { .word = name };
    for (*out = verbs; (*out)->name; ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return 0;
        hutch__nearest_offer(&nearest, (*out)->name);
    }
    static const char *const habits[][2] = { { "rm", "destroy" },
                                             { "ls", "list" },
                                             { "create", "start" } };
    for (size_t i = 0; i < HUTCH_COUNT(habits); i++)
        if (strcmp(name, habits[i][0]) == 0)
            nearest = (struct hutch__nearest){ .best = habits[i][1] };
    if (*name == '-')
        return hutch__fail(err, HUTCH_EINVALID,
                           "the verb comes before its flags; see `hutch --help`");
    if (nearest.distance > 2)
        return hutch__fail(err, HUTCH_EINVALID, "there is no verb '%.100s'; see `hutch --help`",
                           name);
    return hutch__fail(err, HUTCH_EINVALID, "there is no verb '%.100s'; did you mean '%s'?", name,
                       nearest.best);
}

static bool is_one_of(const char *word, const char *one, const char *other)
{
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static int dispatch(const char *const *words, hutch_error **err)
{
    if (!words[0])
        return hutch__fail(err, HUTCH_EINVALID, "a verb is missing; see `hutch --help`");
    if (is_one_of(words[0], "--version", "version")) {
        printf("hutch %s\n", hutch_version());
        return 0;
    }
    bool asks_help = is_one_of(words[0], "--help", "-h") || strcmp(words[0], "help") == 0;
    if (asks_help && !words[1]) {
        help_overview();
        return 0;
    }
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    HUTCH_TRY(hutch_cancel_new(&interruption, err));
    size_t count = 0;
    while (words[count])
        count++;
    HUTCH_AUTO_FREE const char **operands = calloc(count, sizeof(*operands));
    if (!operands)
        return hutch__fail_memory(err);
    struct invocation call = {
        .config = config, .cancel = interruption, .operands = operands, .help = asks_help
    };
    HUTCH_TRY(find_verb(words[asks_help], &call.verb, err));
    HUTCH_TRY(arguments_parse(&call, words + 1, err));
    if (call.help) {
        help_verb(call.verb);
        return 0;
    }
    take_signals();
    return call.verb->run(&call, err);
}

/* Looked for apart from the parser, whose own errors have to be JSON too. */
static bool wants_json(const char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--json") == 0)
            return true;
    return false;
}

static void report(const hutch_error *error, bool as_json)
{
    const char *message = hutch_error_message(error);
    notice("%s", message);
    if (as_json)
        print_json(json_pack("{s{ssso}}", "error", "code", hutch_code_name(hutch_error_code(error)),
                             "message", hutch__json_text(message, strlen(message))),
                   NULL);
}

int main(int argc, char **argv)
{
    const char *const *words = (const char *const *)argv + (argc > 0);
    fill_closed_descriptors();
    HUTCH_AUTO(hutch_error) error = NULL;
    int code = dispatch(words, &error);
    progress_end();
    if (code >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        code = errno == EPIPE ? 128 + SIGPIPE : hutch__fail_errno(&error, "cannot write to stdout");
    if (code < 0 && (code != HUTCH_ECANCELLED || wants_json(words)))
        report(error, wants_json(words));
    /* Dying of the signal tells a shell to stop its script too. */
    if (interrupting_signal) {
        fflush(stdout);
        raise(interrupting_signal);
    }
    return code < 0 ? EXIT_HUTCH_FAILED : code;
}
