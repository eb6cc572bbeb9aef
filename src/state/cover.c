#include "state/cover.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

const char *hutch__path_below(const char *path, const char *directory)
{
    struct stat wanted;
    if (stat(directory, &wanted) < 0)
        return NULL;
    /* The first prefix is "/", and each later one ends with a whole name. */
    size_t length = 1;
    for (;;) {
        struct stat status;
        const char *rest = path + length + strspn(path + length, "/");
        if (stat(hutch__path("%.*s", (int)length, path).text, &status) == 0 &&
            status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino)
            return rest;
        if (!*rest)
            return NULL;
        length = (size_t)(rest - path) + strcspn(rest, "/");
    }
}

int hutch__cover_make_directory(const char *home, struct hutch__path *out, hutch_error **err)
{
    *out = hutch__path("%s/empty", home);
    return hutch__directory_make(out->text, 0700, err);
}
