#include "review/stamp.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

static unsigned long long nanoseconds(struct timespec time)
{
    return (unsigned long long)time.tv_sec * 1000000000 + (unsigned long long)time.tv_nsec;
}

struct hutch__stamp hutch__stamp_of(const struct stat *status)
{
    /* What a directory holds has stamps of its own. */
    if (S_ISDIR(status->st_mode))
        return (struct hutch__stamp){ status->st_mode };
    return (struct hutch__stamp){ status->st_mode,
                                  status->st_ino,
                                  (unsigned long long)status->st_size,
                                  status->st_nlink,
                                  nanoseconds(status->st_mtim),
                                  nanoseconds(status->st_ctim) };
}

bool hutch__stamps_agree(const struct hutch__stamp *one, const struct hutch__stamp *other)
{
    /* A hard link that comes or goes elsewhere moves the time of change too. */
    return one->mode == other->mode && one->inode == other->inode && one->size == other->size &&
           one->modified_ns == other->modified_ns &&
           (one->changed_ns == other->changed_ns || one->links != other->links);
}
