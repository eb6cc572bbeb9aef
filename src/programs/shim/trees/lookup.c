#include "programs/shim/trees/lookup.h"

#include <fcntl.h>
#include <string.h>

#include "base/buf.h"
#include "overlay/format.h"
#include "programs/shim/step.h"

enum { DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

_Noreturn void die_reading_layers(void)
{
    die("%s", strerror(errno));
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        die_reading_layers();
    return memory;
}

static char *copy_text(const char *text, size_t length)
{
    return memcpy(allocate(length + 1, 1), text, length);
}

static bool is_dot_or_dot_dot(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool errno_means_missing(void)
{
    return errno == ENOENT || errno == ENAMETOOLONG;
}

void layer_stack_open(struct layer_stack *stack, char *const *paths, const char *xattr_prefix)
{
    *stack = (struct layer_stack){ .xattr_prefix = xattr_prefix };
    while (paths[stack->count])
        stack->count++;
    stack->root.parts = allocate(stack->count + 1, sizeof(int));
    for (size_t i = 0; i < stack->count; i++) {
        stack->root.parts[i] = open(paths[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (stack->root.parts[i] < 0)
            die("cannot open '%s': %s", paths[i], strerror(errno));
    }
}

/* What one layer tells the search in the layers below it. */
struct search {
    /* One name among the parts of the parent, or a path from the root in the form of a redirect. */
    struct hutch__buf path;
    bool has_ended;
};

/* Opens `name` in `parent`, a directory of one layer or -1, and extends the search's path. */
static int search_name(const struct layer_stack *stack, struct search *search, int parent,
                       const char *separator, const char *name)
{
    int directory = parent < 0 ? -1 : openat(parent, name, DIRECTORY_FLAGS);
    if (parent >= 0 && directory < 0 && !errno_means_missing()) {
        if (errno != ENOTDIR && errno != ELOOP)
            die_reading_layers();
        /* A whiteout or any other file hides the directories below it. */
        search->has_ended = true;
    }
    HUTCH_AUTO_FREE char *redirect = NULL;
    if (directory >= 0 && hutch__overlay_is_opaque(directory, stack->xattr_prefix))
        search->has_ended = true;
    else if (directory >= 0 &&
             !hutch__overlay_get_redirect(directory, stack->xattr_prefix, &redirect))
        die("cannot follow the renamed directory '%s' (%s); replace it with a copy of it", name,
            strerror(errno));

    if (redirect && redirect[0] == '/') {
        /* An absolute redirect reaches the lower layers even from inside an opaque directory. */
        search->has_ended = false;
        hutch__buf_clear(&search->path);
        separator = "";
    }
    hutch__buf_printf(&search->path, "%s%s", separator, redirect ? redirect : name);
    if (search->path.failed)
        die("out of memory");
    return directory;
}

/* Returns the directory that one layer has at the search's path, or -1. */
static int search_layer(const struct layer_stack *stack, struct search *search, size_t layer,
                        const struct merged_directory *parent)
{
    HUTCH_AUTO_FREE char *path = copy_text(search->path.data, search->path.length);
    hutch__buf_clear(&search->path);
    if (path[0] != '/')
        return search_name(stack, search, parent->parts[layer], "", path);
    int directory = dup(stack->root.parts[layer]);
    if (directory < 0)
        die_reading_layers();
    char *rest = NULL;
    for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        HUTCH_AUTO_CLOSE int above = directory;
        directory = search_name(stack, search, above, "/", name);
    }
    return directory;
}

static struct merged_directory *open_child(const struct layer_stack *stack,
                                           const struct merged_directory *parent, const char *name,
                                           size_t length)
{
    struct merged_directory *child = allocate(1, sizeof(*child));
    child->name = copy_text(name, length);
    child->parts = allocate(stack->count + 1, sizeof(int));
    struct search search = { .has_ended = is_dot_or_dot_dot(child->name) };
    hutch__buf_append(&search.path, name, length);
    if (search.path.failed)
        die("out of memory");
    for (size_t i = 0; i < stack->count; i++)
        child->parts[i] = search.has_ended ? -1 : search_layer(stack, &search, i, parent);
    hutch__buf_clear(&search.path);
    return child;
}

/* Closes a directory, and those that were opened below it. */
static void close_directories(const struct layer_stack *stack, struct merged_directory *directory)
{
    while (directory) {
        struct merged_directory *child = directory->child;
        for (size_t i = 0; i < stack->count; i++)
            hutch__close(&directory->parts[i]);
        free(directory->parts);
        free(directory->name);
        free(directory);
        directory = child;
    }
}

/* The directories of the last path stay open, because a walk asks for similar paths in a row. */
const struct merged_directory *layer_stack_directory(struct layer_stack *stack, const char *path,
                                                     size_t length)
{
    struct merged_directory *directory = &stack->root;
    for (size_t at = strspn(path, "/"); at < length; at += strspn(path + at, "/")) {
        const char *name = path + at;
        size_t name_length = strcspn(name, "/");
        const struct merged_directory *last = directory->child;
        if (!last || strncmp(last->name, name, name_length) != 0 || last->name[name_length]) {
            close_directories(stack, directory->child);
            directory->child = open_child(stack, directory, name, name_length);
        }
        directory = directory->child;
        at += name_length;
    }
    return directory;
}

int layer_stack_find(const struct layer_stack *stack, const struct merged_directory *directory,
                     const char *name, struct stat *status)
{
    for (size_t i = 0; i < stack->count && !is_dot_or_dot_dot(name); i++) {
        int part = directory->parts[i];
        if (part < 0)
            continue;
        if (fstatat(part, name, status, AT_SYMLINK_NOFOLLOW) == 0) {
            bool is_whiteout = S_ISCHR(status->st_mode) && status->st_rdev == 0;
            if (is_whiteout)
                break;
            return part;
        }
        if (!errno_means_missing())
            die_reading_layers();
    }
    *status = (struct stat){ 0 };
    return -1;
}
