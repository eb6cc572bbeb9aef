/* A merge involves the top layer, the layer below it, and the image, which here
 * means all the layers under those two.
 *
 * An overlay fills a directory of the top layer from one directory of the layer below, and from one
 * of the image. Redirects in both layers decide which ones, and an opaque directory or a file on
 * the way cuts the search short. The merge finds the same two directories. It moves the entries of
 * the first into the top layer, and makes the top layer's attributes lead straight to the second.
 * What is moved needs no change, since its own redirects refer to the image already.
 *
 * Moving entries does not disturb a later search. A renamed directory leaves a whiteout at its old
 * path, or that path is hidden as a whole, so neither it nor a parent of it is moved from there.
 *
 * Each search opens one name at a time and follows no link, so no redirect leads out of a layer. */
#include "programs/shim/trees/merge.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "overlay/format.h"

struct merge {
    int below_root;
    const char *xattr_prefix;
};

/* Where a directory of the top layer gets its other entries from. */
struct sources {
    int below;                    /* the directory in the layer below, or -1 */
    struct hutch__buf image_path; /* in the form of a redirect */
    bool is_image_hidden;
};

static _Noreturn void die_with_cause(const char *cause)
{
    die("cannot merge the layers of earlier checkpoints: %s", cause);
}

static void check(bool has_succeeded)
{
    if (!has_succeeded)
        die_with_cause(strerror(errno));
}

static void check_redirect(bool has_succeeded)
{
    if (!has_succeeded && errno == EINVAL)
        die_with_cause("the old path of a renamed directory is damaged");
    if (!has_succeeded && errno == ENAMETOOLONG)
        die("cannot save a renamed directory whose path in the image is longer than %d bytes; "
            "replace the directory with a copy of it",
            HUTCH_OVERLAY_REDIRECT_MAX);
    check(has_succeeded);
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The listing takes over the descriptor. */
static DIR *open_listing(int directory)
{
    DIR *listing = fdopendir(directory);
    if (!listing)
        die_with_cause(strerror(errno));
    return listing;
}

/* Returns NULL at the end of the listing. */
static const struct dirent *next_entry(DIR *listing)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        check(entry || errno == 0);
        if (!entry || (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0))
            return entry;
    }
}

/* Takes the search one name further. `parent` is a directory of the layer below, or -1 once the
 * search has left that layer. `separator` comes before the name in the image's path. */
static void search_name(const struct merge *merge, struct sources *sources, int parent,
                        const char *separator, const char *name)
{
    sources->below = parent < 0 ? -1 : open_directory(parent, name);
    if (parent >= 0 && sources->below < 0) {
        check(errno == ENOENT || errno == ENOTDIR);
        if (errno == ENOTDIR)
            sources->is_image_hidden = true;
    }

    HUTCH_AUTO_FREE char *redirect = NULL;
    if (sources->below >= 0 && hutch__overlay_is_opaque(sources->below, merge->xattr_prefix))
        sources->is_image_hidden = true;
    else if (sources->below >= 0)
        check_redirect(hutch__overlay_get_redirect(sources->below, merge->xattr_prefix, &redirect));

    if (redirect && redirect[0] == '/') {
        /* An absolute redirect reaches the image even from inside an opaque directory. */
        sources->is_image_hidden = false;
        hutch__buf_clear(&sources->image_path);
        hutch__buf_printf(&sources->image_path, "%s", redirect);
    } else {
        hutch__buf_printf(&sources->image_path, "%s%s", separator, redirect ? redirect : name);
    }
    check(!sources->image_path.failed);
}

static void search_path(const struct merge *merge, struct sources *sources, const char *path)
{
    HUTCH_AUTO_FREE char *names = strdup(path);
    sources->below = dup(merge->below_root);
    check(names && sources->below >= 0);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        HUTCH_AUTO_CLOSE int parent = sources->below;
        search_name(merge, sources, parent, "/", name);
    }
}

/* Makes `top`, a directory called `name` in the top layer, lead straight to its entries in the
 * image. Returns the directory that has its entries in the layer below, or -1. `below_parent` is
 * what this function returned for the parent of `top`. */
static int bypass_layer_below(const struct merge *merge, int top, const char *name,
                              int below_parent)
{
    if (hutch__overlay_is_opaque(top, merge->xattr_prefix))
        return -1;
    HUTCH_AUTO_FREE char *redirect = NULL;
    check_redirect(hutch__overlay_get_redirect(top, merge->xattr_prefix, &redirect));
    const char *below_path = redirect ? redirect : name;
    struct sources sources = { .below = -1 };
    if (below_path[0] == '/')
        search_path(merge, &sources, below_path);
    else
        search_name(merge, &sources, below_parent, "", below_path);

    const char *image_path = hutch__buf_text(&sources.image_path);
    if (sources.is_image_hidden) {
        check(hutch__overlay_set_opaque(top, merge->xattr_prefix));
        check(!redirect || hutch__overlay_clear_redirect(top, merge->xattr_prefix));
    } else if (strcmp(image_path, below_path) != 0) {
        check_redirect(hutch__overlay_set_redirect(top, merge->xattr_prefix, image_path));
    }
    hutch__buf_clear(&sources.image_path);
    return sources.below;
}

/* Moves each entry of `below` whose name `top` lacks, and closes `below`. */
static void move_missing_entries(int top, int below)
{
    DIR *listing = open_listing(below);
    for (const struct dirent *entry = next_entry(listing); entry; entry = next_entry(listing)) {
        struct stat status;
        if (fstatat(top, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            check(errno == ENOENT && renameat(below, entry->d_name, top, entry->d_name) == 0);
    }
    closedir(listing);
}

/* Closes both descriptors. `below` may be -1: a directory that has nothing in the layer below may
 * still hold a renamed one that has. */
/* NOLINTNEXTLINE(misc-no-recursion): descriptors run out before the stack does */
static void merge_directory(const struct merge *merge, int top, int below)
{
    struct stat status;
    check(fstat(top, &status) == 0);
    DIR *listing = open_listing(top);
    for (const struct dirent *entry = next_entry(listing); entry; entry = next_entry(listing)) {
        if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
            continue;
        int child = open_directory(top, entry->d_name);
        check(child >= 0 || errno == ENOTDIR);
        if (child >= 0)
            merge_directory(merge, child, bypass_layer_below(merge, child, entry->d_name, below));
    }
    /* This comes last, so that the loop above meets only the top layer's own directories. */
    if (below >= 0)
        move_missing_entries(top, below);
    /* Reading the directory and moving entries into it have changed its times. */
    const struct timespec times[] = { status.st_atim, status.st_mtim };
    check(futimens(top, times) == 0);
    closedir(listing);
}

void merge_layers(const struct step *step)
{
    int top = open_directory(AT_FDCWD, step_text(step, "top"));
    check(top >= 0);
    int below = open_directory(AT_FDCWD, step_text(step, "below"));
    check(below >= 0);
    const struct merge merge = { .below_root = below,
                                 .xattr_prefix = step_text(step, "xattr_prefix") };
    merge_directory(&merge, top, below);
}
