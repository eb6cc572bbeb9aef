#include "review/scan/scan.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "review/scan/compare.h"
#include "review/scan/stamp.h"
#include "review/transaction/journal.h"

void hutch__findings_clear(struct hutch__findings *findings)
{
    hutch__changes_clear(&findings->changes);
    hutch__changes_clear(&findings->touched);
    for (size_t i = 0; i < findings->omissions.count; i++)
        free(findings->omissions.items[i].path);
    free(findings->omissions.items);
    *findings = (struct hutch__findings){ 0 };
}

int hutch__omissions_append(struct hutch__omissions *omissions, struct hutch__omission omission,
                            const char *path, hutch_error **err)
{
    if (!HUTCH_MAKE_ROOM(omissions))
        return hutch__fail_memory(err);
    omission.path = strdup(path);
    if (!omission.path)
        return hutch__fail_memory(err);
    omissions->items[omissions->count++] = omission;
    return 0;
}

/* Returns how many omitted paths do not come after `path`. */
static size_t count_omissions_up_to(const struct hutch__omissions *omissions, const char *path)
{
    size_t low = 0;
    size_t high = omissions->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (hutch__compare_in_walk_order(omissions->items[middle].path, path) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool hutch__findings_omit(const struct hutch__findings *findings, const char *path)
{
    size_t count = count_omissions_up_to(&findings->omissions, path);
    return count && hutch__path_within(path, findings->omissions.items[count - 1].path);
}

bool hutch__findings_omit_below(const struct hutch__findings *findings, const char *directory)
{
    size_t next = count_omissions_up_to(&findings->omissions, directory);
    return next < findings->omissions.count &&
           hutch__path_within(findings->omissions.items[next].path, directory);
}

void hutch__findings_drop_directories_of_omissions(struct hutch__findings *findings)
{
    struct hutch__changes *changes = &findings->changes;
    const char *next_kept = "";
    for (size_t left = changes->count; left > 0; left--) {
        struct hutch__change *change = &changes->items[left - 1];
        bool is_deleted = S_ISDIR(change->old.mode) && !change->new.mode;
        bool is_empty_and_new = !change->old.mode && S_ISDIR(change->new.mode) &&
                                !hutch__path_within(next_kept, change->path);
        if ((is_deleted || is_empty_and_new) && hutch__findings_omit_below(findings, change->path))
            free(HUTCH_TAKE(change->path));
        else
            next_kept = change->path;
    }
    hutch__changes_compact(changes);
}

bool hutch__is_transient(const char *path)
{
    const char *name = hutch__path_last_name(path);
    return hutch__text_starts_with(name, HUTCH_JOURNAL_NAME) ||
           (hutch__text_ends_with(name, ".lock") && hutch__is_under_git(path));
}

int hutch__fail_too_deep(const char *path, hutch_error **err)
{
    return hutch__fail(err, HUTCH_ELIMIT,
                       "'%.200s...' is more than 200 directories deep; delete it in the sandbox, "
                       "or leave it out with --exclude",
                       path);
}

struct scanner {
    const struct hutch__scan *scan;
    struct hutch__findings *out;
    struct hutch__filter filter;
    bool has_taken_over;
};

static void scanner_clear(struct scanner *scanner)
{
    hutch__filter_clear(&scanner->filter);
}

static int omit(struct scanner *scanner, const struct hutch__found *found,
                enum hutch__omission_reason reason, hutch_error **err)
{
    mode_t mode = found->status.st_mode ? found->status.st_mode : found->base.side.mode;
    struct hutch__omission omission = { .reason = reason,
                                        .is_directory = S_ISDIR(mode),
                                        .is_in_tree = found->status.st_mode != 0 };
    HUTCH_TRY(hutch__omissions_append(&scanner->out->omissions, omission, found->path, err));
    return HUTCH_VISIT_SKIP;
}

/* Handles a failure to read, whose cause is in errno. */
static int cannot_read(void *context, const struct hutch__found *found, hutch_error **err)
{
    struct scanner *scanner = context;
    const struct hutch__scan *scan = scanner->scan;
    const struct hutch__review *review = scan->volume->review;
    bool is_too_deep = errno == ELOOP;
    if (errno != EACCES && !is_too_deep)
        return hutch__fail_to_read(found->path, err);
    if (scan->if_unreadable == HUTCH_UNREADABLE_OMIT)
        return omit(scanner, found, HUTCH_OMITTED_UNREADABLE, err);
    if (is_too_deep)
        return hutch__fail_too_deep(found->path, err);
    mode_t mode = found->status.st_mode;
    mode_t needed = S_ISDIR(mode) ? S_IRWXU : S_IRUSR;
    bool is_repaired = false;
    if (found->status.st_uid != geteuid() && !scanner->has_taken_over) {
        scanner->has_taken_over = true;
        HUTCH_TRY(review->take_over(review->context, scan->volume, err));
        is_repaired = true;
    } else if (scan->if_unreadable == HUTCH_UNREADABLE_REPAIR && (mode & needed) != needed) {
        is_repaired = fchmodat(found->directory, found->name, (mode & 0777) | needed,
                               AT_SYMLINK_NOFOLLOW) == 0;
    }
    errno = EACCES;
    return is_repaired ? HUTCH_VISIT_AGAIN : hutch__fail_to_read(found->path, err);
}

/* A directory may be visited again after it could not be entered. */
static void forget_earlier_visit(struct hutch__changes *changes, const char *path)
{
    if (changes->count && strcmp(changes->items[changes->count - 1].path, path) == 0)
        free(changes->items[--changes->count].path);
}

static int compare_with_base(struct scanner *scanner, const struct hutch__found *found,
                             bool is_unreviewed, hutch_error **err)
{
    const struct hutch__scan *scan = scanner->scan;
    forget_earlier_visit(&scanner->out->changes, found->path);
    if (hutch__found_is_base(found, scan->tree))
        return HUTCH_VISIT_ENTER;
    struct hutch__change change = { .volume = scan->volume,
                                    .old = found->base.side,
                                    .stamp = hutch__short_stamp(&found->status),
                                    .is_unreviewed = is_unreviewed };
    bool only_hashes = is_unreviewed && scan->only_hashes_unreviewed;
    if (!hutch__identify(scan->volume, scan->tree, found,
                         only_hashes ? HUTCH_READ_HASH : scan->reading, &change.new))
        return hutch__errno_means_changed() ? HUTCH_VISIT_AGAIN : cannot_read(scanner, found, err);
    bool is_equal =
        hutch__side_is_hashed(&change.new) && hutch__sides_equal(&change.old, &change.new);
    HUTCH_TRY(hutch__changes_append(is_equal ? &scanner->out->touched : &scanner->out->changes,
                                    change, found->path, err));
    return HUTCH_VISIT_ENTER;
}

static bool is_unchanged(const struct hutch__volume *volume, enum hutch__tree tree,
                         const struct hutch__found *found)
{
    struct hutch__side side;
    return hutch__found_is_base(found, tree) ||
           (hutch__side_is_hashed(&found->base.side) &&
            hutch__identify(volume, tree, found, HUTCH_READ_NOTHING, &side) &&
            hutch__sides_equal(&side, &found->base.side));
}

static int visit_omitted(struct scanner *scanner, const struct hutch__found *found,
                         enum hutch__omission_reason reason, hutch_error **err)
{
    const struct hutch__scan *scan = scanner->scan;
    mode_t old = found->base.side.mode;
    mode_t new = found->status.st_mode;
    if (!S_ISDIR(new) && is_unchanged(scan->volume, scan->tree, found))
        return HUTCH_VISIT_SKIP;
    /* A pattern such as "build/" ignores a new directory, but not the file that it has replaced. */
    if (old && !S_ISDIR(old) && S_ISDIR(new)) {
        struct hutch__judgement as_file;
        HUTCH_TRY(hutch__filter_judge(&scanner->filter, found->path, false, &as_file, err));
        struct hutch__found deleted = *found;
        deleted.status = (struct stat){ 0 };
        if (!as_file.is_omitted)
            HUTCH_TRY(compare_with_base(scanner, &deleted, as_file.is_unreviewed, err));
    }
    return omit(scanner, found, reason, err);
}

static int visit(void *context, const struct hutch__found *found, hutch_error **err)
{
    struct scanner *scanner = context;
    const struct hutch__scan *scan = scanner->scan;
    const struct hutch__volume *volume = scan->volume;
    mode_t old = found->base.side.mode;
    mode_t new = found->status.st_mode;
    if (old && !S_ISDIR(old) && hutch__found_is_base(found, scan->tree))
        return HUTCH_VISIT_SKIP;
    bool is_selected =
        !scan->uses_selection || hutch__selection_covers(&volume->selection, found->path);
    if (!is_selected &&
        hutch__selection_find(&volume->selection, found->path) == HUTCH_SELECTED_NOT)
        return HUTCH_VISIT_SKIP;
    if (hutch__volume_hides(volume, found->path) ||
        (scan->tree == HUTCH_IN_PROJECT && hutch__is_transient(found->path)))
        return omit(scanner, found, HUTCH_OMITTED_HIDDEN, err);
    struct hutch__judgement judgement;
    HUTCH_TRY(hutch__filter_judge(&scanner->filter, found->path,
                                  S_ISDIR(new) || (!new && (!old || S_ISDIR(old))), &judgement,
                                  err));
    if (judgement.is_omitted)
        return visit_omitted(scanner, found, judgement.reason, err);
    /* A directory on the way to a selected path is itself a change only if it is new. */
    if (!is_selected && (!S_ISDIR(new) || S_ISDIR(old)))
        return HUTCH_VISIT_ENTER;
    int r = compare_with_base(scanner, found, judgement.is_unreviewed, err);
    if (r == HUTCH_VISIT_ENTER && scan->tree == HUTCH_IN_PROJECT && S_ISDIR(new) &&
        hutch__is_mount_point(found->directory, found->name))
        return HUTCH_VISIT_SKIP;
    return r;
}

static int run(struct scanner *scanner, const char *start, struct hutch__preload *preload,
               hutch_error **err)
{
    struct hutch__comparison comparison = { .volume = scanner->scan->volume,
                                            .tree = scanner->scan->tree,
                                            .preload = preload,
                                            .visit = visit,
                                            .cannot_enter = cannot_read,
                                            .context = scanner };
    return hutch__compare(&comparison, start, err);
}

static int run_from_top(void *scanner, struct hutch__preload *preload, hutch_error **err)
{
    return run(scanner, "", preload, err);
}

int hutch__scan(const struct hutch__scan *scan, struct hutch__findings *out, hutch_error **err)
{
    HUTCH_CLEANUP(scanner_clear)
    struct scanner scanner = { .scan = scan, .out = out };
    scanner.filter = (struct hutch__filter){
        .rules = scan->rules ? scan->rules : scan->volume->rules,
        .has_exclusions = scan->rules != NULL,
        .selection = scan->uses_selection ? &scan->volume->selection : NULL,
        .includes_ignored = scan->includes_ignored,
        .includes_git = scan->includes_git,
    };
    if (scan->tree == HUTCH_IN_CLONE && !scan->uses_selection)
        return hutch__preload_during(scan->volume, run_from_top, &scanner, err);
    return run_from_top(&scanner, NULL, err);
}

int hutch__scan_all_of(struct hutch__volume *volume, enum hutch__tree tree, const char *path,
                       struct hutch__findings *out, hutch_error **err)
{
    struct hutch__scan scan = { .volume = volume, .tree = tree, .reading = HUTCH_READ_NOTHING };
    struct scanner scanner = { .scan = &scan, .out = out };
    return run(&scanner, path, NULL, err);
}

struct probe {
    const struct hutch__volume *volume;
    size_t budget;
    bool may_have_changed;
};

static int stop_probe(void *context, const struct hutch__found *found, hutch_error **err)
{
    (void)found;
    (void)err;
    struct probe *probe = context;
    probe->may_have_changed = true;
    return HUTCH_VISIT_STOP;
}

static int visit_in_probe(void *context, const struct hutch__found *found, hutch_error **err)
{
    struct probe *probe = context;
    if (hutch__volume_hides(probe->volume, found->path))
        return HUTCH_VISIT_SKIP;
    if (!probe->budget || !is_unchanged(probe->volume, HUTCH_IN_CLONE, found))
        return stop_probe(probe, found, err);
    probe->budget--;
    return HUTCH_VISIT_ENTER;
}

bool hutch__may_have_changed(const struct hutch__volume *volume, const char *path, size_t *budget)
{
    struct probe probe = { .volume = volume, .budget = *budget };
    struct hutch__comparison comparison = { .volume = volume,
                                            .tree = HUTCH_IN_CLONE,
                                            .visit = visit_in_probe,
                                            .cannot_enter = stop_probe,
                                            .context = &probe };
    int r = hutch__compare(&comparison, path, NULL);
    *budget = probe.budget;
    return r < 0 || probe.may_have_changed;
}
