#include "cli/agent/repository.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/process/subprocess.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

enum { GIT_TIMEOUT_MS = 5000 };

/* hutch_review_check_commits() looks at these refs, and at no others, such as those of notes. */
static bool is_checked_ref(const char *name)
{
    return hutch__path_within(name, "heads") || hutch__path_within(name, "tags") ||
           hutch__path_within(name, "remotes") || strcmp(name, "stash") == 0;
}

/* A worktree that the agent has made may hold work that no diff shows, and needs this .git. */
static void note_own_work(void *has_own_work, const hutch_change *change)
{
    const char *in_git = strstr(change->path, ".git/");
    bool is_in_git = in_git && (in_git == change->path || in_git[-1] == '/');
    bool is_other_ref = is_in_git && hutch__text_starts_with(in_git, ".git/refs/") &&
                        !is_checked_ref(in_git + strlen(".git/refs/"));
    if (!is_in_git || is_other_ref || strstr(in_git, "/worktrees/"))
        *(bool *)has_own_work = true;
}

static void note_any_change(void *has_change, const hutch_change *change)
{
    (void)change;
    *(bool *)has_change = true;
}

/* Returns whether a discard of `git` would drop no work, and could be undone. */
static bool is_safe_to_discard(const struct session *session, const char *const *git)
{
    hutch_cancel *cancel = session->call->cancel;
    bool has_own_work = false;
    hutch_review_options diff = { .size = sizeof(diff),
                                  .flags = HUTCH_APPLY_GIT | HUTCH_DIFF_NO_BINARY,
                                  .cancel = cancel,
                                  .on_change = note_own_work,
                                  .user_data = &has_own_work };
    if (hutch_review_diff(session->sandbox, &diff, NULL, NULL) < 0 || has_own_work ||
        hutch_review_check_commits(session->sandbox, cancel, NULL) < 0)
        return false;
    /* The sandbox of a linked worktree or a submodule has a private repository. That is in no diff,
     * so the checks above have not seen it, and it is in no step of the history. */
    bool is_reviewed = false;
    diff.paths = git;
    diff.on_change = note_any_change;
    diff.user_data = &is_reviewed;
    return hutch_review_diff(session->sandbox, &diff, NULL, NULL) == 0 && is_reviewed;
}

static void note_step(void *newest, const hutch_step *step)
{
    *(uint64_t *)newest = step->number;
}

bool follow_host_repository(const struct session *session)
{
    hutch_sandbox *sandbox = session->sandbox;
    hutch_cancel *cancel = session->call->cancel;
    HUTCH_AUTO_FREE char *id = id_as_operand(session->id);
    HUTCH_AUTO_FREE char *git = hutch__text_format("%s/.git", hutch_sandbox_working_dir(sandbox));
    hutch_review_options discard = { .size = sizeof(discard),
                                     .paths = (const char *const[]){ git, NULL },
                                     .cancel = cancel };
    uint64_t step_before = 0;
    if (!id || !git || !is_safe_to_discard(session, discard.paths) ||
        hutch_review_history(sandbox, note_step, &step_before, cancel, NULL) < 0 ||
        hutch_review_discard(sandbox, &discard, NULL) < 0)
        return false;
    notice("you have the sandbox's files and commits, so it now has a copy of your .git in place "
           "of its own; `hutch undo --to %" PRIu64 " %s` brings that back",
           step_before, id);
    return true;
}

void warn_of_diverged_repository(const struct session *session)
{
    HUTCH_AUTO_FREE char *id = id_as_operand(session->id);
    const char *shown = id ? id : "ID";
    notice(
        "warning: the sandbox does not get the host's edits, because %s; `hutch discard %s .git` "
        "gives it your edits and keeps its files, but drops its own commits, stashes and "
        "worktrees, also in submodules",
        HUTCH_PHRASE_GIT_DIVERGED, shown);
    HUTCH_AUTO(hutch_error) commits = NULL;
    if (hutch_review_check_commits(session->sandbox, session->call->cancel, &commits) < 0)
        notice(
            "%s; before that discard, save those of its HEAD with `hutch apply --branch NAME %s`",
            hutch_error_message(commits), shown);
}

void note_if_part_of_repository(const struct session *session)
{
    size_t top_length = hutch__path_find_work_tree_top(session->project);
    if (top_length < strlen(session->project))
        notice("the agent gets only this directory, without git; for the whole repository, run it "
               "in '%.*s'",
               top_length ? (int)top_length : 1, session->project);
}

/* `entry` is as `git config --null` prints it: "user.NAME", a line feed, and the value. */
static void append_git_setting(const char *entry, struct hutch__buf *config)
{
    const char *name = entry + strlen("user.");
    const char *line_feed = strchr(entry, '\n');
    if (!line_feed)
        return;
    hutch__buf_printf(config, "%s\t%.*s = \"", config->length ? "" : "[user]\n",
                      (int)(line_feed - name), name);
    for (const char *next = line_feed + 1; *next && *next != '\n'; next++)
        hutch__buf_printf(config, "%s%c", strchr("\"\\", *next) ? "\\" : "", *next);
    hutch__buf_printf(config, "\"\n");
}

char *read_git_identity(void)
{
    struct hutch__path program;
    if (!hutch__path_find_program("git", &program))
        return NULL;
    HUTCH_AUTO_BUF struct hutch__buf entries = { 0 };
    struct hutch__subprocess git = {
        .name = "git config",
        .argv = (const char *const[]){ program.text, "config", "--null", "--get-regexp",
                                       "^user\\.(name|email)$", NULL },
        .timeout_ms = GIT_TIMEOUT_MS,
        .output = &entries,
    };
    if (hutch__subprocess_run(&git, NULL) < 0)
        return NULL;
    /* A setting may come several times. The last one counts, inside as outside. */
    HUTCH_AUTO_BUF struct hutch__buf config = { 0 };
    const char *text = hutch__buf_text(&entries);
    for (size_t offset = 0; offset < entries.length; offset += strlen(text + offset) + 1)
        append_git_setting(text + offset, &config);
    return config.length ? hutch__buf_take(&config) : NULL;
}
