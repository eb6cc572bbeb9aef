#include "review/transaction/transaction.h"

#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "review/transaction/stage.h"
#include "review/transaction/step.h"

/* One journal for each volume that has changes. */
struct journals {
    struct hutch__journal *items;
    size_t count;
};

static void journals_clear(struct journals *journals)
{
    for (size_t i = 0; i < journals->count; i++)
        hutch__journal_clear(&journals->items[i]);
    free(journals->items);
}

/* Whether a step's directory could not be opened because the host has moved or replaced it. */
static bool errno_means_parent_gone(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

/* Syncs each file system that the steps touch, since a project can span several. It returns false
 * and sets errno if it fails. */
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

/* Syncs the project and then records the phase, which must not reach the disk before the files that
 * it describes. Returns false and sets errno if it fails. */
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
        struct hutch__step_files files = hutch__step_files_of(journal, i, &cursor);
        files.cancel = cancel;
        if (files.parent < 0 && errno_means_parent_gone())
            errno = ESTALE;
        if (files.parent < 0 || !hutch__step_do(&files))
            return hutch__fail_step(files.step->path, err);
    }
    return 0;
}

/* The versions from before the apply that a rollback could not put back. */
struct unrestored {
    size_t edited_count;    /* how many paths someone edited after their step was done */
    char example[301];      /* where the earlier version of the first such path now lies */
    const char *moved_path; /* a path whose directory is gone, with its temporary files */
};

/* Renames `files->displaced`, the version of an edited file from before the apply, so that the
 * clean-up does not delete it and the user notices it. */
static bool keep_displaced(const struct hutch__journal *journal,
                           const struct hutch__step_files *files, struct unrestored *unrestored)
{
    /* The step's number keeps two long names apart if their first 200 bytes are the same. */
    char name[256];
    snprintf(name, sizeof(name), "%.200s.before-apply-%.4s%zu", files->name, journal->token.text,
             (size_t)(files->step - journal->steps));
    HUTCH_AUTO_WRITE_ACCESS(writable, files->parent);
    if (!hutch__rename_to_free_name(files->parent, files->displaced, name))
        return false;
    if (!unrestored->edited_count)
        snprintf(unrestored->example, sizeof(unrestored->example), "%.*s%s",
                 (int)(files->name - files->step->path), files->step->path, name);
    unrestored->edited_count++;
    return true;
}

static int fail_rollback(const struct hutch__journal *journal, const char *path, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESYSTEM,
                       "an apply to '%s' is unfinished, and '%.300s' cannot be put back (%s); "
                       "nothing is lost, so fix the cause and try again",
                       journal->project, path, strerror(errno));
}

static int roll_back(struct hutch__journal *journal, struct unrestored *unrestored,
                     hutch_error **err)
{
    HUTCH_AUTO_CURSOR(cursor, journal->root);
    for (size_t left = journal->count; left > 0; left--) {
        struct hutch__step_files files = hutch__step_files_of(journal, left - 1, &cursor);
        if (files.parent < 0 && errno_means_parent_gone()) {
            unrestored->moved_path = files.step->path;
            continue;
        }
        if (files.parent < 0 || !hutch__step_undo(&files) ||
            (files.displaced && !keep_displaced(journal, &files, unrestored)))
            return fail_rollback(journal, files.step->path, err);
    }
    return sync_and_mark(journal, HUTCH_PHASE_CLEAN_UP) ? 0 : fail_rollback(journal, ".", err);
}

/* The journal is deleted even if a temporary file cannot be, because a journal that stayed would
 * block every later apply. */
static void clean_up(struct hutch__journal *journal, hutch_error **warning)
{
    HUTCH_AUTO_CURSOR(cursor, journal->root);
    for (size_t i = 0; i < journal->count; i++) {
        struct hutch__step_files files = hutch__step_files_of(journal, i, &cursor);
        if (files.parent >= 0 && !hutch__step_remove_temporary_files(&files))
            hutch__error_set(warning, HUTCH_ESYSTEM, errno,
                             "cannot delete '%s/%.*s%s', which is no longer needed",
                             journal->project, (int)(files.name - files.step->path),
                             files.step->path, files.staged);
    }
    hutch__journal_remove(journal);
}

/* Rolls the apply back if the journal's phase says so, and then cleans up. It cannot be cancelled,
 * since it also runs after a cancel. */
static int finish_journal(struct hutch__journal *journal, hutch_error **warning, hutch_error **err)
{
    if (journal->fd < 0)
        return 0;
    struct unrestored unrestored = { 0 };
    if (journal->phase == HUTCH_PHASE_ROLL_BACK)
        HUTCH_TRY(roll_back(journal, &unrestored, err));
    clean_up(journal, warning);
    if (unrestored.moved_path)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "an unfinished apply to '%s' was rolled back, except where a directory "
                           "has been moved or deleted since, as that of '%.300s'; look for the "
                           "earlier versions in files named " HUTCH_JOURNAL_NAME "-* or "
                           "*.before-apply-*, and then try again",
                           journal->project, unrestored.moved_path);
    if (unrestored.edited_count)
        return hutch__fail(
            err, HUTCH_ECONFLICT,
            "an unfinished apply to '%s' was rolled back, except for %zu path%s that "
            "had been edited since; those edits stay, and the earlier versions lie "
            "beside them, as in '%.300s'; look at them, and then try again",
            journal->project, unrestored.edited_count, unrestored.edited_count == 1 ? "" : "s",
            unrestored.example);
    return 0;
}

/* Finishes every journal, last first. Returns `outcome`, the result of the apply so far, unless a
 * rollback fails, which is the more urgent error. */
static int finish_all(const struct journals *journals, int outcome, hutch_error **warning,
                      hutch_error **err)
{
    for (size_t left = journals->count; left > 0; left--) {
        int r = finish_journal(&journals->items[left - 1], warning, err);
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
    items[journals->count] = (struct hutch__journal){ .root = volume->project,
                                                      .project = volume->project_path,
                                                      .fd = -1 };
    return &items[journals->count++];
}

/* Whether the same apply has been marked as committed in the journal of another project. */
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
        if (!journal)
            return hutch__fail_memory(err);
        HUTCH_TRY(hutch__journal_load(journal, err));
    }
    for (size_t i = 0; i < count; i++) {
        struct hutch__journal *journal = &journals.items[i];
        if (journal->fd >= 0 && journal->phase == HUTCH_PHASE_ROLL_BACK &&
            is_committed_elsewhere(&journals, journal) &&
            !hutch__journal_set_phase(journal, HUTCH_PHASE_COMMITTED))
            return hutch__fail_errno(err, "cannot finish the apply to '%s'", journal->project);
    }
    return finish_all(&journals, 0, NULL, err);
}

static int stage_all(struct journals *journals, struct hutch__writes *writes, hutch_error **err)
{
    struct hutch__hex token;
    HUTCH_TRY(hutch__random_hex(&token, HUTCH_JOURNAL_TOKEN_DIGITS, err));
    size_t first = 0;
    while (first < writes->count) {
        const struct hutch__volume *volume = writes->items[first].volume;
        size_t end = first + 1;
        while (end < writes->count && writes->items[end].volume == volume)
            end++;
        struct hutch__journal *journal = add_journal(journals, volume);
        if (!journal)
            return hutch__fail_memory(err);
        journal->token = token;
        HUTCH_TRY(hutch__stage_writes(journal, &writes->items[first], end - first, err));
        first = end;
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
    if (r == 0)
        return 0;
    /* A commit that fails half way has set some journals to "committed" already. Each one is rolled
     * back, even if its phase cannot be written to the disk. */
    for (size_t i = 0; i < journals->count; i++) {
        hutch__journal_set_phase(&journals->items[i], HUTCH_PHASE_ROLL_BACK);
        journals->items[i].phase = HUTCH_PHASE_ROLL_BACK;
    }
    return r;
}

int hutch__transaction_run(struct hutch__writes *writes, hutch_error **warning, hutch_error **err)
{
    if (!writes->count)
        return 0;
    HUTCH_CLEANUP(journals_clear) struct journals journals = { 0 };
    int r = stage_all(&journals, writes, err);
    if (r == 0)
        r = switch_and_commit(&journals, writes->items[0].volume->review->cancel, err);
    return finish_all(&journals, r, warning, err);
}
