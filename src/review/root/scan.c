#include "review/root/scan.h"

#include "base/cancel.h"
#include "review/root/contents.h"
#include "review/root/generated.h"
#include "review/root/paths.h"
#include "wire/frame.h"

struct scanner {
    const struct hutch__root *root;
    struct hutch__volume *volume;
    struct hutch__findings *out;
    struct hutch__filter filter;
    struct hutch__root_contents contents;
    struct hutch__buf path; /* the real path of the current entry */
};

static void scanner_clear(struct scanner *scanner)
{
    hutch__filter_clear(&scanner->filter);
    hutch__buf_clear(&scanner->path);
}

static const char *relative_path(const struct scanner *scanner)
{
    return hutch__root_relative_path(scanner->volume, hutch__buf_text(&scanner->path));
}

/* A special file counts as missing. */
static mode_t read_mode(struct hutch__reader *entries)
{
    return hutch__side_of(&(struct stat){ .st_mode = (mode_t)hutch__read_u32(entries) }).mode;
}

static int omit(struct scanner *scanner, mode_t old, mode_t new, enum hutch__omission_reason reason,
                hutch_error **err)
{
    const char *path = relative_path(scanner);
    /* A pattern such as "build/" ignores a new directory, but not the file that it has replaced. */
    if (old && !S_ISDIR(old) && S_ISDIR(new)) {
        struct hutch__judgement as_file;
        HUTCH_TRY(hutch__filter_judge(&scanner->filter, path, false, &as_file, err));
        if (!as_file.is_omitted)
            HUTCH_TRY(hutch__root_compare(&scanner->contents, path, old, 0, err));
    }
    struct hutch__omission omission = { .reason = reason,
                                        .is_directory = S_ISDIR(new ? new : old),
                                        .is_in_tree = new != 0,
                                        .needs_no_check = true };
    return hutch__omissions_append(&scanner->out->omissions, omission, path, err);
}

/* Returns 1 if the entries below the current one are to be visited too. */
static int visit(struct scanner *scanner, mode_t old, mode_t new, hutch_error **err)
{
    const struct hutch__selection *selection = &scanner->volume->selection;
    const char *path = relative_path(scanner);
    bool is_selected = hutch__selection_covers(selection, path);
    if ((!old && !new) || hutch__volume_hides(scanner->volume, path) ||
        (!is_selected && hutch__selection_find(selection, path) == HUTCH_SELECTED_NOT))
        return 0;
    struct hutch__judgement judgement;
    HUTCH_TRY(
        hutch__filter_judge(&scanner->filter, path, S_ISDIR(new ? new : old), &judgement, err));
    if (judgement.is_omitted)
        return omit(scanner, old, new, judgement.reason, err);
    /* A directory on the way to a selected path is itself a change only if it is new. */
    if (is_selected || (S_ISDIR(new) && !S_ISDIR(old)))
        HUTCH_TRY(hutch__root_compare(&scanner->contents, path, old, new, err));
    return S_ISDIR(old) || S_ISDIR(new);
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static int walk_directory(struct scanner *scanner, unsigned depth, hutch_error **err)
{
    const struct hutch__root *root = scanner->root;
    if (depth > HUTCH_REVIEW_DEPTH_MAX)
        return hutch__fail_too_deep(relative_path(scanner), err);
    HUTCH_AUTO_BUF struct hutch__buf listing = { 0 };
    HUTCH_TRY(root->list(root->context, hutch__buf_text(&scanner->path), &listing, err));
    size_t length = scanner->path.length;
    struct hutch__reader entries = { .next = listing.data, .left = listing.length };
    while (entries.left && !entries.failed) {
        HUTCH_TRY(hutch__cancel_check(scanner->volume->review->cancel, err));
        mode_t old = read_mode(&entries);
        mode_t new = read_mode(&entries);
        hutch__buf_printf(&scanner->path, "/%s", hutch__read_string(&entries));
        if (scanner->path.failed)
            return hutch__fail_memory(err);
        int enters = visit(scanner, old, new, err);
        HUTCH_TRY(enters);
        if (enters)
            HUTCH_TRY(walk_directory(scanner, depth + 1, err));
        hutch__path_pop(&scanner->path, length);
    }
    return 0;
}

static int compare_omissions(const void *one, const void *other)
{
    return hutch__compare_in_walk_order(((const struct hutch__omission *)one)->path,
                                        ((const struct hutch__omission *)other)->path);
}

/* The walk does not find these, since it visits only what the sandbox's own layers have. */
static int omit_mounts(const struct hutch__volume *volume, const struct hutch__selection *reported,
                       struct hutch__omissions *out, hutch_error **err)
{
    for (size_t i = 0; i < volume->mount_point_count; i++) {
        const struct hutch__mount_point *point = &volume->mount_points[i];
        bool is_reported = hutch__selection_find(reported, point->path) == HUTCH_SELECTED_TREE;
        struct hutch__omission omission = {
            .reason = is_reported ? HUTCH_OMITTED_MOUNT : HUTCH_OMITTED_HIDDEN,
            .is_directory = !point->is_file,
            .is_in_tree = true,
            .needs_no_check = true,
        };
        HUTCH_TRY(hutch__omissions_append(out, omission, point->path, err));
    }
    if (out->count)
        qsort(out->items, out->count, sizeof(*out->items), compare_omissions);
    return 0;
}

int hutch__root_scan(const struct hutch__root *root, struct hutch__volume *volume,
                     struct hutch__findings *out, hutch_error **err)
{
    const hutch_review_options *options = volume->review->options;
    HUTCH_CLEANUP(hutch__selection_clear) struct hutch__selection reported_mounts = { 0 };
    HUTCH_TRY(hutch__root_select_paths(root, volume, &reported_mounts, err));
    struct hutch__rules_source source = { .project_path = volume->target,
                                          .exclude = options->exclude,
                                          .warning = volume->review->warning,
                                          .root = root };
    HUTCH_AUTO(hutch__rules) rules = NULL;
    HUTCH_TRY(hutch__rules_new(&source, &rules, err));
    HUTCH_CLEANUP(scanner_clear)
    struct scanner scanner = { .root = root, .volume = volume, .out = out };
    scanner.contents =
        (struct hutch__root_contents){ .root = root, .volume = volume, .changes = &out->changes };
    scanner.filter = (struct hutch__filter){
        .rules = rules,
        .has_exclusions = options->exclude != NULL,
        .selection = &volume->selection,
        .includes_ignored = options->flags & HUTCH_REVIEW_IGNORED,
        .includes_git = options->flags & HUTCH_APPLY_GIT,
    };
    hutch__buf_printf(&scanner.path, "%s", volume->target);
    if (scanner.path.failed)
        return hutch__fail_memory(err);
    HUTCH_TRY(walk_directory(&scanner, 0, err));
    HUTCH_TRY(hutch__root_hash_possible_renames(&scanner.contents, err));
    HUTCH_TRY(omit_mounts(volume, &reported_mounts, &out->omissions, err));
    hutch__findings_drop_directories_of_omissions(out);
    return hutch__root_drop_generated(root, &out->changes, err);
}
