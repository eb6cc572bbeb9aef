/* The entry point of `hutch`. It finds the verb, runs it, and chooses the exit code. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/output.h"

static hutch_cancel *interrupt_cancel;
static volatile sig_atomic_t interrupting_signal;

static void on_interrupt(int number)
{
    interrupting_signal = number;
    hutch_cancel_trigger(
        interrupt_cancel); /* NOLINT(bugprone-signal-handler): documented as safe */
}

/* The first signal cancels the verb, so that hutch can clean up. A second Ctrl-C or TERM ends hutch
 * at once. A second HUP does not, since closing a terminal can send two. A signal that is ignored,
 * as under nohup, stays ignored. */
static void install_signal_handlers(void)
{
    static const int fatal_signals[] = { SIGINT, SIGTERM, SIGHUP };
    for (size_t i = 0; i < HUTCH_COUNT(fatal_signals); i++) {
        struct sigaction action;
        int flags = fatal_signals[i] == SIGHUP ? 0 : (int)SA_RESETHAND;
        if (sigaction(fatal_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(fatal_signals[i],
                      &(struct sigaction){ .sa_handler = on_interrupt, .sa_flags = flags }, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    /* An ignored SIGCHLD is inherited from the parent, and would make waitpid() fail. */
    signal(SIGCHLD, SIG_DFL);
}

/* Opens /dev/null in place of a closed stdin, stdout or stderr. Otherwise a link could get that
 * descriptor number, and would receive what hutch prints. /dev/null is opened read-only, so a write
 * still fails. */
static void fill_closed_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

/* Returns the verb that is probably meant by an unknown `name`, or NULL. */
static const char *suggest_verb(const char *name)
{
    static const struct {
        const char *synonym; /* what other container tools call it, or an agent's name */
        const char *verb;
    } synonyms[] = { { "rm", "destroy" },        { "ls", "list" },
                     { "create", "start" },      { "claude", "agent claude" },
                     { "codex", "agent codex" }, { "gemini", "agent gemini" } };
    for (size_t i = 0; i < HUTCH_COUNT(synonyms); i++) {
        if (strcmp(name, synonyms[i].synonym) == 0)
            return synonyms[i].verb;
    }
    struct hutch__nearest nearest = { .word = name };
    for (const struct verb *verb = verbs; verb->name; verb++)
        hutch__nearest_offer(&nearest, verb->name);
    return nearest.distance <= 2 ? nearest.best : NULL;
}

static int find_verb(const char *name, const struct verb **out, hutch_error **err)
{
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (strcmp(verb->name, name) == 0) {
            *out = verb;
            return 0;
        }
    }
    if (*name == '-')
        return hutch__fail(err, HUTCH_EINVALID,
                           "the verb comes before its flags; see `hutch --help`");
    const char *suggestion = suggest_verb(name);
    if (suggestion)
        return hutch__fail(err, HUTCH_EINVALID, "there is no verb '%.100s'; did you mean '%s'?",
                           name, suggestion);
    return hutch__fail(err, HUTCH_EINVALID, "there is no verb '%.100s'; see `hutch --help`", name);
}

static int run_command_line(const char *const *words, hutch_error **err)
{
    if (!words[0])
        return hutch__fail(err, HUTCH_EINVALID, "a verb is missing; see `hutch --help`");
    if (hutch__text_is_one_of(words[0], "--version", "version", NULL)) {
        printf("hutch %s\n", hutch_version());
        return 0;
    }
    bool asks_for_help =
        hutch__text_is_one_of(words[0], "--help", "--help-all", "-h", "help", NULL);
    if (asks_for_help && !words[1]) {
        help_overview();
        return 0;
    }
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_TRY(hutch_config_new(&config, err));
    HUTCH_TRY(hutch_cancel_new(&interrupt_cancel, err));
    size_t count = 0;
    while (words[count])
        count++;
    HUTCH_AUTO_FREE const char **operands = calloc(count, sizeof(*operands));
    if (!operands)
        return hutch__fail_memory(err);
    struct invocation call = {
        .config = config, .cancel = interrupt_cancel, .operands = operands, .help = asks_for_help
    };
    call.help_all = strcmp(words[0], "--help-all") == 0;
    HUTCH_TRY(find_verb(asks_for_help ? words[1] : words[0], &call.verb, err));
    HUTCH_TRY(arguments_parse(&call, words + 1, err));
    if (call.help) {
        help_verb(&call);
        return 0;
    }
    install_signal_handlers();
    return call.verb->run(&call, err);
}

/* Looks for --json without using the parser, because a parse error has to be printed as JSON
 * too. */
static bool wants_json(const char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--json") == 0)
            return true;
    return false;
}

static void report_error(const hutch_error *error, bool as_json)
{
    const char *message = hutch_error_message(error);
    notice("%s", message);
    if (!as_json)
        return;
    const char *code = hutch_code_name(hutch_error_code(error));
    const char *reason = hutch_reason_name(hutch_error_reason(error));
    json_t *fields = json_pack("{ss}", "code", code);
    hutch__json_set_text(&fields, "reason", reason);
    hutch__json_set_text(&fields, "message", message);
    print_json(json_pack("{so}", "error", fields), NULL);
}

/* Returns `code`, unless something that the verb printed could not be written. */
static int flush_stdout(int code, hutch_error **err)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return code;
    if (errno == EPIPE)
        return 128 + SIGPIPE;
    return hutch__fail_errno(err, "cannot write to stdout");
}

int main(int argc, char **argv)
{
    /* A program can be started with an empty argv, which lacks even its name. */
    const char *const *words = (const char *const *)(argc > 0 ? argv + 1 : argv);
    fill_closed_descriptors();
    hutch__path_extend_variable();
    HUTCH_AUTO(hutch_error) error = NULL;
    int code = run_command_line(words, &error);
    progress_end();
    if (code >= 0)
        code = flush_stdout(code, &error);
    /* A person who has pressed Ctrl-C needs no message about it. */
    if (code < 0 && (code != HUTCH_ECANCELLED || wants_json(words)))
        report_error(error, wants_json(words));
    /* hutch raises the signal again, this time with its default action. A shell aborts its script
     * after Ctrl-C only if the child was killed by the signal, and not if it merely exited. */
    if (interrupting_signal) {
        fflush(stdout);
        signal(interrupting_signal, SIG_DFL);
        raise(interrupting_signal);
    }
    return code < 0 ? EXIT_HUTCH_FAILED : code;
}
