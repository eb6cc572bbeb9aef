#include "programs/guest/core/defaults.h"

#include <sys/stat.h>

struct defaults defaults;

char *body_load(int fd, struct hutch__reader *in)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    size_t length = (size_t)status.st_size;
    HUTCH_AUTO_FREE char *bytes = malloc(length + 1);
    if (!bytes || pread(fd, bytes, length, 0) != status.st_size)
        return NULL;
    *in = (struct hutch__reader){ .next = bytes, .left = length };
    return HUTCH_TAKE(bytes);
}
