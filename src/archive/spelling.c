#include "archive/spelling.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/buf.h"

struct hutch__spellings {
    struct hutch__buf names; /* each ends in a NUL */
    const char **sorted;
    size_t count;
};

void hutch__spellings_free(struct hutch__spellings *cache)
{
    if (!cache)
        return;
    hutch__buf_clear(&cache->names);
    free(cache->sorted);
    free(cache);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static bool read_names(struct hutch__spellings *spellings, int directory)
{
    HUTCH_AUTO_CLOSE int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return false;
    hutch__take_fd(&fd);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry)
            break;
        hutch__buf_append(&spellings->names, entry->d_name, strlen(entry->d_name) + 1);
        spellings->count++;
    }
    int cause = spellings->names.failed ? ENOMEM : errno;
    closedir(listing);
    errno = cause;
    return cause == 0;
}

static bool sort_names(struct hutch__spellings *spellings)
{
    spellings->sorted = calloc(spellings->count + 1, sizeof(*spellings->sorted));
    if (!spellings->sorted)
        return false;
    const char *name = spellings->names.data;
    for (size_t i = 0; i < spellings->count; i++, name += strlen(name) + 1)
        spellings->sorted[i] = name;
    qsort(spellings->sorted, spellings->count, sizeof(*spellings->sorted), compare_names);
    return true;
}

static bool has_name(const struct hutch__spellings *spellings, const char *name)
{
    return spellings && spellings->sorted &&
           bsearch(&name, spellings->sorted, spellings->count, sizeof(name), compare_names);
}

bool hutch__spellings_find(struct hutch__spellings **cache, int directory, const char *name,
                           bool *is_listed)
{
    *is_listed = has_name(*cache, name);
    if (*is_listed)
        return true;
    /* The entry may be newer than the listing, so the directory is read again. */
    hutch__spellings_free(*cache);
    *cache = calloc(1, sizeof(**cache));
    if (!*cache || !read_names(*cache, directory) || !sort_names(*cache))
        return false;
    *is_listed = has_name(*cache, name);
    return true;
}
