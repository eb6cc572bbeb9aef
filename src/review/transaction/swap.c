/* A swap is the usual step. The target and the staged version change places. Either may be absent:
 * an addition has no target yet, and a deletion has no staged version. */
#include "review/scan/stamp.h"
#include "review/transaction/step.h"

/* Renames without replacing. If `to` exists, the host has created it, so this fails with ESTALE. */
static bool move(const struct hutch__step_files *files, const char *from, const char *to)
{
    if (hutch__rename_to_free_name(files->parent, from, to))
        return true;
    if (errno == EEXIST)
        errno = ESTALE;
    return false;
}

static bool exchange(const struct hutch__step_files *files)
{
    if (hutch__exchange_names(files->parent, files->staged, files->parent, files->name))
        return true;
    if (errno != EOPNOTSUPP)
        return false;
    /* This file system cannot exchange two names atomically, so use three renames. */
    return move(files, files->name, files->spare) && move(files, files->staged, files->name) &&
           move(files, files->spare, files->staged);
}

/* Swaps the target and the staged version. `target` and `staged` are the fingerprints of what those
 * names hold now, and are 0 for a name that does not exist. */
static bool swap(const struct hutch__step_files *files, uint64_t target, uint64_t staged)
{
    if (!target)
        return move(files, files->staged, files->name);
    if (!staged)
        return move(files, files->name, files->staged);
    return exchange(files);
}

static bool holds_old_version(const struct hutch__step_files *files, const char *name)
{
    uint64_t found;
    if (!hutch__fingerprint(files->parent, name, &found))
        return false;
    if (found != files->step->old_fingerprint) {
        errno = ESTALE;
        return false;
    }
    return true;
}

bool hutch__swap_do(const struct hutch__step_files *files)
{
    const struct hutch__step *step = files->step;
    if (!step->old_fingerprint)
        return move(files, files->staged, files->name);
    /* The old version is checked again after the swap, in case the host edited it just after the
     * first check. The step then fails, and its undo puts the edited file back. */
    return holds_old_version(files, files->name) &&
           swap(files, step->old_fingerprint, step->new_fingerprint) &&
           holds_old_version(files, files->staged);
}

/* If the three renames in exchange() were cut short, a file is left under the spare name. This
 * moves it to whichever of the other two names is free, or sets `displaced` if neither is. */
static bool resolve_spare(struct hutch__step_files *files)
{
    struct stat spare;
    if (!hutch__stat_entry(files->parent, files->spare, &spare))
        return false;
    if (!spare.st_mode || move(files, files->spare, files->staged))
        return true;
    if (errno == ESTALE && move(files, files->spare, files->name))
        return true;
    if (errno != ESTALE)
        return false;
    files->displaced = files->spare;
    return true;
}

/* An undo decides from what the two names hold:
 *
 * The staged name         The target         Conclusion
 * the new version         anything           the swap has not happened
 * something else          the new version    swap back
 * something else          something else     the user has edited the new version: keep both */
bool hutch__swap_undo(struct hutch__step_files *files)
{
    const struct hutch__step *step = files->step;
    if (!resolve_spare(files))
        return false;
    if (files->displaced)
        return true;
    uint64_t staged;
    if (!hutch__fingerprint(files->parent, files->staged, &staged))
        return false;
    bool is_swapped = staged != step->new_fingerprint;
    /* If someone has deleted the old version, it cannot be swapped back, so the new one stays. */
    bool has_old_version = staged != 0 || step->old_fingerprint == 0;
    if (!is_swapped || !has_old_version)
        return true;
    uint64_t target;
    if (!hutch__fingerprint(files->parent, files->name, &target))
        return false;
    if (target == step->new_fingerprint)
        return swap(files, target, staged);
    if (staged != 0)
        files->displaced = files->staged;
    return true;
}
