#include "review/store/history.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "review/directory.h"

enum { COMMAND_BYTES_MAX = 1000 };

static struct hutch__path step_path(const struct hutch__review *review,
                                    struct hutch__step_name name)
{
    return hutch__path("%s/steps/%012" PRIu64 "-%" PRIu64, review->directory, name.number,
                       name.bytes);
}

int hutch__history_list(const struct hutch__review *review, struct hutch__history *out,
                        hutch_error **err)
{
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(review->lock, "steps");
    HUTCH_AUTO_NAMES(names);
    if ((directory < 0 && errno != ENOENT) || !hutch__names_read(directory, &names))
        return hutch__fail_errno(err, "cannot read '%s/steps'", review->directory);
    for (size_t i = 0; i < names.count; i++) {
        char *rest;
        struct hutch__step_name name = { .number = strtoull(names.items[i], &rest, 10) };
        if (*rest != '-')
            continue;
        name.bytes = strtoull(rest + 1, &rest, 10);
        if (*rest)
            continue;
        if (!HUTCH_MAKE_ROOM(out))
            return hutch__fail_memory(err);
        out->items[out->count++] = name;
    }
    return 0;
}

void hutch__history_clear(struct hutch__history *history)
{
    free(history->items);
    *history = (struct hutch__history){ 0 };
}

int hutch__history_find(const struct hutch__history *history, uint64_t number, size_t *index,
                        hutch_error **err)
{
    for (*index = 0; *index < history->count; ++*index)
        if (history->items[*index].number == number)
            return 0;
    if (!history->count)
        return hutch__fail(err, HUTCH_ENOT_FOUND,
                           "there is no step %" PRIu64 ", because the history is empty", number);
    return hutch__fail(err, HUTCH_ENOT_FOUND,
                       "there is no step %" PRIu64 "; the history has the steps %" PRIu64
                       " to %" PRIu64 ", which `hutch history` lists",
                       number, history->items[0].number, history->items[history->count - 1].number);
}

static char *next_record(const struct hutch__entries *file, size_t *offset)
{
    if (*offset == file->size)
        return NULL;
    char *record = file->records + *offset;
    *offset += strlen(record) + 1;
    return record;
}

int hutch__stored_step_open(const struct hutch__review *review, struct hutch__step_name name,
                            struct hutch__stored_step *out, hutch_error **err)
{
    struct hutch__path path = step_path(review, name);
    int r = hutch__entries_open(&out->file, path.text, err);
    if (r < 0 && r != HUTCH_ESTATE)
        return r;
    out->step.number = name.number;
    out->step.kind = next_record(&out->file, &out->deltas_offset);
    out->step.recorded_at = next_record(&out->file, &out->deltas_offset);
    const char *change_count = next_record(&out->file, &out->deltas_offset);
    out->step.command = next_record(&out->file, &out->deltas_offset);
    if (!out->step.command)
        return hutch__fail(err, HUTCH_ESTATE,
                           "step %" PRIu64 " of the history is damaged; delete '%s' to go on "
                           "without it",
                           name.number, path.text);
    out->step.change_count = strtoull(change_count, NULL, 10);
    const char *kind = out->step.kind;
    if (hutch__text_is_one_of(kind, HUTCH_STEP_APPLY, HUTCH_STEP_REAPPLY, NULL))
        out->effect = HUTCH_EFFECT_APPLIES;
    if (strcmp(kind, HUTCH_STEP_UNAPPLY) == 0)
        out->effect = HUTCH_EFFECT_UNAPPLIES;
    if (hutch__text_is_one_of(kind, HUTCH_STEP_UNAPPLY, HUTCH_STEP_REAPPLY, NULL))
        out->step.kind = HUTCH_STEP_UNDO;
    out->moves_head = strcmp(kind, HUTCH_STEP_HOST_COMMITS) == 0;
    if (out->moves_head)
        out->step.kind = HUTCH_STEP_HOST;
    return 0;
}

static char *read_side(char *text, struct hutch__side *out)
{
    out->mode = (mode_t)strtoul(text, &text, 16);
    out->size = strtoull(text, &text, 16);
    return hutch__record_read_hash(text, &out->hash);
}

int hutch__stored_step_read(const struct hutch__review *review,
                            const struct hutch__stored_step *step, struct hutch__deltas *out,
                            hutch_error **err)
{
    size_t offset = step->deltas_offset;
    while (offset < step->file.size) {
        char *text = next_record(&step->file, &offset);
        struct hutch__delta delta = { .place = (enum hutch__delta_place) * text };
        struct hutch__hex key = { "" };
        if (*text)
            text = hutch__record_read_hash(text + 1, &key);
        const char *path = read_side(read_side(text, &delta.before), &delta.after);
        for (size_t i = 0; i < review->count; i++)
            if (strcmp(review->volumes[i].key.text, key.text) == 0)
                delta.volume = &review->volumes[i];
        if (!delta.volume || !hutch__path_is_plain(path))
            return hutch__fail(err, HUTCH_ESTATE,
                               "step %" PRIu64 " of the history is damaged; delete its file in "
                               "'%s/steps' to go on without it",
                               step->step.number, review->directory);
        HUTCH_TRY(hutch__deltas_add(out, delta, path, err));
    }
    return 0;
}

void hutch__stored_step_clear(struct hutch__stored_step *step)
{
    hutch__entries_clear(&step->file);
}

static void write_side(struct hutch__buf *out, const struct hutch__side *side)
{
    hutch__buf_printf(out, "%x %" PRIx64 " %s ", (unsigned)side->mode, side->size,
                      hutch__record_hash_text(side));
}

/* Returns how much of the store this delta may come to be the only user of. A version in the base
 * is counted when it leaves the base. */
static uint64_t bytes_held_by(const struct hutch__delta *delta)
{
    struct hutch__entry base = { 0 };
    if (delta->place != HUTCH_DELTA_BASE)
        hutch__entries_find(&delta->volume->base, delta->path, &base);
    if (!hutch__side_is_hashed(&delta->before) ||
        hutch__sides_have_same_content(&delta->before, &base.side))
        return 0;
    return delta->before.size;
}

int hutch__history_add(const struct hutch__review *review, const char *kind, const char *command,
                       const struct hutch__deltas *deltas, struct hutch__step_name *added,
                       hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf records = { 0 };
    struct hutch__step_name name = { .number = 1 };
    size_t change_count = 0;
    for (size_t i = 0; i < deltas->count; i++) {
        const struct hutch__delta *delta = &deltas->items[i];
        if (delta->is_unrecorded || hutch__sides_equal(&delta->before, &delta->after))
            continue;
        hutch__buf_printf(&records, "%c %s ", (char)delta->place, delta->volume->key.text);
        write_side(&records, &delta->before);
        write_side(&records, &delta->after);
        hutch__buf_append(&records, delta->path, strlen(delta->path) + 1);
        name.bytes += bytes_held_by(delta);
        if (delta->place != HUTCH_DELTA_BASE &&
            (hutch__side_has_content(&delta->before) || hutch__side_has_content(&delta->after)))
            change_count++;
    }
    if (added)
        added->number = 0;
    if (!records.length && !records.failed)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__buf_printf(&text, "%s%c%s%c%zu%c%.*s%c", kind, '\0', hutch__timestamp_now().text, '\0',
                      change_count, '\0', COMMAND_BYTES_MAX, command, '\0');
    hutch__buf_append(&text, hutch__buf_text(&records), records.length);
    if (records.failed || text.failed)
        return hutch__fail_memory(err);

    HUTCH_AUTO_HISTORY(history);
    HUTCH_TRY(hutch__history_list(review, &history, err));
    if (history.count)
        name.number = history.items[history.count - 1].number + 1;
    else if (mkdirat(review->lock, "steps", 0700) < 0 && errno != EEXIST)
        return hutch__fail_errno(err, "cannot make '%s/steps'", review->directory);
    HUTCH_TRY(hutch__file_replace(step_path(review, name).text, text.data, text.length, 0600, err));
    if (added)
        *added = name;
    return 0;
}

int hutch__history_commit(struct hutch__review *review, const char *kind, const char *command,
                          const struct hutch__deltas *deltas, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__history_add(review, kind, command, deltas, NULL, &problem);
    if (r == 0)
        return hutch__deltas_commit(review, deltas, err);
    hutch__error_set(review->warning, r, 0, "this cannot be undone: %s",
                     hutch_error_message(problem));
    return 0;
}

void hutch__history_remove(const struct hutch__review *review, struct hutch__step_name name)
{
    if (name.number)
        unlink(step_path(review, name).text);
}
