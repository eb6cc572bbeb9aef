#include "cli/agent/ending.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/agent/question.h"
#include "cli/agent/refusals.h"
#include "cli/agent/repository.h"
#include "cli/change_report.h"
#include "cli/output.h"
#include "cli/patch.h"
#include "cli/verbs/verbs.h"

enum { ROWS_MAX = 30 };

/* What the sandbox has and the host lacks. */
struct work {
    const struct session *session;
    char *id; /* as a word for a shell */
    size_t change_count;
    /* This says where the commits are that the host lacks. It is NULL if there are none. */
    hutch_error *commits_notice;
    /* The digest of the changes as they were listed. An apply takes only those. */
    char digest[HUTCH_DIGEST_SIZE];
    json_t *refusals;
};

static void work_clear(struct work *work)
{
    free(work->id);
    hutch_error_free(work->commits_notice);
    json_decref(work->refusals);
}

/* An agent writes to .git with nearly every git command, so only its commits are worth a mention.
 */
static void report_left_out(void *report, const char *path, const char *reason)
{
    if (strcmp(reason, "ignored") == 0)
        change_report_add_left_out(report, path, reason);
}

/* The call has no cancel token, since the user is to be told of the changes even after a signal. */
static int read_work(struct work *work, struct change_report *report, hutch_error **err)
{
    hutch_sandbox *sandbox = work->session->sandbox;
    HUTCH_TRY(refusals_read(sandbox, work->session->started_at.text, &work->refusals, err));
    if (!work->session->has_review)
        return 0;
    hutch_review_options options = { .size = sizeof(options),
                                     .flags = HUTCH_DIFF_NO_BINARY,
                                     .on_change = change_report_add,
                                     .on_left_out = report_left_out,
                                     .user_data = report };
    HUTCH_TRY(hutch_review_diff(sandbox, &options, work->digest, err));
    work->change_count = report->change_count;
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch_review_check_commits(sandbox, NULL, &problem);
    if (r == HUTCH_EUNAPPLIED)
        work->commits_notice = HUTCH_TAKE(problem);
    else if (r < 0)
        notice("warning: %s", hutch_error_message(problem));
    return 0;
}

static int print_work(const struct work *work, struct change_report *report, hutch_error **err)
{
    size_t count = work->change_count;
    if (count)
        notice("%zu change%s in sandbox %s, not yet in your project:", count, count == 1 ? "" : "s",
               work->id);
    else if (work->session->has_review)
        notice("sandbox %s has no changes to your project's files", work->id);
    while (json_array_size(report->changes) > ROWS_MAX)
        json_array_remove(report->changes, json_array_size(report->changes) - 1);
    HUTCH_TRY(print_table(HUTCH_TAKE(report->changes), err));
    if (count > ROWS_MAX)
        printf("and %zu more\n", count - ROWS_MAX);
    fflush(stdout);
    const struct left_out *ignored = change_report_left_out(report, "ignored");
    if (ignored->count)
        notice("not compared or applied, because git ignores them: %s%s",
               hutch__buf_text(&ignored->names),
               ignored->count > LEFT_OUT_NAMES_MAX ? " and others" : "");
    if (work->commits_notice)
        notice("%s", hutch_error_message(work->commits_notice));
    return 0;
}

static void print_patch(void *has_failed, const hutch_change *change)
{
    if (!patch_print(change->patch))
        *(bool *)has_failed = true;
}

static int show_diff(struct work *work, hutch_error **err)
{
    bool has_failed = false;
    hutch_review_options options = { .size = sizeof(options),
                                     .flags = HUTCH_DIFF_NO_BINARY,
                                     .cancel = work->session->call->cancel,
                                     .on_change = print_patch,
                                     .user_data = &has_failed };
    HUTCH_TRY(hutch_review_diff(work->session->sandbox, &options, work->digest, err));
    return has_failed ? hutch__fail_memory(err) : 0;
}

/* The name has the time in it, since a branch of an earlier run can only be moved forward. */
static int make_branch(const struct work *work, hutch_error **err)
{
    const struct session *session = work->session;
    char when[sizeof("20000101-120000")];
    struct tm now;
    strftime(when, sizeof(when), "%Y%m%d-%H%M%S", localtime_r(&(time_t){ time(NULL) }, &now));
    HUTCH_AUTO_FREE char *name = hutch__text_format("hutch/%s-%s", session->agent.name, when);
    if (!name)
        return hutch__fail_memory(err);
    const char *const paths[] = { hutch_sandbox_working_dir(session->sandbox), NULL };
    hutch_review_options options = { .size = sizeof(options),
                                     .paths = paths,
                                     .cancel = session->call->cancel };
    int r = hutch_review_branch(session->sandbox, name, &options, NULL, err);
    if (r == HUTCH_ESTATE)
        notice("only the commits of the sandbox's HEAD become a branch; to get others, check them "
               "out in `hutch shell %s`, and then use `hutch apply --branch`",
               work->id);
    HUTCH_TRY(r);
    notice("the agent's commits are on the branch %s", name);
    return 0;
}

static void print_how_to_continue(const struct work *work)
{
    notice("kept in sandbox %s; run the agent again to continue, or use:", work->id);
    if (work->change_count)
        fprintf(stderr, "  hutch diff %s\n  hutch apply %s\n", work->id, work->id);
    if (work->commits_notice)
        fprintf(stderr, "  hutch apply --branch NAME %s\n", work->id);
    fprintf(stderr, "  hutch discard %s\n", work->id);
}

static int take_branch(const struct work *work, hutch_error **err)
{
    HUTCH_TRY(make_branch(work, err));
    notice("your files are as they were; once you have merged that branch, `hutch diff %s` shows "
           "what the agent had not committed",
           work->id);
    return 0;
}

static int apply(const struct work *work, hutch_error **err)
{
    hutch_review_options options = { .size = sizeof(options),
                                     .expected_digest = work->digest,
                                     .cancel = work->session->call->cancel };
    HUTCH_TRY(hutch_review_apply(work->session->sandbox, &options, err));
    notice("applied; to revert your files, run `hutch undo --apply %s`", work->id);
    if (!work->commits_notice)
        return 0;
    /* The user will now commit the same changes. Unless the agent's commits are saved first, the
     * sandbox has to keep its own history, and cannot get the user's. */
    HUTCH_AUTO(hutch_error) problem = NULL;
    if (make_branch(work, &problem) < 0)
        notice("the commits stay in the sandbox: %s", hutch_error_message(problem));
    else
        follow_host_repository(work->session);
    return 0;
}

static int discard(const struct work *work, hutch_error **err)
{
    hutch_review_options options = { .size = sizeof(options),
                                     .cancel = work->session->call->cancel };
    HUTCH_TRY(hutch_review_discard(work->session->sandbox, &options, err));
    notice("discarded; to get the changed files back, run `hutch undo %s`", work->id);
    return 0;
}

static const char *question_for(const struct work *work)
{
    if (!work->change_count)
        return "What now? [b]ranch of the commits, [k]eep for later, or type discard: ";
    if (work->commits_notice)
        return "What now? [d]iff, [a]pply, [b]ranch of the commits only, [k]eep for later, or "
               "type discard: ";
    return "What now? [d]iff, [a]pply, [k]eep for later, or type discard: ";
}

/* Acts on one answer, and sets *is_settled if there is nothing more to ask. "discard" has to be
 * written out, so that no slip of a finger chooses it. */
static int act_on(struct work *work, const char *answer, bool *is_settled, hutch_error **err)
{
    if (work->change_count && hutch__text_is_one_of(answer, "d", "diff", NULL))
        return show_diff(work, err);
    if (work->change_count && hutch__text_is_one_of(answer, "a", "apply", NULL))
        HUTCH_TRY(apply(work, err));
    else if (work->commits_notice && hutch__text_is_one_of(answer, "b", "branch", NULL))
        HUTCH_TRY(take_branch(work, err));
    else if (strcmp(answer, "discard") == 0)
        HUTCH_TRY(discard(work, err));
    else if (hutch__text_is_one_of(answer, "k", "keep", NULL))
        print_how_to_continue(work);
    else
        return hutch__fail(err, HUTCH_EINVALID, "type a letter in brackets, or the word discard");
    *is_settled = true;
    return 0;
}

static void ask_until_settled(struct work *work)
{
    const hutch_cancel *cancel = work->session->call->cancel;
    bool is_settled = false;
    struct answer answer;
    while (!is_settled && !hutch_cancel_triggered(cancel) &&
           ask(question_for(work), cancel, &answer)) {
        HUTCH_AUTO(hutch_error) problem = NULL;
        int r = act_on(work, answer.text, &is_settled, &problem);
        fflush(stdout);
        if (r < 0 && r != HUTCH_ECANCELLED)
            notice("%s", hutch_error_message(problem));
    }
    if (!is_settled)
        print_how_to_continue(work);
}

int ending_show(const struct session *session, hutch_error **err)
{
    bool asks = session_is_interactive(session);
    /* A script reads the agent's own output from stdout, so the list of changes must not go there.
     */
    if (!asks && (fflush(stdout) != 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0))
        return hutch__fail_errno(err, "cannot write to stderr");
    HUTCH_CLEANUP(work_clear) struct work work = { .session = session };
    work.id = id_as_operand(session->id);
    if (!work.id)
        return hutch__fail_memory(err);
    AUTO_CHANGE_REPORT report = change_report_make(session->call);
    int r = read_work(&work, &report, err);
    if (r < 0)
        return hutch__wrap(err, r, "sandbox %s keeps the agent's work, which cannot be listed",
                           work.id);
    if (asks)
        putchar('\n');
    fflush(stdout);
    /* An agent's own advice on resuming would start it on the host, with its prompts off. */
    if (asks && session->agent.resume_hint)
        notice("to resume the conversation, add `-- %s` to the same hutch command",
               session->agent.resume_hint);
    refusals_print(work.refusals);
    HUTCH_TRY(print_work(&work, &report, err));
    if (!work.change_count && !work.commits_notice)
        return 0;
    if (asks)
        ask_until_settled(&work);
    else
        print_how_to_continue(&work);
    return 0;
}

int ending_print_json(const struct session *session, const hutch_result *result, hutch_error **err)
{
    HUTCH_CLEANUP(work_clear) struct work work = { .session = session };
    AUTO_CHANGE_REPORT report = change_report_make(session->call);
    HUTCH_TRY(read_work(&work, &report, err));
    char *text;
    HUTCH_TRY(hutch_result_to_json(result, &text, err));
    json_t *fields = parse_and_free_json(text);
    /* clang-format off */
    hutch__json_merge(&fields, json_pack("{ss sO sO sb sO}",
                                         "sandboxId", session->id,
                                         "changes", report.changes,
                                         "leftOut", report.left_out_objects,
                                         "hasCommits", work.commits_notice != NULL,
                                         "refusedHosts", work.refusals));
    /* clang-format on */
    hutch__json_set_text(&fields, "digest", session->has_review ? work.digest : NULL);
    return print_json(fields, err);
}
