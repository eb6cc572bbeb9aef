#include "cli/change_report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/output.h"

enum { NAME_BYTES_MAX = 100 };

static const struct {
    const char *reason;
    const char *remedy;
} left_out_reasons[LEFT_OUT_REASONS] = {
    { "ignored", "ignored; add --ignored to include" },
    { "git", "add --git to include" },
    { "excluded", "matched by --exclude" },
    { "mount", "mounted, so not among the sandbox's own files" },
};

struct change_report change_report_make(const struct invocation *call)
{
    return (struct change_report){ .call = call,
                                   .changes = json_array(),
                                   .conflicting_paths = json_array(),
                                   .left_out_objects = json_array() };
}

void change_report_clear(struct change_report *report)
{
    json_decref(report->changes);
    json_decref(report->conflicting_paths);
    json_decref(report->left_out_objects);
    for (size_t i = 0; i < LEFT_OUT_REASONS; i++)
        hutch__buf_clear(&report->left_out[i].names);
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
    if (change->merges)
        hutch__buf_printf(&text, ", merges");
    if (change->conflicts)
        hutch__buf_printf(&text, ", CONFLICT");
    if (change->host_path)
        hutch__buf_printf(&text, ", on the host as %s", change->host_path);
    if (text.failed)
        return NULL;
    size_t skipped = text.length ? strlen(", ") : 0;
    return hutch__json_text(hutch__buf_text(&text) + skipped, text.length - skipped);
}

static json_t *table_row(const hutch_change *change)
{
    HUTCH_AUTO_BUF struct hutch__buf name = { 0 };
    if (change->old_path)
        hutch__buf_printf(&name, "%s -> ", change->old_path);
    hutch__buf_printf(&name, "%s", change->path);
    if (name.failed)
        return NULL;
    return json_pack("[soo]", change->status, hutch__json_text(name.data, name.length),
                     describe_change(change));
}

void change_report_add(void *user_data, const hutch_change *change)
{
    struct change_report *report = user_data;
    report->change_count++;
    if (report->call->json) {
        hutch__json_append(&report->changes, change_json(change));
        return;
    }
    hutch__json_append(&report->changes, table_row(change));
    if (change->conflicts)
        hutch__json_append(&report->conflicting_paths, text_json(change->path));
}

static void add_name(struct left_out *left_out, const char *path)
{
    if (++left_out->count > LEFT_OUT_NAMES_MAX)
        return;
    if (left_out->count > 1)
        hutch__buf_printf(&left_out->names, ", ");
    size_t length = strnlen(path, NAME_BYTES_MAX);
    bool is_cut = path[length];
    if (is_cut)
        length -= hutch__text_incomplete_length(path, length);
    hutch__text_append_utf8(&left_out->names, path, length);
    if (is_cut)
        hutch__buf_printf(&left_out->names, "...");
}

void change_report_add_left_out(void *user_data, const char *path, const char *reason)
{
    struct change_report *report = user_data;
    if (report->call->json) {
        hutch__json_append(&report->left_out_objects, left_out_json(path, reason));
        return;
    }
    for (size_t i = 0; i < LEFT_OUT_REASONS; i++) {
        if (strcmp(reason, left_out_reasons[i].reason) == 0)
            add_name(&report->left_out[i], path);
    }
}

const struct left_out *change_report_left_out(const struct change_report *report,
                                              const char *reason)
{
    size_t index = 0;
    while (index + 1 < LEFT_OUT_REASONS && strcmp(reason, left_out_reasons[index].reason) != 0)
        index++;
    return &report->left_out[index];
}

static int print_left_out(const struct change_report *report, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    for (size_t i = 0; i < LEFT_OUT_REASONS; i++) {
        const struct left_out *left_out = &report->left_out[i];
        if (left_out->names.failed)
            return hutch__fail_memory(err);
        if (!left_out->count)
            continue;
        hutch__buf_printf(&line, "%s%s", line.length ? "; " : "",
                          hutch__buf_text(&left_out->names));
        if (left_out->count > LEFT_OUT_NAMES_MAX)
            hutch__buf_printf(&line, " and %zu more", left_out->count - LEFT_OUT_NAMES_MAX);
        hutch__buf_printf(&line, " (%s)", left_out_reasons[i].remedy);
    }
    if (line.failed)
        return hutch__fail_memory(err);
    if (line.length)
        notice("left out: %s", line.data);
    return 0;
}

int change_report_print(struct change_report *report, hutch_error **err)
{
    HUTCH_TRY(print_table(HUTCH_TAKE(report->changes), err));
    /* Where stdout and stderr go to one file, the notices are to follow the changes. */
    fflush(stdout);
    if (!report->conflicting_paths)
        return hutch__fail_memory(err);
    return print_left_out(report, err);
}
