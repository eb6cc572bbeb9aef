/* The verbs for the changes in review volumes: diff, apply and discard. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/change_report.h"
#include "cli/output.h"
#include "cli/patch.h"
#include "cli/verbs/verbs.h"

static const char *const *paths_of(const struct invocation *call)
{
    return call->operand_count > 1 ? call->operands + 1 : NULL;
}

static hutch_review_options review_options_of(const struct invocation *call,
                                              struct change_report *report)
{
    hutch_review_options options = {
        .size = sizeof(options),
        .paths = paths_of(call),
        .expected_digest = call->expected_digest,
        .cancel = call->cancel,
        .on_change = change_report_add,
        .user_data = report,
        .directory = ".",
        .exclude = call->exclude_pattern_count ? call->exclude_patterns : NULL,
        .step = call->step,
        .on_left_out = change_report_add_left_out,
    };
    if (call->includes_git)
        options.flags |= HUTCH_APPLY_GIT;
    if (call->includes_ignored)
        options.flags |= HUTCH_REVIEW_IGNORED;
    if (call->has_step)
        options.flags |= HUTCH_REVIEW_STEP;
    return options;
}

static void print_patch(void *user_data, const hutch_change *change)
{
    struct change_report *report = user_data;
    report->change_count++;
    if (report->changes && !patch_print(change->patch))
        json_decref(HUTCH_TAKE(report->changes));
}

int verb_diff(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    AUTO_CHANGE_REPORT report = change_report_make(call);
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = review_options_of(call, &report);
    if (!call->json && !call->stat)
        options.on_change = print_patch;
    if (call->json || call->stat || isatty(STDOUT_FILENO))
        options.flags |= HUTCH_DIFF_NO_BINARY;
    char digest[HUTCH_DIGEST_SIZE];
    HUTCH_TRY(hutch_review_diff(sandbox, &options, digest, err));
    if (call->json)
        return print_json(json_pack("{ss ss sO sO}", "id", hutch_sandbox_id(sandbox), "digest",
                                    digest, "changes", report.changes, "leftOut",
                                    report.left_out_objects),
                          err);
    HUTCH_TRY(change_report_print(&report, err));
    size_t count = report.change_count;
    notice("%zu change%s, digest %s", count, count == 1 ? "" : "s", digest);
    return 0;
}

/* Prints what an apply or a discard has done. */
static int print_outcome(const hutch_sandbox *sandbox, struct change_report *report,
                         hutch_error **err)
{
    if (report->call->json)
        return print_json(json_pack("{ss sO sO}", "id", hutch_sandbox_id(sandbox), "changes",
                                    report->changes, "leftOut", report->left_out_objects),
                          err);
    HUTCH_TRY(change_report_print(report, err));
    if (!report->change_count)
        notice("there was nothing to %s", report->call->verb->name);
    return 0;
}

/* Returns the first flag on the command line that only an apply of files takes, or NULL. */
static const char *flag_for_files(const struct invocation *call)
{
    if (call->includes_ignored)
        return "--ignored";
    if (call->includes_git)
        return "--git";
    if (call->exclude_pattern_count)
        return "--exclude";
    if (call->expected_digest)
        return "--expect";
    return call->on_conflict ? "--on-conflict" : NULL;
}

static void keep_branch(void *user_data, const hutch_branch *branch)
{
    json_t **out = user_data;
    *out = branch_json(branch);
}

static int print_branch(const struct invocation *call, const json_t *branch, hutch_error **err)
{
    uint64_t count = hutch__field_number(branch, "commitCount");
    HUTCH_AUTO_FREE char *line = hutch__text_format(
        "branch %s is at %.12s, with %" PRIu64 " commit%s that your HEAD lacks", call->branch,
        hutch__json_string(branch, "commit"), count, count == 1 ? "" : "s");
    HUTCH_AUTO_FREE char *name = shell_word(call->branch);
    HUTCH_AUTO_FREE char *id = id_as_operand(call->operands[0]);
    if (!line || !name || !id)
        return hutch__fail_memory(err);
    print_line(line);
    fflush(stdout);
    if (count)
        notice("to merge it, run `git merge %s` in the project", name);
    if (hutch__json_flag(branch, "hasUncommittedWork"))
        notice("the sandbox also has uncommitted work, which the branch lacks; once the branch is "
               "merged, `hutch diff %s` shows it",
               id);
    return 0;
}

static int apply_as_branch(const struct invocation *call, hutch_error **err)
{
    if (flag_for_files(call))
        return hutch__fail(err, HUTCH_EINVALID,
                           "--branch takes whole commits and changes no file, so it does not go "
                           "with %s; leave one of them out",
                           flag_for_files(call));
    if (call->operand_count > 2)
        return hutch__fail(err, HUTCH_EINVALID,
                           "--branch takes whole commits; give at most one path, which chooses "
                           "a review volume or a submodule");
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    json_auto_t *branch = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = { .size = sizeof(options),
                                     .paths = paths_of(call),
                                     .cancel = call->cancel,
                                     .user_data = &branch,
                                     .directory = "." };
    HUTCH_TRY(hutch_review_branch(sandbox, call->branch, &options, keep_branch, err));
    if (!branch)
        return hutch__fail_memory(err);
    if (call->json)
        return print_json(json_pack("{ss sO}", "id", hutch_sandbox_id(sandbox), "branch", branch),
                          err);
    return print_branch(call, branch, err);
}

/* An apply of files leaves the commits behind, and --git, which its notice names, is not the safe
 * way to get them. */
static void mention_commits(const struct invocation *call, hutch_sandbox *sandbox)
{
    HUTCH_AUTO(hutch_error) commits = NULL;
    HUTCH_AUTO_FREE char *id = id_as_operand(call->operands[0]);
    if (id && hutch_review_check_commits(sandbox, call->cancel, &commits) == HUTCH_EUNAPPLIED)
        notice("%s; `hutch apply --branch NAME %s` brings back those of its HEAD",
               hutch_error_message(commits), id);
}

int verb_apply(const struct invocation *call, hutch_error **err)
{
    if (call->branch)
        return apply_as_branch(call, err);
    unsigned conflict_flag = call->on_conflict ? conflict_choice_flag(call->on_conflict) : 0;
    if (call->on_conflict && !conflict_flag)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "--on-conflict takes host, sandbox or markers, not '%.100s'",
                                   call->on_conflict);
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    AUTO_CHANGE_REPORT report = change_report_make(call);
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = review_options_of(call, &report);
    options.flags |= conflict_flag;
    HUTCH_TRY(hutch_review_apply(sandbox, &options, err));
    HUTCH_TRY(print_outcome(sandbox, &report, err));
    if (!call->json && change_report_left_out(&report, "git")->count)
        mention_commits(call, sandbox);
    const char *outcome = "has conflict markers";
    if (conflict_flag == HUTCH_CONFLICT_HOST)
        outcome = "keeps the host's side of its conflict";
    else if (conflict_flag == HUTCH_CONFLICT_SANDBOX)
        outcome = "takes the sandbox's side of its conflict";
    for (size_t i = 0; i < json_array_size(report.conflicting_paths); i++)
        notice("%s %s", json_string_value(json_array_get(report.conflicting_paths, i)), outcome);
    return 0;
}

int verb_discard(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    AUTO_CHANGE_REPORT report = change_report_make(call);
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = review_options_of(call, &report);
    HUTCH_TRY(hutch_review_discard(sandbox, &options, err));
    return print_outcome(sandbox, &report, err);
}
