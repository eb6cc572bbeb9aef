/* What stat() tells of a file, which is enough to notice that it has been changed. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* All zero for what is missing. */
struct hutch__stamp {
    unsigned long long mode, inode, size, links, modified_ns, changed_ns;
};

struct hutch__stamp hutch__stamp_of(const struct stat *status);
bool hutch__stamps_agree(const struct hutch__stamp *one, const struct hutch__stamp *other);
