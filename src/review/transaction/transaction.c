#include "review/transaction/transaction.h"

#include <string.h>

#include "base/cancel.h"
#include "review/transaction/stage.h"
#include "review/transaction/step.h"
#include "review/transaction/system.h"

/* One journal for each volume that has changes. */
struct journals {
    struct hutch__journal *items;
    size_t count;
};

static void journals_clear(struct journals *journals)
{
    while (journals->count)
        hutch__journal_clear(&journals->items[--journals->count]);
    free(journals->items);
}

/* After hutch__site_of() has failed: the host has moved or replaced a directory on the way. */
static bool has_parent_gone(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

/* A project can span several file systems. False sets errno. */
static bool sync_project(const struct hutch__journal *journal)
{
    struct stat top;
    if (fstat(journal->root, &top) < 0 || !hutch__sync_file_system(journal->root))
        return false;
    HUTCH_AUTO_CURSOR(cursor, journal->root);
    dev_t last_synced = top.st_dev;
    for (size_t i = 0; i < journal->count; i++) {
        const char *name;
        int parent = hutch__cursor_parent(&cursor, journal->steps[i].path, &name);
        struct stat status;
        if (parent < 0 || fstat(parent, &status) < 0 || status.st_dev == top.st_dev ||
            status.st_dev == last_synced)
            continue;
        if (!hutch__sync_file_system(parent))
            return false;
        last_synced = status.st_dev;
    }
    return true;
}

/* The mark must not reach the disk before what it vouches for. False sets errno. */
static bool sync_and_mark(struct hutch__journal *journal, enum hutch__phase phase)
{
    return sync_project(journal) && hutch__journal_set_phase(journal, phase);
}

static int switch_all(const struct hutch__journal *journal, const hutch_cancel *cancel,
                      hutch_error **err)
{
    HUTCH_AUTO_CURSOR(cursor, journal->root);
    for (size_t i = 0; i < journal->count; i++) {
        HUTCH_TRY(hutch__cancel_check(cancel, err));
        struct hutch__site site = hutch__site_of(journal, i, &cursor);
        site.cancel = cancel;
        if (site.parent < 0 && has_parent_gone())
            errno = ESTALE;
        if (site.parent < 0 || !hutch__step_do(&site))
            return hutch__fail_step(site.step->path, err);
    }
    return 0;
}

/* The versions from before the apply that a rollback could not put back. */
struct kept {
    size_t count;
    struct hutch__path first;
    const char *moved; /* a path whose directory has gone, and taken the side files with it */
};

static bool keep_displaced(const struct hutch__journal *journal, const struct hutch__site *site,
                           struct kept *kept)
{
    /* The step's number keeps long names apart. */
    struct hutch__path name =
        hutch__path("%.200s.before-apply-%.4s%zu", site->name, journal->token.text,
                    (size_t)(site->step - journal->steps));
    HUTCH_AUTO_WRITE_ACCESS(writable, site->parent);
    if (!hutch__rename_to_free_name(site->parent, site->displaced, name.text))
        return false;
    if (kept->count++ == 0)
        kept->first = hutch__path("%.*s%s", (int)(site->name - site->step->path), site->step->path,
                                  name.text);
    return true;
}

static int fail_rollback(const struct hutch__journal *journal, const char *path, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESYSTEM,
                       "an apply to '%s' is unfinished, and '%.300s' cannot be put back (%s); "
                       "nothing is lost, so put that right and try again",
                       journal->project, path, strerror(errno));
}

static int roll_back(struct hutch__journal *journal, struct kept *kept, hutch_error **err)
{
    HUTCH_AUTO_CURSOR(cursor, journal->root);
    for (size_t i = journal->count; i--;) {
        struct hutch__site site = hutch__site_of(journal, i, &cursor);
        if (site.parent < 0 && has_parent_gone()) {
            kept->moved = site.step->path;
            continue;
        }
        if (site.parent < 0 || !hutch__step_undo(&site) ||
            (site.displaced && !keep_displaced(journal, &site, kept)))
            return fail_rollback(journal, site.step->path, err);
    }
    return sync_and_mark(journal, HUTCH_PHASE_CLEAN_UP) ? 0 : fail_rollback(journal, ".", err);
}

/* The journal goes even if a side file stays, or that file would block every later apply. */
static void clean_up(struct hutch__journal *journal, hutch_error **warning)
{
    HUTCH_AUTO_CURSOR(cursor, journal->root);
    for (size_t i = 0; i < journal->count; i++) {
        struct hutch__site site = hutch__site_of(journal, i, &cursor);
        if (site.parent >= 0 && !hutch__step_remove_side_files(&site))
            hutch__error_set(warning, HUTCH_ESYSTEM, errno,
                             "cannot delete '%s/%.*s%s', which is no longer needed",
                             journal->project, (int)(site.name - site.step->path), site.step->path,
                             site.staged);
    }
    hutch__journal_remove(journal);
}

/* Does what the journal's mark says. It cannot be cancelled, since it is what follows a cancel. */
static int conclude(struct hutch__journal *journal, hutch_error **warning, hutch_error **err)
{
    if (journal->fd < 0)
        return 0;
    struct kept kept = { 0 };
    if (journal->phase == HUTCH_PHASE_ROLL_BACK)
        HUTCH_TRY(roll_back(journal, &kept, err));
    clean_up(journal, warning);
    if (kept.moved)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "an unfinished apply to '%s' was rolled back, except where a directory "
                           "has been moved or deleted since, as that of '%.300s'; look for the "
                           "earlier versions in files named " HUTCH_JOURNAL_NAME "-* or "
                           "*.before-apply-*, and then try again",
                           journal->project, kept.moved);
    if (kept.count)
        return hutch__fail(
            err, HUTCH_ECONFLICT,
            "an unfinished apply to '%s' was rolled back, except for %zu path%s that "
            "had been edited since; those edits stay, and the earlier versions lie "
            "beside them, as in '%.300s'; look at them, and then try again",
            journal->project, kept.count, kept.count == 1 ? "" : "s", kept.first.text);
    return 0;
}

/* A rollback that fails is the more urgent news, so its error replaces that of `outcome`. */
static int conclude_all(const struct journals *journals, int outcome, hutch_error **warning,
                        hutch_error **err)
{
    for (size_t i = journals->count; i--;) {
        int r = conclude(&journals->items[i], warning, err);
        if (r < 0)
            outcome = r;
    }
    return outcome;
}

static struct hutch__journal *add_journal(struct journals *journals,
                                          const struct hutch__volume *volume)
{
    struct hutch__journal *items = realloc(journals->items, (journals->count + 1) * sizeof(*items));
    if (!items)
        return NULL;
    journals->items = items;
    items[journals->count] = (struct hutch__journal){ volume->host, volume->source, -1 };
    return &items[journals->count++];
}

static bool is_committed_elsewhere(const struct journals *journals,
                                   const struct hutch__journal *journal)
{
    for (size_t i = 0; i < journals->count; i++) {
        const struct hutch__journal *other = &journals->items[i];
        if (other->fd >= 0 && other->phase == HUTCH_PHASE_COMMITTED &&
            strcmp(other->token.text, journal->token.text) == 0)
            return true;
    }
    return false;
}

int hutch__transaction_recover(const struct hutch__volume *volumes, size_t count, hutch_error **err)
{
    HUTCH_CLEANUP(journals_clear) struct journals journals = { 0 };
    for (size_t i = 0; i < count; i++) {
        struct hutch__journal *journal = add_journal(&journals, &volumes[i]);
        HUTCH_TRY(journal ? hutch__journal_load(journal, err) : hutch__fail_memory(err));
    }
    for (size_t i = 0; i < count; i++) {
        struct hutch__journal *journal = &journals.items[i];
        if (journal->fd >= 0 && journal->phase == HUTCH_PHASE_ROLL_BACK &&
            is_committed_elsewhere(&journals, journal) &&
            !hutch__journal_set_phase(journal, HUTCH_PHASE_COMMITTED))
            return hutch__fail_errno(err, "cannot finish the apply to '%s'", journal->project);
    }
    return conclude_all(&journals, 0, NULL, err);
}

static int stage_all(struct journals *journals, struct hutch__changes *changes, hutch_error **err)
{
    struct hutch__hex token;
    HUTCH_TRY(hutch__random_hex(&token, HUTCH_JOURNAL_TOKEN_DIGITS, err));
    /* Hashes of added files serve only to report renames. */
    bool hashes = hutch__changes_delete_content(changes);
    for (size_t first = 0, end; first < changes->count; first = end) {
        const struct hutch__volume *volume = changes->items[first].volume;
        end = first + 1;
        while (end < changes->count && changes->items[end].volume == volume)
            end++;
        struct hutch__journal *journal = add_journal(journals, volume);
        if (!journal)
            return hutch__fail_memory(err);
        journal->token = token;
        HUTCH_TRY(hutch__stage(journal, &changes->items[first], end - first, hashes, err));
    }
    return 0;
}

static int commit_all(const struct journals *journals, const hutch_cancel *cancel,
                      hutch_error **err)
{
    for (size_t i = 0; i < journals->count; i++)
        if (!sync_project(&journals->items[i]))
            return hutch__fail_step(journals->items[i].project, err);
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    for (size_t i = 0; i < journals->count; i++)
        if (!hutch__journal_set_phase(&journals->items[i], HUTCH_PHASE_COMMITTED))
            return hutch__fail_step(journals->items[i].project, err);
    return 0;
}

static int switch_and_commit(const struct journals *journals, const hutch_cancel *cancel,
                             hutch_error **err)
{
    for (size_t i = 0; i < journals->count; i++) {
        struct hutch__journal *journal = &journals->items[i];
        if (!sync_and_mark(journal, HUTCH_PHASE_ROLL_BACK))
            return hutch__fail_step(journal->project, err);
        HUTCH_TRY(switch_all(journal, cancel, err));
    }
    int r = commit_all(journals, cancel, err);
    /* A commit that fails half way has marked some journals already. */
    for (size_t i = 0; r < 0 && i < journals->count; i++) {
        hutch__journal_set_phase(&journals->items[i], HUTCH_PHASE_ROLL_BACK);
        journals->items[i].phase = HUTCH_PHASE_ROLL_BACK;
    }
    return r;
}

int hutch__transaction_run(struct hutch__changes *changes, hutch_error **warning, hutch_error **err)
{
    if (!changes->count)
        return 0;
    HUTCH_CLEANUP(journals_clear) struct journals journals = { 0 };
    int r = stage_all(&journals, changes, err);
    if (r == 0)
        r = switch_and_commit(&journals, changes->items[0].volume->cancel, err);
    return conclude_all(&journals, r, warning, err);
}
