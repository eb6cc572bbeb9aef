/* Noticing that a file has changed, without reading it.
 *
 * A stamp is the part of a file's stat() that an edit changes. A fingerprint is one number, made
 * from stamps, that stands for one version of a file, a link or a whole tree. A rename leaves the
 * fingerprint as it is. Both are 0 for a path that does not exist. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct hutch__stamp {
    unsigned long long mode;
    unsigned long long inode;
    unsigned long long size;
    unsigned long long links;
    unsigned long long modified_ns; /* mtime */
    unsigned long long changed_ns;  /* ctime */
};

struct hutch__stamp hutch__stamp_of(const struct stat *status);
bool hutch__stamps_match(const struct hutch__stamp *one, const struct hutch__stamp *other);
/* For a file that has been renamed, which changes its ctime. */
bool hutch__stamps_match_but_for_ctime(const struct hutch__stamp *one,
                                       const struct hutch__stamp *other);

/* A kernel's clock for files ticks at least every 10 ms, so two writes this far apart differ. */
enum { HUTCH_CLOCK_TICK_US = 20000 };

/* One number for the stamp of a file or a link, as a base stores it. It is 0, which matches
 * nothing, for a file that was written so recently that another write could get the same time. */
uint64_t hutch__short_stamp(const struct stat *status);
bool hutch__short_stamps_match_but_for_ctime(uint64_t one, uint64_t other);

/* A tree's fingerprint is the sum of this function's results for its entries. `path` is "" for the
 * top of the tree, and has the form "/a/b" below it. */
uint64_t hutch__fingerprint_entry(const char *path, const struct hutch__stamp *stamp);
/* Gives the fingerprint of the file or tree `name`. Returns false and sets errno if it fails. */
bool hutch__fingerprint(int directory, const char *name, uint64_t *out);
