#include "review/transaction/step.h"

#include <fcntl.h>
#include <stdio.h>

struct hutch__site hutch__site_of(const struct hutch__journal *journal, size_t index,
                                  struct hutch__cursor *cursor)
{
    struct hutch__site site = { .step = &journal->steps[index] };
    const char *token = journal->token.text;
    snprintf(site.staged, sizeof(site.staged), HUTCH_JOURNAL_NAME "-%.16s-%zu", token, index);
    snprintf(site.backup, sizeof(site.backup), "%.56s.backup", site.staged);
    snprintf(site.spare, sizeof(site.spare), "%.56s.spare", site.staged);
    site.parent = hutch__cursor_parent(cursor, site.step->path, &site.name);
    return site;
}

/* Fails with ESTALE unless the target has the type and permission bits of `from`. */
static bool change_mode(const struct hutch__site *site, mode_t from, mode_t to)
{
    struct stat status;
    if (hutch__look(site->parent, site->name, &status) < 0)
        return false;
    errno = ESTALE;
    if ((status.st_mode ^ from) & (S_IFMT | 0777))
        return false;
    HUTCH_AUTO_CLOSE int fd =
        openat(site->parent, site->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && fchmod(fd, to & 07777) == 0;
}

bool hutch__step_do(struct hutch__site *site)
{
    const struct hutch__step *step = site->step;
    if (step->kind == HUTCH_STEP_CHMOD)
        return change_mode(site, step->old_mode, step->new_mode);
    HUTCH_AUTO_WRITE_ACCESS(writable, site->parent);
    return step->kind == HUTCH_STEP_SWAP ? hutch__swap_do(site) : hutch__overwrite_do(site);
}

bool hutch__step_undo(struct hutch__site *site)
{
    const struct hutch__step *step = site->step;
    if (step->kind == HUTCH_STEP_CHMOD)
        return change_mode(site, step->new_mode, step->old_mode) || errno == ESTALE;
    HUTCH_AUTO_WRITE_ACCESS(writable, site->parent);
    return step->kind == HUTCH_STEP_SWAP ? hutch__swap_undo(site) : hutch__overwrite_undo(site);
}

/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static bool remove_tree(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    /* For a directory, Linux gives the first of these and macOS the second. */
    if ((errno != EISDIR && errno != EPERM) || depth > HUTCH_REVIEW_DEPTH_MAX)
        return false;
    HUTCH_AUTO_CLOSE int directory = hutch__enter(parent, name);
    HUTCH_AUTO_WRITE_ACCESS(writable, directory);
    HUTCH_AUTO_NAMES(names);
    if (directory < 0 || !hutch__names_read(directory, &names))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!remove_tree(directory, names.items[i], depth + 1))
            return false;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool hutch__step_remove_side_files(const struct hutch__site *site)
{
    if (site->step->kind == HUTCH_STEP_CHMOD)
        return true;
    HUTCH_AUTO_WRITE_ACCESS(writable, site->parent);
    /* Staging can turn a swap into an overwrite before the journal says so, so the kind does not
     * tell which side files there are. */
    if (S_ISREG(site->step->old_mode) && S_ISREG(site->step->new_mode) &&
        !(remove_tree(site->parent, site->backup, 0) && remove_tree(site->parent, site->spare, 0)))
        return false;
    return remove_tree(site->parent, site->staged, 0);
}
