#include "programs/shim/stage/volume.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "programs/shim/kernel.h"
#include "programs/shim/stage/stage.h"

/* The shim mounts from the container's directory, which is HUTCH_HOME/embedded/containers/NAME. */
enum { CONTAINER_DIRECTORY_DEPTH = 3 };

static _Noreturn void die_for_volume(const char *source, const char *cause)
{
    die("cannot mount the volume '%s' (%s); restore it, and start the sandbox again", source,
        cause);
}

/* Opens `path`, which is the volume `source` or a part of it, without following any link. */
static int open_in_volume(int directory, const char *path, const char *source)
{
    int fd = path_open(directory, path, PATH_NO_SYMLINKS);
    if (fd < 0 && errno == ELOOP)
        die_for_volume(source, "a link has replaced a part of its path");
    if (fd < 0)
        die_for_volume(source, strerror(errno));
    return fd;
}

/* Mounts an empty, read-only directory on `path` below `directory`. */
static void cover(int directory, const char *path, const char *source)
{
    HUTCH_AUTO_CLOSE int place = open_in_volume(directory, path, source);
    if (mount("hutch-state", path_of(place).text, "tmpfs",
              MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=755,size=4k") < 0)
        die("cannot hide hutch's state in the volume '%s' (%s); mount a narrower directory", source,
            strerror(errno));
}

/* If the volume holds hutch's state, this returns the state's path below it, which points into
 * `home`. Directories are compared by identity, since a bind mount gives one a second path. */
static char *find_state(int volume, char home[PATH_MAX], const char *source)
{
    struct stat wanted;
    if (!getcwd(home, PATH_MAX) || fstat(volume, &wanted) < 0)
        die_for_volume(source, strerror(errno));
    for (int i = 0; i < CONTAINER_DIRECTORY_DEPTH; i++)
        *strrchr(home, '/') = '\0';
    for (char *slash = strchr(home + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct stat status;
        *slash = '\0';
        if (stat(home, &status) < 0)
            die_for_volume(source, strerror(errno));
        *slash = '/';
        if (status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino)
            return slash + 1;
    }
    return NULL;
}

/* Keeps commands from renaming the directories on the way to the state, and so from putting a state
 * of their own in its place. The kernel refuses to rename a directory that is a mount point
 * anywhere in the caller's namespace, and commands cannot leave theirs.
 *
 * A mount that commands could see would also stop hard links and renames into those directories. So
 * the mounts are made in a second copy of the volume, which the state's cover then hides. */
static void pin_parents(int volume, int staged, char *state, const char *source)
{
    HUTCH_AUTO_CLOSE int place = open_in_volume(staged, state, source);
    HUTCH_AUTO_CLOSE int copy = tree_copy(volume, ALL_MOUNTS);
    if (copy < 0 || tree_attach(copy, place) < 0)
        die_for_volume(source, strerror(errno));
    for (size_t length = strlen(state); length > 0; length--) {
        if (state[length] != '/')
            continue;
        state[length] = '\0';
        cover(copy, state, source);
        state[length] = '/';
    }
}

/* Without an idmapped mount, a volume belongs to nobody in the container. That does no harm if all
 * users may do with it what the volume is for, as with /dev/null, which people mount over a file to
 * hide it. A writable directory would get files with the container's ids. */
static bool needs_no_owner(int tree, bool is_read_only)
{
    struct stat status;
    if (fstat(tree, &status) < 0 || !(status.st_mode & S_IROTH))
        return false;
    if (S_ISDIR(status.st_mode))
        return is_read_only;
    return status.st_mode & S_IWOTH || (is_read_only && S_ISREG(status.st_mode));
}

/* If a mount below the volume cannot be idmapped, all of those go without. */
static void map_ids(int tree, const struct step *step, const char *source)
{
    HUTCH_AUTO_CLOSE int mapping = stage_id_mapping(step);
    if (mapping < 0 || tree_map_ids(tree, mapping, ALL_MOUNTS) == 0 ||
        tree_map_ids(tree, mapping, TOP_MOUNT) == 0)
        return;
    int cause = errno;
    if (needs_no_owner(tree, step_number(step, "read_only")))
        return;
    die("cannot give the volume '%s' to the sandbox's user, because its file system has no "
        "idmapped mounts (%s); " STAGE_ID_MAPPING_REMEDY,
        source, strerror(cause));
}

/* The state is hidden here and not in the container, where a mount's place is found through the
 * container's own files, and a link among those could lead the cover astray. */
void stage_volume(const struct step *step)
{
    const char *source = step_text(step, "source");
    HUTCH_AUTO_CLOSE int volume = open_in_volume(AT_FDCWD, source, source);
    HUTCH_AUTO_CLOSE int tree = tree_copy(volume, ALL_MOUNTS);
    if (tree < 0)
        die_for_volume(source, strerror(errno));
    map_ids(tree, step, source);
    unsigned attributes = TREE_NOSUID | TREE_NODEV;
    if (step_number(step, "read_only"))
        attributes |= TREE_READ_ONLY;
    if (tree_restrict(tree, attributes, ALL_MOUNTS) < 0 ||
        !stage_attach(tree, step_text(step, "name")))
        die_for_volume(source, strerror(errno));
    char home[PATH_MAX];
    char *state = find_state(volume, home, source);
    if (!state)
        return;
    pin_parents(volume, tree, state, source);
    cover(tree, state, source);
}
