/* The usual step. The target and the staged version change places, and either may be nothing: an
 * addition has no target yet, and a deletion has no staged version. */
#include "review/transaction/fingerprint.h"
#include "review/transaction/step.h"
#include "review/transaction/system.h"

static bool move(const struct hutch__site *site, const char *from, const char *to)
{
    if (hutch__rename_to_free_name(site->parent, from, to))
        return true;
    if (errno == EEXIST)
        errno = ESTALE;
    return false;
}

static bool swap(const struct hutch__site *site, bool has_target, bool has_staged)
{
    if (!has_target)
        return move(site, site->staged, site->name);
    if (!has_staged)
        return move(site, site->name, site->staged);
    if (hutch__exchange_names(site->parent, site->staged, site->name))
        return true;
    return errno == EOPNOTSUPP && move(site, site->name, site->spare) &&
           move(site, site->staged, site->name) && move(site, site->spare, site->staged);
}

static bool holds_old_version(const struct hutch__site *site, const char *name)
{
    uint64_t found;
    if (!hutch__fingerprint(site->parent, name, &found))
        return false;
    errno = ESTALE;
    return found == site->step->old_fingerprint;
}

bool hutch__swap_do(const struct hutch__site *site)
{
    bool has_target = site->step->old_fingerprint != 0;
    if (!has_target)
        return swap(site, false, true);
    /* The second look catches an edit that came between the first and the swap. The undo then puts
     * the edited file back. */
    return holds_old_version(site, site->name) &&
           swap(site, true, site->step->new_fingerprint != 0) &&
           holds_old_version(site, site->staged);
}

/* Brings a swap in three renames that was cut short back to two names. */
static bool clear_spare(struct hutch__site *site)
{
    struct stat spare;
    if (hutch__look(site->parent, site->spare, &spare) < 0)
        return false;
    if (!spare.st_mode || move(site, site->spare, site->staged))
        return true;
    if (errno == ESTALE && move(site, site->spare, site->name))
        return true;
    if (errno != ESTALE)
        return false;
    site->displaced = site->spare;
    return true;
}

/* The staged name holds   The target holds   So
 * the new version         anything           the swap has not happened
 * something else          the new version    swap back
 * something else          something else     the user has edited the new version: keep both */
bool hutch__swap_undo(struct hutch__site *site)
{
    const struct hutch__step *step = site->step;
    if (!clear_spare(site))
        return false;
    if (site->displaced)
        return true;
    uint64_t staged;
    if (!hutch__fingerprint(site->parent, site->staged, &staged))
        return false;
    bool is_swapped = staged != step->new_fingerprint;
    /* If someone has deleted the old version, the new one is better than none. */
    bool has_old_version = staged != 0 || step->old_fingerprint == 0;
    if (!is_swapped || !has_old_version)
        return true;
    uint64_t target;
    if (!hutch__fingerprint(site->parent, site->name, &target))
        return false;
    if (target == step->new_fingerprint)
        return swap(site, target != 0, staged != 0);
    if (staged != 0)
        site->displaced = site->staged;
    return true;
}
