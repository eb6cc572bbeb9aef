#include "review/record.h"

#include <string.h>

#include "review/store/history.h"
#include "review/store/trim.h"
#include "review/transaction/journal.h"

/* The view has a record for each touched file, until there are so many that rewriting the base with
 * their stamps is cheaper than looking them up in every scan. */
enum { TOUCHED_IN_VIEW_MAX = 100 };

/* This file lists the paths that the last scan ignored, in the format of a base. When one of them
 * stops being ignored, what the sandbox did to it earlier is no part of the next step. */
#define IGNORED_NAME "ignored"

static bool was_ignored(const struct hutch__entries *ignored, const char *path)
{
    struct hutch__path ancestor = hutch__path("%s", path);
    for (;;) {
        struct hutch__entry entry;
        if (hutch__entries_find(ignored, ancestor.text, &entry))
            return true;
        char *slash = strrchr(ancestor.text, '/');
        if (!slash)
            return false;
        *slash = '\0';
    }
}

static void unrecord_formerly_ignored(const struct hutch__volume *volume,
                                      struct hutch__deltas *deltas, size_t first)
{
    HUTCH_CLEANUP(hutch__entries_clear) struct hutch__entries ignored;
    hutch__entries_open(&ignored, hutch__volume_state_file(volume, IGNORED_NAME).text, NULL);
    for (size_t i = first; ignored.size && i < deltas->count; i++) {
        struct hutch__delta *delta = &deltas->items[i];
        if (!hutch__sides_equal(&delta->before, &delta->after) &&
            was_ignored(&ignored, delta->path))
            delta->is_unrecorded = true;
    }
}

static int save_ignored(const struct hutch__volume *volume,
                        const struct hutch__omissions *omissions, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    for (size_t i = 0; i < omissions->count; i++)
        if (omissions->items[i].reason == HUTCH_OMITTED_IGNORED)
            hutch__entry_append_record(&text,
                                       &(struct hutch__entry){ .path = omissions->items[i].path });
    struct hutch__path path = hutch__volume_state_file(volume, IGNORED_NAME);
    HUTCH_CLEANUP(hutch__entries_clear) struct hutch__entries old;
    hutch__entries_open(&old, path.text, NULL);
    return hutch__entries_replace(path.text, &old, &text, err);
}

static int add_view_delta(struct hutch__deltas *deltas, const struct hutch__change *change,
                          hutch_error **err)
{
    struct hutch__delta delta = { .place = HUTCH_DELTA_VIEW,
                                  .volume = change->volume,
                                  .before = hutch__volume_viewed(change->volume, change->path),
                                  .after = change->new,
                                  .stamps[HUTCH_IN_CLONE] = change->stamp };
    /* A large file that had only just been written got no stamp. Getting one now is no change. */
    struct hutch__side unstamped = change->new;
    hutch__side_mark_unread(&unstamped, 0);
    delta.is_unrecorded = hutch__sides_equal(&delta.before, &unstamped);
    return hutch__deltas_add(deltas, delta, change->path, err);
}

static int add_view_deltas(struct hutch__volume *volume, const struct hutch__findings *findings,
                           struct hutch__deltas *deltas, hutch_error **err)
{
    for (size_t i = 0; i < findings->changes.count; i++)
        HUTCH_TRY(add_view_delta(deltas, &findings->changes.items[i], err));
    for (size_t i = 0; i < findings->touched.count; i++)
        HUTCH_TRY(add_view_delta(deltas, &findings->touched.items[i], err));
    /* Any other path of the view is as in the base again, unless the scan left it out. */
    for (size_t offset = 0; offset < volume->view.size;) {
        struct hutch__entry viewed;
        offset = hutch__entries_read(&volume->view, offset, &viewed);
        if (hutch__changes_find(&findings->changes, viewed.path) ||
            hutch__changes_find(&findings->touched, viewed.path) ||
            hutch__findings_omit(findings, viewed.path))
            continue;
        struct hutch__entry base;
        hutch__entries_find(&volume->base, viewed.path, &base);
        struct hutch__delta delta = {
            .place = HUTCH_DELTA_VIEW, .volume = volume, .before = viewed.side, .after = base.side
        };
        HUTCH_TRY(hutch__deltas_add(deltas, delta, viewed.path, err));
    }
    return 0;
}

/* A step has nothing of .git, except that it was deleted. So an undo takes back that deletion, and
 * not the command before it. */
static int note_deleted_repository(struct hutch__volume *volume, struct hutch__deltas *deltas,
                                   hutch_error **err)
{
    struct hutch__found found;
    HUTCH_AUTO_CURSOR(cursor, volume->clone);
    if (!hutch__find(volume, &cursor, ".git", &found) || !S_ISDIR(found.base.side.mode))
        return 0;
    struct hutch__delta delta = { .place = HUTCH_DELTA_VIEW,
                                  .volume = volume,
                                  .before = hutch__volume_viewed(volume, ".git") };
    if (found.status.st_mode) {
        delta.after = found.base.side;
        delta.is_unrecorded = true;
    }
    if (hutch__sides_equal(&delta.before, &delta.after))
        return 0;
    return hutch__deltas_add(deltas, delta, ".git", err);
}

/* If the sandbox has edited the very version that the host has now, it has built on the host's
 * edit, however that reached it. That version becomes the base, so the two do not conflict. */
static int follow_host(struct hutch__volume *volume, struct hutch__deltas *deltas, size_t first,
                       hutch_error **err)
{
    /* What an unfinished apply has written may still be rolled back. */
    if (hutch__journal_exists(volume->project))
        return 0;
    HUTCH_AUTO_CURSOR(cursor, volume->project);
    for (size_t i = first, end = deltas->count; i < end; i++) {
        const struct hutch__delta *delta = &deltas->items[i];
        struct hutch__found found;
        struct hutch__side on_host;
        if (!hutch__side_is_hashed(&delta->before) ||
            hutch__sides_equal(&delta->before, &delta->after) ||
            !hutch__find(volume, &cursor, delta->path, &found) ||
            hutch__sides_equal(&delta->before, &found.base.side) ||
            (uint64_t)found.status.st_size != delta->before.size ||
            !hutch__identify(volume, HUTCH_IN_PROJECT, &found, HUTCH_READ_HASH, &on_host) ||
            !hutch__sides_equal(&on_host, &delta->before))
            continue;
        struct hutch__entry entry = { .path = delta->path, .side = on_host };
        HUTCH_TRY(hutch__deltas_add_base(deltas, volume, &entry, err));
    }
    return 0;
}

static int move_stamps_to_base(struct hutch__volume *volume, const struct hutch__changes *touched,
                               struct hutch__deltas *deltas, hutch_error **err)
{
    size_t count = 0;
    for (size_t i = 0; i < touched->count; i++)
        count += touched->items[i].stamp != 0;
    for (size_t i = 0; count > TOUCHED_IN_VIEW_MAX && i < touched->count; i++) {
        struct hutch__entry entry;
        hutch__entries_find(&volume->base, touched->items[i].path, &entry);
        entry.stamps[HUTCH_IN_CLONE] = touched->items[i].stamp;
        HUTCH_TRY(hutch__deltas_add_base(deltas, volume, &entry, err));
    }
    return 0;
}

static int scan_volume(struct hutch__volume *volume, struct hutch__findings *findings,
                       struct hutch__deltas *deltas, hutch_error **err)
{
    struct hutch__scan scan = { .volume = volume,
                                .tree = HUTCH_IN_CLONE,
                                .reading = HUTCH_READ_STORE_SMALL };
    HUTCH_TRY(hutch__scan(&scan, findings, err));
    HUTCH_TRY(move_stamps_to_base(volume, &findings->touched, deltas, err));
    size_t first = deltas->count;
    HUTCH_TRY(add_view_deltas(volume, findings, deltas, err));
    unrecord_formerly_ignored(volume, deltas, first);
    HUTCH_TRY(note_deleted_repository(volume, deltas, err));
    size_t first_of_base = deltas->count;
    HUTCH_TRY(follow_host(volume, deltas, first, err));
    /* The findings are against a base that is about to change. */
    findings->is_outdated = deltas->count > first_of_base;
    return 0;
}

static int record(struct hutch__review *review, const char *kind, const char *command,
                  struct hutch__findings *findings, hutch_error **err)
{
    hutch__history_trim(review);
    HUTCH_AUTO_DELTAS(deltas);
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(scan_volume(&review->volumes[i], &findings[i], &deltas, err));
    /* The view stays as it is if the step cannot be written, so that a later step has it all. */
    HUTCH_TRY(hutch__history_add(review, kind, command, &deltas, NULL, err));
    HUTCH_TRY(hutch__deltas_commit(review, &deltas, err));
    for (size_t i = 0; i < review->count; i++)
        HUTCH_TRY(save_ignored(&review->volumes[i], &findings[i].omissions, err));
    return 0;
}

int hutch__record_step(struct hutch__review *review, const char *kind, const char *command,
                       struct hutch__findings *findings, hutch_error **err)
{
    if (findings)
        return record(review, kind, command, findings, err);
    HUTCH_AUTO_FREE struct hutch__findings *unwanted = calloc(review->count + 1, sizeof(*unwanted));
    if (!unwanted)
        return hutch__fail_memory(err);
    int r = record(review, kind, command, unwanted, err);
    for (size_t i = 0; i < review->count; i++)
        hutch__findings_clear(&unwanted[i]);
    return r;
}

int hutch__record_background(struct hutch__review *review, struct hutch__findings *findings,
                             bool *is_recorded, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = hutch__record_step(review, HUTCH_STEP_BACKGROUND, HUTCH_BACKGROUND_DESCRIPTION,
                               findings, &problem);
    *is_recorded = r == 0;
    if (r == HUTCH_ECANCELLED || r == HUTCH_ENOMEM)
        return hutch__error_copy(err, problem);
    if (r < 0)
        hutch__error_set(review->warning, r, 0, "the latest changes are not in the history: %s",
                         hutch_error_message(problem));
    return 0;
}
