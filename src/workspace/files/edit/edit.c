#include "workspace/files/edit/edit.h"

#include <string.h>

#include "base/cancel.h"
#include "ops/file.h"
#include "workspace/files/edit/revision.h"
#include "workspace/files/path_hint.h"

enum {
    EDITS_MAX = 100,
    ATTEMPTS_MAX = 50,
    CONTEXT_LINES = 2,
};

const struct hutch__shape hutch__edit_shape = {
    .fields = HUTCH_FIELDS(HUTCH_REQUIRED("old_string", STRING, NULL),
                           HUTCH_REQUIRED("new_string", STRING, NULL),
                           HUTCH_OPTIONAL("replace_all", BOOLEAN, NULL)),
};

struct edits {
    struct hutch__edit items[EDITS_MAX];
    size_t count;
};

/* `object` is an item of `edits`, or the arguments themselves. */
static int parse_edit(const json_t *object, const json_t *arguments, struct hutch__edit *out,
                      hutch_error **err)
{
    const json_t *replace_all = json_object_get(object, "replace_all");
    *out = (struct hutch__edit){
        .old_string = json_object_get(object, "old_string"),
        .new_string = json_object_get(object, "new_string"),
        .replace_all =
            replace_all ? json_is_true(replace_all) : hutch__json_flag(arguments, "replace_all"),
    };
    if (!out->old_string || !out->new_string)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_MISSING_PARAMETER,
                                   "'%s' is missing; give old_string and new_string, or edits",
                                   out->old_string ? "new_string" : "old_string");
    if (!json_string_length(out->old_string))
        return hutch__fail(err, HUTCH_EINVALID,
                           "old_string is empty; to make a file, use write_file");
    if (json_equal(out->old_string, out->new_string))
        return hutch__fail(err, HUTCH_EINVALID,
                           "new_string is the same as old_string, so nothing would change");
    return 0;
}

static int parse_item(json_t *item, const json_t *arguments, struct hutch__edit *out,
                      hutch_error **err)
{
    if (!json_is_object(item))
        return hutch__fail_parameter(err, "it must be an object with old_string and new_string");
    HUTCH_TRY(hutch__fields_check(hutch__edit_shape.fields, item, err));
    return parse_edit(item, arguments, out, err);
}

static int name_failed_edit(const struct edits *edits, size_t index, int code, hutch_error **err)
{
    if (edits->count == 1)
        return code;
    return hutch__wrap(err, code, "edit %zu of %zu failed, so none was made", index + 1,
                       edits->count);
}

/* Some models fill in every parameter, so the form that is empty counts as not given. */
static int parse_edits(const json_t *arguments, struct edits *out, hutch_error **err)
{
    const json_t *list = json_object_get(arguments, "edits");
    out->count = json_array_size(list);
    if (!out->count) {
        out->count = 1;
        return parse_edit(arguments, arguments, out->items, err);
    }
    if (json_string_length(json_object_get(arguments, "old_string")) ||
        json_string_length(json_object_get(arguments, "new_string")))
        return hutch__fail_parameter(err, "give either old_string and new_string, or edits; move "
                                          "this pair into edits");
    if (out->count > EDITS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "there are over %d edits; split them into calls",
                           EDITS_MAX);
    for (size_t i = 0; i < out->count; i++) {
        int r = parse_item(json_array_get(list, i), arguments, &out->items[i], err);
        if (r < 0)
            return name_failed_edit(out, i, r, err);
    }
    return 0;
}

static int apply_edits(struct hutch__tool_call *call, struct hutch__revision *revision,
                       const struct edits *edits, hutch_error **err)
{
    for (size_t i = 0; i < edits->count; i++) {
        HUTCH_TRY(hutch__cancel_check(call->options.cancel, err));
        size_t length_before = call->text.length;
        int r = hutch__revision_apply(call, revision, &edits->items[i], err);
        if (r >= 0)
            continue;
        if (i > 0 && call->text.length > length_before)
            hutch__tool_print(call, "[These lines are as the earlier edits would leave them]");
        return name_failed_edit(edits, i, r, err);
    }
    return 0;
}

static void report(struct hutch__tool_call *call, const struct hutch__revision *revision)
{
    size_t count = revision->replacement_count;
    hutch__tool_print(call, "Replaced %zu occurrence%s.", count, count == 1 ? "" : "s");
    if (!revision->document.text.length)
        hutch__tool_print(call, "[The file is now empty]");
    bool shows_all = hutch__excerpt_print(call, &revision->document.text, revision->changes,
                                          revision->change_count, CONTEXT_LINES);
    if (!shows_all || revision->has_more_changes)
        hutch__tool_print(call, "[Later changes are not shown]");
    call->fields = json_pack("{sI}", "replacements", (json_int_t)count);
}

static int save(const struct hutch__tool_call *call, const struct hutch__buf *original,
                const struct hutch__buf *edited, hutch_error **err)
{
    const char *path = hutch__json_string(call->arguments, "path");
    bool is_in_step = hutch_review_begin_step(call->sandbox);
    int r = hutch__file_edit(call->sandbox, path, original, edited, call->options.cancel, err);
    /* After a conflict nothing has been written, and the edit is tried again. */
    if (is_in_step && r == HUTCH_ECONFLICT)
        hutch_review_end_step(call->sandbox, NULL);
    else if (is_in_step)
        hutch__tool_end_step(call, "edit_file", path);
    return r;
}

static int edit_once(struct hutch__tool_call *call, const struct edits *edits, hutch_error **err)
{
    const char *path = hutch__json_string(call->arguments, "path");
    HUTCH_AUTO_BUF struct hutch__buf original = { 0 };
    int r = hutch__content_read(call, 0, HUTCH_EDITED_BYTES_MAX + 1, &original, err);
    if (r < 0)
        return hutch__path_add_hint(call, path, r, err);
    if (original.length > HUTCH_EDITED_BYTES_MAX)
        return hutch__fail_too_large_to_edit(err);
    HUTCH_CLEANUP(hutch__revision_clear) struct hutch__revision revision = { 0 };
    HUTCH_TRY(hutch__content_inspect(&original, true, &revision.kind, err));
    HUTCH_TRY(hutch__content_require_text(call, &revision.kind, err));
    if (!hutch__document_parse(&revision.document, original.data, original.length,
                               revision.kind.cr_ends_lines))
        return hutch__fail_memory(err);
    if (revision.document.ends.length)
        revision.first_end = revision.document.ends.data[0];
    HUTCH_TRY(apply_edits(call, &revision, edits, err));

    HUTCH_AUTO_BUF struct hutch__buf edited = { 0 };
    hutch__document_save(&revision.document, &edited);
    if (edited.failed)
        return hutch__fail_memory(err);
    if (edited.length > HUTCH_EDITED_BYTES_MAX)
        return hutch__fail_too_large_to_edit(err);
    HUTCH_TRY(save(call, &original, &edited, err));
    report(call, &revision);
    return 0;
}

/* If the file changes between the read and the write, the edits are repeated on the new content. */
static int edit_with_retries(struct hutch__tool_call *call, const struct edits *edits,
                             hutch_error **err)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        int r = edit_once(call, edits, err);
        if (r != HUTCH_ECONFLICT)
            return r;
        hutch__error_clear(err);
    }
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "another process keeps changing the file, so it was not edited; try again "
                       "when that process has finished");
}

int hutch__tool_edit_file(struct hutch__tool_call *call, hutch_error **err)
{
    struct edits edits;
    HUTCH_TRY(parse_edits(call->arguments, &edits, err));
    pthread_mutex_lock(&call->workspace->edit_mutex);
    int r = edit_with_retries(call, &edits, err);
    pthread_mutex_unlock(&call->workspace->edit_mutex);
    hutch__path_print_if_ambiguous(call, hutch__json_string(call->arguments, "path"));
    return r;
}
