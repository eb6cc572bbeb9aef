#include "base/sized.h"

#include <string.h>

enum { SIZE_LIMIT = 4096 };

static int refuse_newer(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "an option is set that libhutch " HUTCH_VERSION
                       " does not know; upgrade the library");
}

int hutch__sized_copy(void *ours, size_t our_size, const void *theirs, hutch_error **err)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof(size_t) || their_size > SIZE_LIMIT || their_size % sizeof(size_t))
        return hutch__fail(
            err, HUTCH_EINVALID,
            "the options struct does not have a valid size; make it with its _INIT macro");
    for (size_t i = our_size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return refuse_newer(err);
    memcpy(ours, theirs, HUTCH_MIN(our_size, their_size));
    return 0;
}

int hutch__flags_check(uint64_t flags, uint64_t known, hutch_error **err)
{
    return flags & ~known ? refuse_newer(err) : 0;
}
