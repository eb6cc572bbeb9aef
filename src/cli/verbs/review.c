/* The verbs for the changes in review volumes: diff, apply and discard. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

struct report {
    /* The changes as JSON objects or as table rows. It stays empty when patches are printed
     * instead, and becomes NULL if memory runs out. */
    json_t *list;
    size_t count; /* the number of changes; not counted with --json */
};

static void report_clear(struct report *report)
{
    json_decref(report->list);
}

static void add_json_object(void *user_data, const hutch_change *change)
{
    struct report *report = user_data;
    hutch__json_append(&report->list, change_json(change));
}

/* Makes the last column of a change's table row. Every part starts with ", ", and the first of
 * those separators is removed at the end. */
static json_t *describe_change(const hutch_change *change)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch_file_type type = change->new_type ? change->new_type : change->old_type;
    if (change->added_lines || change->removed_lines)
        hutch__buf_printf(&text, ", +%" PRIu64 " -%" PRIu64, change->added_lines,
                          change->removed_lines);
    if (change->is_binary)
        hutch__buf_printf(&text, ", %s, %" PRIu64 " to %" PRIu64 " bytes",
                          change->is_too_large ? "too large to show" : "binary",
                          change->old_size_bytes, change->new_size_bytes);
    if (change->old_type && change->old_type != type)
        hutch__buf_printf(&text, ", %s to %s", file_type_name(change->old_type),
                          file_type_name(type));
    else if (type != HUTCH_TYPE_FILE)
        hutch__buf_printf(&text, ", %s", file_type_name(type));
    /* The mode of something new is shown only if it is not the usual one. */
    uint32_t usual_mode = type == HUTCH_TYPE_FILE ? 0644 : 0755;
    if (change->old_type == change->new_type && change->old_mode != change->new_mode)
        hutch__buf_printf(&text, ", mode %03o to %03o", change->old_mode, change->new_mode);
    else if (change->old_type != type && type != HUTCH_TYPE_LINK && change->new_mode != usual_mode)
        hutch__buf_printf(&text, ", mode %03o", change->new_mode);
    if (change->conflicts)
        hutch__buf_printf(&text, ", CONFLICT");
    if (text.failed)
        return NULL;
    return json_string(text.length ? text.data + strlen(", ") : "");
}

static void add_table_row(void *user_data, const hutch_change *change)
{
    struct report *report = user_data;
    HUTCH_AUTO_BUF struct hutch__buf name = { 0 };
    if (change->old_path)
        hutch__buf_printf(&name, "%s -> ", change->old_path);
    hutch__buf_printf(&name, "%s", change->path);
    json_t *row = NULL;
    if (!name.failed)
        row = json_pack("[soo]", change->status, hutch__json_text(name.data, name.length),
                        describe_change(change));
    hutch__json_append(&report->list, row);
    report->count++;
}

/* The sandbox wrote the patch's lines, so on a terminal every control character is escaped, except
 * for tabs and line feeds. */
static void print_patch(void *user_data, const hutch_change *change)
{
    struct report *report = user_data;
    report->count++;
    if (!isatty(STDOUT_FILENO)) {
        fputs(change->patch, stdout);
        return;
    }
    for (const char *next = change->patch; *next && report->list;) {
        size_t length = strcspn(next, "\t\n");
        HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
        hutch__text_append_utf8(&valid, next, length);
        HUTCH_AUTO_FREE char *shown =
            valid.failed ? NULL : hutch__text_printable(hutch__buf_text(&valid));
        if (!shown) {
            json_decref(HUTCH_TAKE(report->list));
            return;
        }
        fputs(shown, stdout);
        next += length;
        if (*next)
            putchar(*next++);
    }
}

static hutch_review_options review_options_of(const struct invocation *call, struct report *report)
{
    return (hutch_review_options){ .size = sizeof(hutch_review_options),
                                   .flags = call->allows_git ? HUTCH_APPLY_GIT : 0,
                                   .paths = call->operand_count > 1 ? call->operands + 1 : NULL,
                                   .expected_digest = call->expected_digest,
                                   .cancel = call->cancel,
                                   .on_change = call->json ? add_json_object : add_table_row,
                                   .user_data = report,
                                   .directory = "." };
}

int verb_diff(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_CLEANUP(report_clear) struct report report = { .list = json_array() };
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = review_options_of(call, &report);
    if (!call->json && !call->stat)
        options.on_change = print_patch;
    char digest[HUTCH_DIGEST_SIZE];
    HUTCH_TRY(hutch_review_diff(sandbox, &options, digest, err));
    if (call->json)
        return print_json(json_pack("{ss ss sO}", "id", hutch_sandbox_id(sandbox), "digest", digest,
                                    "changes", report.list),
                          err);
    HUTCH_TRY(print_table(HUTCH_TAKE(report.list), err));
    fflush(stdout);
    notice("%zu change%s, digest %s", report.count, report.count == 1 ? "" : "s", digest);
    return 0;
}

static int run_and_list_changes(const struct invocation *call,
                                int (*apply_or_discard)(hutch_sandbox *,
                                                        const hutch_review_options *,
                                                        hutch_error **),
                                hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_CLEANUP(report_clear) struct report report = { .list = json_array() };
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_review_options options = review_options_of(call, &report);
    HUTCH_TRY(apply_or_discard(sandbox, &options, err));
    if (call->json)
        return print_json(
            json_pack("{ss sO}", "id", hutch_sandbox_id(sandbox), "changes", report.list), err);
    if (!report.count)
        notice("there was nothing to %s", call->verb->name);
    return print_table(HUTCH_TAKE(report.list), err);
}

int verb_apply(const struct invocation *call, hutch_error **err)
{
    return run_and_list_changes(call, hutch_review_apply, err);
}

int verb_discard(const struct invocation *call, hutch_error **err)
{
    return run_and_list_changes(call, hutch_review_discard, err);
}
