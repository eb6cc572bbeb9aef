#include "fuzz/fuzz.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

void check_outcome(int code, hutch_error **error)
{
    if (code < 0) {
        require(hutch_error_code(*error) == code && *hutch_error_message(*error));
        for (const char *c = hutch_error_message(*error); *c; c++)
            require((unsigned char)*c >= ' ');
    }
    hutch__error_clear(error);
}

static void remove_at(int parent, const char *name) /* NOLINT(misc-no-recursion) */
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return;
    fchmodat(parent, name, 0700, 0);
    DIR *directory = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    require(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_at(dirfd(directory), entry->d_name);
    closedir(directory);
    require(unlinkat(parent, name, AT_REMOVEDIR) == 0);
}

void remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path);
}

static void remove_scratch(void)
{
    remove_tree(scratch());
}

const char *scratch(void)
{
    static char path[] = "/tmp/hutch-fuzz-XXXXXX";
    static bool made;
    if (!made) {
        require(mkdtemp(path) && atexit(remove_scratch) == 0);
        setenv("HUTCH_HOME", hutch__path("%s/home", path).text, 1);
    }
    made = true;
    return path;
}
