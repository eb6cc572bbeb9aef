#include "review/apply.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/cancel.h"
#include "review/plan.h"

enum { CONFLICTS_NAMED = 5 };

/* Also in the spellings that lead there on Windows's file systems. */
static bool is_under_git(const char *path)
{
    for (const char *name = path; name; name = strchr(name, '/'), name += name != NULL) {
        size_t length = strncasecmp(name, ".git", 4) == 0    ? 4
                        : strncasecmp(name, "git~1", 5) == 0 ? 5
                                                             : 0;
        if (length && strchr("/", name[length + strspn(name + length, ". ")]))
            return true;
    }
    return false;
}

int hutch__apply_check_git(const struct hutch__changes *changes, hutch_error **err)
{
    for (size_t i = 0; i < changes->count; i++)
        if (is_under_git(changes->items[i].path))
            return hutch__fail(err, HUTCH_EDENIED,
                               "'%.300s' belongs to git, whose hooks and config run on the host, "
                               "so nothing was applied; "
                               "discard that .git, name other paths, or allow it with --git",
                               changes->items[i].path);
    return 0;
}

int hutch__apply_check_host(const struct hutch__changes *changes, const json_t *plan,
                            hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const struct hutch__change *change = &changes->items[i];
        if (!change->conflicts || hutch__plan_explains(plan, change))
            continue;
        if (count++ < CONFLICTS_NAMED)
            hutch__buf_printf(&names, "%s'%.150s'", names.length ? ", " : "", change->path);
    }
    if (count > CONFLICTS_NAMED)
        hutch__buf_printf(&names, " and %zu more", count - CONFLICTS_NAMED);
    return !count ? 0
                  : hutch__fail(err, HUTCH_ECONFLICT,
                                "the host has changed %s since the review began, so nothing was "
                                "applied; keep the host's with `hutch discard ID PATH`, take the "
                                "sandbox's with `hutch cp`, or name other paths",
                                hutch__buf_text(&names));
}

/* Where a change goes on the host. The steps below give false and set errno. */
struct place {
    struct hutch__change *change;
    int parent;
    const char *name;
};

static bool is_as_scanned(const struct place *place, const struct hutch__stamp *expected,
                          struct stat *status)
{
    if (hutch__look(place->parent, place->name, status) < 0)
        return false;
    struct hutch__stamp now = hutch__stamp_of(status);
    errno = ESTALE;
    return hutch__stamps_agree(&now, expected);
}

static bool remove_old(const struct place *place)
{
    struct stat status;
    if (!S_ISDIR(place->change->old.mode))
        return is_as_scanned(place, &place->change->stamp, &status) &&
               unlinkat(place->parent, place->name, 0) == 0;
    HUTCH_AUTO_CLOSE int fd = hutch__enter(place->parent, place->name);
    unlinkat(fd, place->change->volume->draft, 0);
    return unlinkat(place->parent, place->name, AT_REMOVEDIR) == 0;
}

static bool must_come(const struct hutch__change *change)
{
    return change->new.mode && !(S_ISDIR(change->old.mode) && S_ISDIR(change->new.mode));
}

static bool write_draft(const struct place *place)
{
    struct hutch__change *change = place->change;
    const struct hutch__volume *volume = change->volume;
    HUTCH_AUTO_BUF struct hutch__buf target = { 0 };
    struct hutch__reading reading = { .cancel = volume->cancel, .copy = -1 };
    HUTCH_AUTO_CLOSE int from = reading.directory =
        hutch__enter_parent(volume->upper, change->path, &reading.name);
    if (from < 0 || (unlinkat(place->parent, volume->draft, 0) < 0 && errno != ENOENT))
        return false;
    if (S_ISLNK(change->new.mode)) {
        reading.text = &target;
        return hutch__side_read(&change->new, &reading) &&
               symlinkat(hutch__buf_text(&target), place->parent, volume->draft) == 0;
    }
    HUTCH_AUTO_CLOSE int fd = reading.copy =
        openat(place->parent, volume->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && hutch__side_read(&change->new, &reading) &&
           fchmod(fd, change->new.mode & 0777) == 0;
}

/* Root must not leave its own files in someone's project. Others may lack the right, and need it
 * less. */
static bool give_owner(int parent, const char *name, const struct stat *model)
{
    return fchownat(parent, name, model->st_uid, model->st_gid, AT_SYMLINK_NOFOLLOW) == 0 ||
           errno == EPERM || errno == EINVAL;
}

static bool write_new(const struct place *place)
{
    const struct hutch__change *change = place->change;
    const char *draft = change->volume->draft;
    struct stat parent;
    struct stat old;
    if (fstat(place->parent, &parent) < 0)
        return false;
    if (S_ISDIR(change->new.mode))
        return mkdirat(place->parent, place->name, 0700) == 0 &&
               give_owner(place->parent, place->name, &parent);
    if (write_draft(place) &&
        is_as_scanned(place,
                      hutch__change_removes(change) ? &(struct hutch__stamp){ 0 } : &change->stamp,
                      &old) &&
        give_owner(place->parent, draft, old.st_mode ? &old : &parent) &&
        renameat(place->parent, draft, place->parent, place->name) == 0)
        return true;
    int cause = errno;
    unlinkat(place->parent, draft, 0);
    errno = cause;
    return false;
}

static bool is_directory(const struct hutch__change *change)
{
    return S_ISDIR(change->new.mode);
}

/* The setgid and sticky bits stay the host's. */
static bool set_directory_mode(const struct place *place)
{
    HUTCH_AUTO_CLOSE int fd = hutch__enter(place->parent, place->name);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
           fchmod(fd, (status.st_mode & 07000) | (place->change->new.mode & 0777)) == 0;
}

static const struct {
    bool (*concerns)(const struct hutch__change *change);
    bool (*step)(const struct place *place);
    bool deepest_first;
} passes[] = {
    { hutch__change_removes, remove_old, true },
    { must_come, write_new, false },
    { is_directory, set_directory_mode, true },
};

int hutch__apply_write(struct hutch__changes *changes, hutch_error **err)
{
    for (size_t pass = 0; pass < HUTCH_COUNT(passes); pass++)
        for (size_t i = 0; i < changes->count; i++) {
            struct place place = {
                &changes->items[passes[pass].deepest_first ? changes->count - 1 - i : i]
            };
            const struct hutch__change *change = place.change;
            if (!passes[pass].concerns(change))
                continue;
            HUTCH_AUTO_CLOSE int parent = place.parent =
                hutch__enter_parent(change->volume->host, change->path, &place.name);
            HUTCH_AUTO_LEEWAY(leeway, parent);
            bool is_done = parent >= 0 && passes[pass].step(&place);
            int cause = errno;
            HUTCH_TRY(hutch__cancel_check(change->volume->cancel, err));
            if (!is_done)
                return hutch__fail(err, cause == ESTALE ? HUTCH_ECONFLICT : HUTCH_ESYSTEM,
                                   "cannot apply '%.300s' (%s); some changes may be in place, and "
                                   "applying again does the rest",
                                   change->path,
                                   cause == ESTALE ? "the host changed it just now"
                                                   : strerror(cause));
        }
    return 0;
}
