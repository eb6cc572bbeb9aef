#include "review/transaction/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "review/directory.h"

#ifdef __APPLE__
#define renameat2 renameatx_np
#define RENAME_EXCHANGE RENAME_SWAP
#define RENAME_NOREPLACE RENAME_EXCL
#endif

/* NFS, for one, takes no flags. */
static bool is_unsupported(int cause)
{
    return cause == EINVAL || cause == ENOTSUP || cause == ENOSYS;
}

bool hutch__exchange_names(int directory, const char *one, const char *other)
{
    if (renameat2(directory, one, directory, other, RENAME_EXCHANGE) == 0)
        return true;
    if (is_unsupported(errno))
        errno = EOPNOTSUPP;
    return false;
}

bool hutch__rename_to_free_name(int directory, const char *from, const char *to)
{
    if (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0)
        return true;
    struct stat status;
    if (!is_unsupported(errno) || hutch__look(directory, to, &status) < 0)
        return false;
    errno = EEXIST;
    return !status.st_mode && renameat(directory, from, directory, to) == 0;
}

bool hutch__sync_file_system(int fd)
{
#ifdef __APPLE__
    errno = fsync_volume_np(fd, SYNC_VOLUME_FULLSYNC | SYNC_VOLUME_WAIT);
    return errno == 0;
#else
    return syncfs(fd) == 0;
#endif
}
