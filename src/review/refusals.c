#include "review/refusals.h"

#include <string.h>
#include <strings.h>

#include "review/transaction/journal.h"

enum { CONFLICTS_NAMED = 5 };

int hutch__refuse_git(const struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++)
        if (hutch__is_under_git(changes->items[i].path))
            return hutch__fail(err, HUTCH_EDENIED,
                               "'%.300s' belongs to git, whose hooks and config run on the host, "
                               "so nothing was applied; name other paths, allow it with --git, or "
                               "discard that .git with any commits that the sandbox has made",
                               changes->items[i].path);
    return 0;
}

int hutch__refuse_reserved_names(const struct hutch__changes *changes, hutch_error **err)
{
    /* A directory comes before what it holds, so the last part of each path is enough. */
    for (size_t i = 0; i < changes->count; i++) {
        const char *path = changes->items[i].path;
        const char *slash = strrchr(path, '/');
        const char *name = slash ? slash + 1 : path;
        if (strncasecmp(name, HUTCH_JOURNAL_NAME, strlen(HUTCH_JOURNAL_NAME)) == 0)
            return hutch__fail(err, HUTCH_EDENIED,
                               "'%.300s' has a name that apply keeps for its own files, so nothing "
                               "was applied; rename it in the sandbox, or name other paths",
                               path);
    }
    return 0;
}

int hutch__refuse_conflicts(const struct hutch__changes *changes, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    const struct hutch__change *directory = NULL;
    size_t count = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (!change->conflicts)
            continue;
        if (count++ < CONFLICTS_NAMED)
            hutch__buf_printf(&names, "%s'%.150s'", names.length ? ", " : "", change->path);
        if (!directory && S_ISDIR(change->new.mode) && hutch__changes_go_below(changes, i))
            directory = change;
    }
    if (!count)
        return 0;
    if (count > CONFLICTS_NAMED)
        hutch__buf_printf(&names, " and %zu more", count - CONFLICTS_NAMED);
    /* Discarding such a directory would also drop all the sandbox's work below it. */
    if (directory)
        return hutch__fail(err, HUTCH_ECONFLICT,
                           "the host has changed %s since the review began, so nothing was "
                           "applied; the sandbox has work in '%.150s', so make that a directory of "
                           "mode %03o on the host, or name other paths",
                           hutch__buf_text(&names), directory->path,
                           (unsigned)directory->new.mode & 0777);
    return hutch__fail(err, HUTCH_ECONFLICT,
                       "the host has changed %s since the review began, so nothing was applied; "
                       "keep the host's with `hutch discard ID PATH`, take the sandbox's with "
                       "`hutch cp`, or name other paths",
                       hutch__buf_text(&names));
}
