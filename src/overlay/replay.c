/* The static functions that return a bool return false and set errno when they fail. */
#include "overlay/replay.h"

#include <fcntl.h>
#include <string.h>

#include "overlay/format.h"
#include "review/clone/file_copy.h"
#include "review/directory.h"

/* Each level holds three descriptors. */
enum { DEPTH_MAX = 300 };

struct walk {
    const struct hutch__replay *replay;
    struct hutch__words *contested;
    struct hutch__buf path; /* of the current entry */
};

/* One directory in each of the three trees. A descriptor is -1 if that tree has none there. */
struct level {
    int layer;
    int copy;
    int project;
    bool hides_project; /* a name that the layer lacks here is deleted */
    unsigned depth;
};

static bool play_directory(struct walk *walk, const struct level *level);

/* Only root can give a file to another user. */
static bool copy_owner(int fd, const struct stat *status)
{
    return geteuid() != 0 || fchown(fd, status->st_uid, status->st_gid) == 0;
}

static bool copy_file(const struct walk *walk, const struct level *level, const char *name)
{
    HUTCH_AUTO_CLOSE int from =
        openat(level->layer, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (from < 0 || fstat(from, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return true;
    HUTCH_AUTO_CLOSE int to =
        hutch__file_copy(&(struct hutch__file_copy){ .from = from,
                                                     .status = &status,
                                                     .directory = level->copy,
                                                     .name = name,
                                                     .cancel = walk->replay->cancel });
    return to >= 0 && copy_owner(to, &status) && fchmod(to, status.st_mode & 07777) == 0 &&
           futimens(to, (struct timespec[]){ status.st_atim, status.st_mtim }) == 0;
}

/* A hard link takes no space, and keeps all that there is to a file. It fails across file systems,
 * and for a normal user if the file is another user's. */
static bool add_file(const struct walk *walk, const struct level *level, const char *name,
                     const struct stat *status)
{
    if (linkat(level->layer, name, level->copy, name, 0) == 0)
        return true;
    bool is_copied = S_ISLNK(status->st_mode)
                         ? hutch__link_copy(level->layer, name, level->copy, name)
                         : copy_file(walk, level, name);
    /* A running sandbox may have deleted it. */
    return is_copied || errno == ENOENT;
}

/* A sandbox's root could close a directory to its owner, who is the caller on the host. */
static int open_in_layer(int parent, const char *name, mode_t mode, bool *was_closed)
{
    *was_closed = geteuid() != 0 && (mode & 0500) != 0500;
    if (*was_closed && fchmodat(parent, name, (mode & 07777) | 0500, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return hutch__open_directory(parent, name);
}

/* Plays the directory `name` of the layer, which is missing there if `in_layer` has no mode, onto
 * the directory of that name in the copy. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool play_child(struct walk *walk, const struct level *level, const char *name,
                       const struct stat *in_layer)
{
    bool was_closed = false;
    HUTCH_AUTO_CLOSE int layer = -1;
    if (in_layer->st_mode)
        layer = open_in_layer(level->layer, name, in_layer->st_mode, &was_closed);
    if (in_layer->st_mode && layer < 0 && errno != ENOENT)
        return false;
    HUTCH_AUTO_CLOSE int project = hutch__open_directory(level->project, name);
    HUTCH_AUTO_CLOSE int copy = hutch__open_directory(level->copy, name);
    struct level child = {
        .layer = layer,
        .copy = copy,
        .project = project,
        .hides_project = level->hides_project || layer < 0 ||
                         hutch__overlay_is_opaque(layer, walk->replay->xattr_prefix),
        .depth = level->depth + 1,
    };
    bool is_played = copy >= 0 && play_directory(walk, &child);
    int cause = errno;
    if (was_closed)
        fchmod(layer, in_layer->st_mode & 07777);
    errno = cause;
    return is_played;
}

/* The layer gets a copy of a directory as soon as the sandbox writes below it. So its mode counts
 * only if the sandbox has made the directory, or has set that mode. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool add_directory(struct walk *walk, const struct level *level, const char *name,
                          const struct stat *in_layer)
{
    bool is_new = mkdirat(level->copy, name, 0700) == 0;
    if ((!is_new && errno != EEXIST) || !play_child(walk, level, name, in_layer))
        return false;
    mode_t recorded =
        hutch__overlay_baseline_mode(walk->replay->baseline, hutch__buf_text(&walk->path));
    bool sets_mode = is_new || (S_ISDIR(recorded) && recorded != in_layer->st_mode);
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(level->copy, name);
    return directory >= 0 && copy_owner(directory, in_layer) &&
           (!sets_mode || fchmod(directory, in_layer->st_mode & 07777) == 0);
}

/* A directory of the host's is not contested itself. Each file in it is checked. */
static bool note_if_contested(struct walk *walk, const struct level *level, const char *name,
                              const struct stat *in_layer)
{
    const char *path = hutch__buf_text(&walk->path);
    struct stat on_host;
    if (!hutch__stat_entry(level->project, name, &on_host))
        return false;
    if (S_ISDIR(on_host.st_mode) ||
        (!on_host.st_mode && (!in_layer->st_mode || S_ISDIR(in_layer->st_mode))))
        return true;
    if (!hutch__overlay_baseline_matches(walk->replay->baseline, path, &on_host))
        hutch__words_add(walk->contested, "%s", path);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool play_entry(struct walk *walk, const struct level *level, const char *name)
{
    struct stat in_layer;
    struct stat in_copy;
    if (!hutch__stat_entry(level->layer, name, &in_layer) ||
        !hutch__stat_entry(level->copy, name, &in_copy))
        return false;
    /* A whiteout is a special file. Any other was never applied, and only hid the project's file.
     */
    if (!S_ISREG(in_layer.st_mode) && !S_ISLNK(in_layer.st_mode) && !S_ISDIR(in_layer.st_mode))
        in_layer.st_mode = 0;
    if (!note_if_contested(walk, level, name, &in_layer))
        return false;
    if (S_ISDIR(in_copy.st_mode) && !S_ISDIR(in_layer.st_mode)) {
        if (!play_child(walk, level, name, &(struct stat){ 0 }) ||
            unlinkat(level->copy, name, AT_REMOVEDIR) < 0)
            return false;
    } else if (in_copy.st_mode && !S_ISDIR(in_copy.st_mode) && unlinkat(level->copy, name, 0) < 0) {
        return false;
    }
    if (S_ISDIR(in_layer.st_mode))
        return add_directory(walk, level, name, &in_layer);
    return !in_layer.st_mode || add_file(walk, level, name, &in_layer);
}

/* After a failure, the walk's path is that of the entry that failed. */
/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool play_name(struct walk *walk, const struct level *level, const char *name)
{
    size_t length = hutch__path_push(&walk->path, name);
    if (walk->path.failed || hutch_cancel_triggered(walk->replay->cancel)) {
        errno = walk->path.failed ? ENOMEM : ECANCELED;
        return false;
    }
    if (!play_entry(walk, level, name))
        return false;
    hutch__path_pop(&walk->path, length);
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): to DEPTH_MAX */
static bool play_directory(struct walk *walk, const struct level *level)
{
    if (level->depth > DEPTH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    HUTCH_AUTO_WRITE_ACCESS(writable, level->copy);
    HUTCH_AUTO_NAMES(changed);
    HUTCH_AUTO_NAMES(hidden);
    if (!hutch__names_read(level->layer, &changed) ||
        (level->hides_project && !hutch__names_read(level->copy, &hidden)))
        return false;
    for (size_t i = 0; i < hidden.count; i++) {
        struct stat in_layer;
        if (!hutch__stat_entry(level->layer, hidden.items[i], &in_layer) ||
            (!in_layer.st_mode && !play_name(walk, level, hidden.items[i])))
            return false;
    }
    for (size_t i = 0; i < changed.count; i++)
        if (!play_name(walk, level, changed.items[i]))
            return false;
    return true;
}

static void walk_clear(struct walk *walk)
{
    hutch__buf_clear(&walk->path);
}

static int code_for(int cause)
{
    if (cause == EACCES || cause == EPERM)
        return HUTCH_EDENIED;
    if (cause == ENOSPC || cause == EDQUOT)
        return HUTCH_ENO_SPACE;
    return cause == ECANCELED ? HUTCH_ECANCELLED : HUTCH_ESYSTEM;
}

int hutch__overlay_replay(const struct hutch__replay *replay, struct hutch__words *contested,
                          hutch_error **err)
{
    HUTCH_CLEANUP(walk_clear) struct walk walk = { .replay = replay, .contested = contested };
    struct level top = { .layer = replay->layer, .copy = replay->copy, .project = replay->project };
    if (play_directory(&walk, &top))
        return 0;
    int cause = errno;
    return hutch__fail(err, code_for(cause), "cannot carry over '%.300s' (%s)",
                       hutch__buf_text(&walk.path), strerror(cause));
}
