#include "cli/agent/repository.h"

#include <string.h>

#include "base/path.h"
#include "base/process/subprocess.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

enum { GIT_TIMEOUT_MS = 5000 };

/* A worktree that the agent has made may hold work that no diff shows, and needs this .git. */
static void note_own_work(void *has_own_work, const hutch_change *change)
{
    const char *in_git = strstr(change->path, ".git/");
    bool is_in_git = in_git && (in_git == change->path || in_git[-1] == '/');
    if (!is_in_git || strstr(in_git, "/worktrees/"))
        *(bool *)has_own_work = true;
}

bool follow_host_repository(const struct session *session)
{
    hutch_sandbox *sandbox = session->sandbox;
    hutch_cancel *cancel = session->call->cancel;
    bool has_own_work = false;
    hutch_review_options diff = { .size = sizeof(diff),
                                  .flags = HUTCH_APPLY_GIT | HUTCH_DIFF_NO_BINARY,
                                  .cancel = cancel,
                                  .on_change = note_own_work,
                                  .user_data = &has_own_work };
    if (hutch_review_diff(sandbox, &diff, NULL, NULL) < 0 || has_own_work ||
        hutch_review_check_commits(sandbox, cancel, NULL) < 0)
        return false;
    HUTCH_AUTO_FREE char *git = hutch__text_format("%s/.git", hutch_sandbox_working_dir(sandbox));
    hutch_review_options discard = { .size = sizeof(discard),
                                     .paths = (const char *const[]){ git, NULL },
                                     .cancel = cancel };
    if (!git || hutch_review_discard(sandbox, &discard, NULL) < 0)
        return false;
    notice("you have all of the sandbox's commits, so it now has a copy of your .git in place of "
           "its own; `hutch history` lists that as a discard");
    return true;
}

void warn_of_diverged_repository(const struct session *session)
{
    HUTCH_AUTO_FREE char *id = shell_word(session->id);
    const char *shown = id ? id : "ID";
    notice("warning: the sandbox does not get the host's edits, because %s; to give it them, save "
           "the commits of its HEAD with `hutch apply --branch NAME %s`, and then run `hutch "
           "discard %s .git`, which keeps its files but drops its stashes and other branches",
           HUTCH_PHRASE_GIT_DIVERGED, shown, shown);
}

void note_if_part_of_repository(const struct session *session)
{
    struct hutch__path directory = hutch__path("%s", session->project);
    if (access(".git", F_OK) == 0)
        return;
    for (char *slash; (slash = strrchr(directory.text, '/')) && slash != directory.text;) {
        *slash = '\0';
        if (access(hutch__path("%s/.git", directory.text).text, F_OK) == 0) {
            notice("the agent gets only this directory, without git; for the whole repository, "
                   "run it in '%s'",
                   directory.text);
            return;
        }
    }
}

static void append_git_setting(const char *program, const char *name, struct hutch__buf *config)
{
    HUTCH_AUTO_FREE char *key = hutch__text_format("user.%s", name);
    HUTCH_AUTO_BUF struct hutch__buf value = { 0 };
    struct hutch__subprocess git = {
        .name = "git config",
        .argv = (const char *const[]){ program, "config", "--get", key, NULL },
        .timeout_ms = GIT_TIMEOUT_MS,
        .output = &value,
    };
    if (!key || hutch__subprocess_run(&git, NULL) < 0)
        return;
    hutch__buf_printf(config, "%s\t%s = \"", config->length ? "" : "[user]\n", name);
    for (const char *next = hutch__buf_text(&value); *next && *next != '\n'; next++)
        hutch__buf_printf(config, "%s%c", strchr("\"\\", *next) ? "\\" : "", *next);
    hutch__buf_printf(config, "\"\n");
}

char *read_git_identity(void)
{
    struct hutch__path git;
    if (!hutch__path_find_program("git", &git))
        return NULL;
    HUTCH_AUTO_BUF struct hutch__buf config = { 0 };
    append_git_setting(git.text, "name", &config);
    append_git_setting(git.text, "email", &config);
    return config.length ? hutch__buf_take(&config) : NULL;
}
