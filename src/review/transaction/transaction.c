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
};

static bool keep_displaced(const struct hutch__journal *journal, const struct hutch__site *site,
                           struct kept *kept)
{
    /* The step's number keeps long names apart. */
    struct hutch__path name =
        hutch__path("%.200s.before-apply-%.4s%zu", site->name, journal->token.text,
                    (size_t)(site->step - journal->steps));
    HUTCH_AUTO_LEEWAY(leeway, site->parent);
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
        if (site.parent < 0 && has_parent_gone())
            continue;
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
    if (!kept.count)
        return 0;
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "an unfinished apply to '%s' was rolled back, but for %zu path%s that had "
                       "been edited since; those edits stay, and the earlier versions lie beside "
                       "them, as in '%.300s'; look at them, and then try again",
                       journal->project, kept.count, kept.count == 1 ? "" : "s", kept.first.text);
}

int hutch__transaction_recover(int root, const char *project, hutch_error **err)
{
    HUTCH_CLEANUP(hutch__journal_clear) struct hutch__journal journal = { root, project, -1 };
    HUTCH_TRY(hutch__journal_load(&journal, err));
    return conclude(&journal, NULL, err);
}

static int stage_all(struct journals *journals, struct hutch__changes *changes, hutch_error **err)
{
    /* Hashes of added files serve only to report renames. */
    bool hashes = hutch__changes_delete_content(changes);
    for (size_t first = 0, end; first < changes->count; first = end) {
        const struct hutch__volume *volume = changes->items[first].volume;
        end = first + 1;
        while (end < changes->count && changes->items[end].volume == volume)
            end++;
        struct hutch__journal *items =
            realloc(journals->items, (journals->count + 1) * sizeof(*items));
        if (!items)
            return hutch__fail_memory(err);
        journals->items = items;
        struct hutch__journal *journal = &items[journals->count++];
        *journal = (struct hutch__journal){ volume->host, volume->source, -1 };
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
        if (!hutch__journal_set_phase(&journals->items[i], HUTCH_PHASE_CLEAN_UP))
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
    /* A rollback that fails is the more urgent news, so its error replaces the first. */
    for (size_t i = journals.count; i--;) {
        int concluded = conclude(&journals.items[i], warning, err);
        if (concluded < 0)
            r = concluded;
    }
    return r;
}
