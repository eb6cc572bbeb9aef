/* The verbs for the steps that have changed review volumes: history and undo. */
#include <inttypes.h>
#include <string.h>

#include "cli/change_report.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

static void add_json_object(void *list, const hutch_step *step)
{
    hutch__json_append(list, step_json(step));
}

static void add_table_row(void *rows, const hutch_step *step)
{
    hutch__json_append(rows, json_pack("[ossoo]", json_sprintf("%" PRIu64, step->number),
                                       step->recorded_at, step->kind,
                                       json_sprintf("%" PRIu64, step->change_count),
                                       text_json(step->command)));
}

int verb_history(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    if (call->json) {
        json_auto_t *steps = json_array();
        HUTCH_TRY(hutch_review_history(sandbox, add_json_object, &steps, call->cancel, err));
        return print_json(json_pack("{ss sO}", "id", hutch_sandbox_id(sandbox), "steps", steps),
                          err);
    }
    json_auto_t *rows = json_pack("[[sssss]]", "STEP", "TIME", "KIND", "FILES", "COMMAND");
    HUTCH_TRY(hutch_review_history(sandbox, add_table_row, &rows, call->cancel, err));
    return print_table(HUTCH_TAKE(rows), err);
}

/* Keeps the description of the newest undo, which names the step that it took back. */
static void note_undo(void *description, const hutch_step *step)
{
    if (strcmp(step->kind, "undo") != 0)
        return;
    hutch__buf_clear(description);
    hutch__buf_printf(description, "this is step %" PRIu64 " (%s); ", step->number, step->command);
}

int verb_undo(const struct invocation *call, hutch_error **err)
{
    if (call->has_step && call->undoes_apply)
        return hutch__fail(err, HUTCH_EINVALID,
                           "--to changes the sandbox's files and --apply the host's; give only "
                           "one of them");
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    AUTO_CHANGE_REPORT report = change_report_make(call);
    HUTCH_AUTO_FREE char *id = id_as_operand(call->operands[0]);
    if (!id)
        return hutch__fail_memory(err);
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = { .size = sizeof(options),
                                     .cancel = call->cancel,
                                     .on_change = change_report_add,
                                     .user_data = &report,
                                     .step = call->step };
    if (call->has_step)
        options.flags |= HUTCH_REVIEW_STEP;
    if (call->undoes_apply)
        options.flags |= HUTCH_UNDO_APPLY;
    HUTCH_TRY(hutch_review_undo(sandbox, &options, err));
    if (call->json)
        return print_json(
            json_pack("{ss sO}", "id", hutch_sandbox_id(sandbox), "changes", report.changes), err);
    HUTCH_TRY(change_report_print(&report, err));
    if (!report.change_count) {
        notice("no reviewed file had to change");
        return 0;
    }
    HUTCH_AUTO_BUF struct hutch__buf description = { 0 };
    hutch_review_history(sandbox, note_undo, &description, call->cancel, NULL);
    notice("%s`hutch undo %s` takes this back, as long as it is the newest step",
           hutch__buf_text(&description), id);
    return 0;
}
