#include "overlay/source.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "overlay/format.h"

/* The overlay's upper directory, which this file calls the layer. */
struct layer {
    struct hutch__source source; /* must be the first member */
    struct hutch__path path;
    const char *xattr_prefix;
    bool may_chown;
};

static const struct layer *layer_of(const struct hutch__source *source)
{
    return (const struct layer *)source;
}

static int layer_open(struct hutch__source *source, hutch_error **err)
{
    const char *path = layer_of(source)->path.text;
    hutch__close(&source->root);
    source->root = hutch__open_directory(AT_FDCWD, path);
    if (source->root < 0 && errno != ENOENT)
        return hutch__fail_errno(err, "cannot open '%s'", path);
    return 0;
}

static void layer_free(struct hutch__source *source)
{
    hutch__close(&source->root);
    free(source);
}

static bool layer_list(const struct hutch__source *source, int directory, struct hutch__names *out)
{
    (void)source;
    return hutch__names_read(directory, out);
}

static bool layer_stat(const struct hutch__source *source, int directory, const char *name,
                       struct hutch__source_entry *out)
{
    (void)source;
    if (!hutch__stat_entry(directory, name, &out->status))
        return false;
    out->is_deleted = hutch__overlay_is_whiteout(&out->status);
    if (out->is_deleted)
        out->status = (struct stat){ 0 };
    return true;
}

static bool layer_hides(const struct hutch__source *source, int directory)
{
    return hutch__overlay_is_opaque(directory, layer_of(source)->xattr_prefix);
}

static bool layer_is_copy(const struct hutch__source *source, int directory)
{
    return hutch__overlay_has_origin(directory, layer_of(source)->xattr_prefix);
}

/* Refuses a path below a directory that the sandbox has replaced with a file or a symbolic link. */
static int layer_check_drop(const struct hutch__source *source, const char *path, hutch_error **err)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        struct hutch__path ancestor = hutch__path("%.*s", (int)(slash - path), path);
        const char *name;
        HUTCH_AUTO_CLOSE int parent = hutch__open_parent(source->root, ancestor.text, &name);
        struct hutch__source_entry entry;
        if (layer_stat(source, parent, name, &entry) && entry.status.st_mode &&
            !S_ISDIR(entry.status.st_mode))
            return hutch__fail(err, HUTCH_EINVALID,
                               "the sandbox has no directory at '%s' any more; discard what it has "
                               "put there, and not a part of the directory",
                               ancestor.text);
    }
    return 0;
}

/* An opaque directory hides all of the project's names at once. This hides each name by itself
 * instead, so that one of them can be shown again. It returns false and sets errno if it fails. */
static bool replace_opacity_with_whiteouts(const struct layer *layer, int in_layer, int in_project)
{
    HUTCH_AUTO_NAMES(hidden);
    HUTCH_AUTO_WRITE_ACCESS(writable, in_layer);
    if (!hutch__names_read(in_project, &hidden))
        return false;
    for (size_t i = 0; i < hidden.count; i++) {
        const char *name = hidden.items[i];
        if (!hutch__overlay_make_whiteout(in_layer, name) && errno != EEXIST)
            return false;
        /* A whiteout or a file hides the name. A directory does so only if it is opaque. */
        HUTCH_AUTO_CLOSE int child = hutch__open_directory(in_layer, name);
        if (child < 0 && errno == ENOTDIR)
            continue;
        HUTCH_AUTO_WRITE_ACCESS(writable_child, child);
        if (child < 0 || !hutch__overlay_set_opaque(child, layer->xattr_prefix))
            return false;
    }
    return hutch__overlay_clear_opaque(in_layer, layer->xattr_prefix);
}

/* Turns the whiteout of a directory into an empty opaque directory, which hides the same files.
 * `in_project` is the project's directory at that path, or -1. It returns false and sets errno if
 * it fails. ENOTDIR means that `name` is not the whiteout of a directory. */
static bool restore_directory(const struct layer *layer, int parent, const char *name,
                              int in_project)
{
    if (in_project < 0) {
        errno = ENOTDIR;
        return false;
    }
    struct stat entry;
    struct stat original;
    if (!hutch__stat_entry(parent, name, &entry) || fstat(in_project, &original) < 0)
        return false;
    if (!hutch__overlay_is_whiteout(&entry)) {
        errno = ENOTDIR;
        return false;
    }
    HUTCH_AUTO_WRITE_ACCESS(writable, parent);
    if (unlinkat(parent, name, 0) < 0 || mkdirat(parent, name, 0700) < 0)
        return false;
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(parent, name);
    if (!hutch__overlay_set_opaque(directory, layer->xattr_prefix))
        return false;
    if (layer->may_chown && fchown(directory, original.st_uid, original.st_gid) < 0)
        return false;
    return fchmod(directory, original.st_mode & 07777) == 0;
}

/* Returns false and sets errno if it fails. A missing entry is a success. */
static bool move_to_trash(int parent, const char *name, const char *trash)
{
    /* To move a directory, a normal user must be able to write to it. */
    HUTCH_AUTO_CLOSE int directory = hutch__open_directory(parent, name);
    if (directory < 0 && errno == EACCES)
        fchmodat(parent, name, 0700, 0);
    HUTCH_AUTO_WRITE_ACCESS(writable_parent, parent);
    HUTCH_AUTO_WRITE_ACCESS(writable_directory, directory);
    return renameat(parent, name, AT_FDCWD, trash) == 0 || errno == ENOENT;
}

static int fail_to_drop(const char *path, hutch_error **err)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    return hutch__fail(err, is_full ? HUTCH_ENO_SPACE : HUTCH_ESYSTEM,
                       "cannot drop '%s' from the sandbox's layer (%s); %s", path, strerror(errno),
                       is_full ? "first discard a file that the sandbox has added"
                               : "make its directory writable inside the sandbox");
}

static int layer_drop(const struct hutch__source *source, const struct hutch__drop_request *request,
                      hutch_error **err)
{
    if (source->root < 0)
        return 0;
    const struct layer *layer = layer_of(source);
    const char *rest = request->path;
    HUTCH_AUTO_CLOSE int in_layer = hutch__open_directory(source->root, ".");
    HUTCH_AUTO_CLOSE int in_project = hutch__open_directory(request->project, ".");
    for (const char *slash = strchr(rest, '/'); slash; slash = strchr(rest, '/')) {
        struct hutch__path name = hutch__path("%.*s", (int)(slash - rest), rest);
        HUTCH_AUTO_CLOSE int layer_parent = in_layer;
        HUTCH_AUTO_CLOSE int project_parent = in_project;
        in_project = hutch__open_directory(project_parent, name.text);
        in_layer = hutch__open_directory(layer_parent, name.text);
        if (in_layer < 0 && errno == ENOTDIR && request->restores_parents &&
            restore_directory(layer, layer_parent, name.text, in_project))
            in_layer = hutch__open_directory(layer_parent, name.text);
        /* If the layer has no directory here, it has nothing at the path either. */
        if (in_layer < 0 && (errno == ENOENT || errno == ENOTDIR))
            return 0;
        if (in_layer < 0)
            return fail_to_drop(request->path, err);
        if (layer_hides(source, in_layer) &&
            !replace_opacity_with_whiteouts(layer, in_layer, in_project))
            return fail_to_drop(request->path, err);
        rest = slash + 1;
    }
    if (!move_to_trash(in_layer, rest, request->trash))
        return fail_to_drop(request->path, err);
    return 0;
}

static int layer_drop_all(struct hutch__source *source, const char *trash, hutch_error **err)
{
    const char *path = layer_of(source)->path.text;
    if (rename(path, trash) < 0)
        return hutch__fail_errno(err, "cannot drop the layer '%s'", path);
    hutch__close(&source->root);
    return 0;
}

static const struct hutch__source_ops layer_ops = {
    .open = layer_open,
    .free = layer_free,
    .list = layer_list,
    .stat = layer_stat,
    .hides = layer_hides,
    .is_copy = layer_is_copy,
    .check_drop = layer_check_drop,
    .drop = layer_drop,
    .drop_all = layer_drop_all,
};

struct hutch__source *hutch__overlay_source_new(const char *directory, const char *xattr_prefix,
                                                bool may_chown)
{
    struct layer *layer = malloc(sizeof(*layer));
    if (!layer)
        return NULL;
    layer->source = (struct hutch__source){ .ops = &layer_ops, .root = -1 };
    layer->path = hutch__path("%s/upper", directory);
    layer->xattr_prefix = xattr_prefix;
    layer->may_chown = may_chown;
    return &layer->source;
}

/* Removes the origin (see format.h) of everything below `name` that is not a directory. This runs
 * at every start, so to save time it uses the types that readdir() gives, and calls no stat(). */
/* NOLINTNEXTLINE(misc-no-recursion): to HUTCH_REVIEW_DEPTH_MAX */
static void remove_origins(const struct layer *layer, int parent, const char *name, unsigned depth)
{
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(parent, name);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return;
    int directory = hutch__take_fd(&fd);
    bool holds_origins = hutch__overlay_holds_origins(directory, layer->xattr_prefix);
    for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (entry->d_type != DT_DIR && holds_origins)
            hutch__overlay_remove_origin(directory, entry->d_name, layer->xattr_prefix);
        else if (entry->d_type == DT_DIR && depth < HUTCH_REVIEW_DEPTH_MAX)
            remove_origins(layer, directory, entry->d_name, depth + 1);
    }
    closedir(stream);
}

int hutch__overlay_source_prepare_mount(const struct hutch__source *source, int project,
                                        hutch_error **err)
{
    const struct layer *layer = layer_of(source);
    /* A copied file's origin names the project's inode. If the host has renamed that file since, as
     * an editor does for a backup, the overlay takes the two names for one file, and a write to
     * either overwrites the other. So the layer's files lose their origins before each mount. */
    if (hutch__overlay_follows_origins(layer->xattr_prefix))
        remove_origins(layer, source->root, ".", 0);

    /* The top of an overlay shows the mode and the owner of its upper directory. */
    const char *path = layer->path.text;
    HUTCH_TRY(hutch__directory_make(path, 0700, err));
    struct stat top;
    if (fstat(project, &top) < 0 || chmod(path, (top.st_mode & 07777) | 0700) < 0 ||
        (layer->may_chown && chown(path, top.st_uid, top.st_gid) < 0))
        return hutch__fail_errno(err, "cannot prepare '%s'", path);
    return 0;
}
