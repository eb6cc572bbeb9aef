#include "review/root/git_files.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/ignore/list.h"
#include "base/text.h"
#include "review/git/ignore/read.h"

/* An engine that has failed once keeps failing, so the diff reports that failure later. */
static int errno_of(int code)
{
    if (code == HUTCH_ENOMEM)
        return ENOMEM;
    return code == HUTCH_ELIMIT ? ELOOP : EIO;
}

static int resolve(const struct hutch__root *root, enum hutch__root_tree tree,
                   const char *directory, const char *name, char **out)
{
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", *name == '/' ? "" : directory, name);
    if (!path)
        return ENOMEM;
    struct hutch__root_resolution resolution = { .tree = tree };
    int r = hutch__root_resolve(root, &resolution, path, NULL);
    *out = strdup(hutch__buf_text(&resolution.path));
    hutch__buf_clear(&resolution.path);
    if (!*out)
        return ENOMEM;
    return r < 0 ? errno_of(r) : 0;
}

static int read_real_path(const struct hutch__root *root, enum hutch__root_tree tree,
                          const char *path, size_t max_bytes, struct hutch__buf *out)
{
    HUTCH_AUTO_ROOT_FILE(file);
    int r = *path ? root->open(root->context, tree, path, &file, NULL) : 0;
    if (r < 0)
        return errno_of(r);
    return S_ISREG(file.mode) ? hutch__read_open_file(file.fd, max_bytes, out) : ENOENT;
}

static int read_file(const struct hutch__root *root, enum hutch__root_tree tree,
                     const char *directory, const char *name, size_t max_bytes,
                     struct hutch__buf *out)
{
    HUTCH_AUTO_FREE char *path = NULL;
    int failure = resolve(root, tree, directory, name, &path);
    return failure ? failure : read_real_path(root, tree, path, max_bytes, out);
}

int hutch__root_read_ignore_file(const struct hutch__root *root, const char *directory,
                                 const char *name, int flags, struct hutch__buf *out)
{
    if (!(flags & O_NOFOLLOW))
        return read_file(root, HUTCH_ROOT_OLD, directory, name, HUTCH_IGNORE_FILE_MAX, out);
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", directory, name);
    return path ? read_real_path(root, HUTCH_ROOT_OLD, path, HUTCH_IGNORE_FILE_MAX, out) : ENOMEM;
}

bool hutch__root_read_config(const struct hutch__root *root, const char *common_directory,
                             struct hutch__ignore_config *out)
{
    if (!common_directory)
        return true;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    int failure =
        read_file(root, HUTCH_ROOT_OLD, common_directory, "config", HUTCH_IGNORE_FILE_MAX, &text);
    return failure != ENOMEM && hutch__ignore_config_parse(out, hutch__buf_text(&text));
}

static int check_exists(const struct hutch__root *root, enum hutch__root_tree tree,
                        const char *directory, const char *name)
{
    HUTCH_AUTO_FREE char *path = hutch__text_format("%s/%s", directory, name);
    if (!path)
        return ENOMEM;
    mode_t mode;
    int r = hutch__root_mode(root, tree, path, &mode, NULL);
    if (r < 0)
        return errno_of(r);
    return mode ? 0 : ENOENT;
}

/* Gives the real path that the file `name` in `directory` names after `prefix`. */
static int follow_file(const struct hutch__root *root, enum hutch__root_tree tree,
                       const char *directory, const char *name, const char *prefix, char **out)
{
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    int failure = read_file(root, tree, directory, name, PATH_MAX, &content);
    if (failure)
        return failure;
    if (!content.length || !hutch__text_starts_with(content.data, prefix))
        return EBADMSG;
    char *target = content.data + strlen(prefix);
    target[strcspn(target, "\r\n")] = '\0';
    return resolve(root, tree, directory, target, out);
}

static int find_own_directory(const struct hutch__root *root, enum hutch__root_tree tree,
                              const char *top, char **out)
{
    /* Most directories have no .git, and this finds that out in one step. */
    int failure = check_exists(root, tree, top, ".git");
    if (failure)
        return failure;
    failure = follow_file(root, tree, top, ".git", "gitdir: ", out);
    if (!failure) {
        failure = check_exists(root, tree, *out, "HEAD");
        return failure == ENOENT ? EBADMSG : failure;
    }
    if (failure == ENOENT)
        failure = resolve(root, tree, top, ".git", out);
    return failure ? failure : check_exists(root, tree, *out, "HEAD");
}

int hutch__root_find_repository(const struct hutch__root *root, enum hutch__root_tree tree,
                                const char *top, struct hutch__git_directories *out)
{
    int failure = find_own_directory(root, tree, top, &out->own);
    if (!failure) {
        failure = follow_file(root, tree, out->own, "commondir", "", &out->common);
        if (failure == ENOENT) {
            out->common = strdup(out->own);
            failure = out->common ? 0 : ENOMEM;
        }
    }
    if (failure)
        hutch__git_directories_clear(out);
    return failure;
}

struct git_directory {
    const struct hutch__root *root;
    enum hutch__root_tree tree;
    const char *path;
};

static int read_index_file(const void *context, const char *name, size_t max_bytes,
                           struct hutch__buf *out)
{
    const struct git_directory *directory = context;
    return read_file(directory->root, directory->tree, directory->path, name, max_bytes, out);
}

int hutch__root_read_index(const struct hutch__root *root, enum hutch__root_tree tree,
                           const char *git_directory, struct hutch__index *index, size_t max_bytes)
{
    struct git_directory directory = { .root = root, .tree = tree, .path = git_directory };
    struct hutch__index_files files = { .read = read_index_file, .context = &directory };
    return hutch__index_read_from(index, &files, max_bytes);
}
