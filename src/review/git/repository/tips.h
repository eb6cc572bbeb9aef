/* What a sandbox's repository says of its own commits: which ones it keeps, and which of them it
 * has fetched from elsewhere. A sandbox that lies about this can lose only its own work. */
#pragma once

#include "review/git/repository/location.h"
#include "review/git/repository/refs.h"
#include "wire/git_commits.h"

struct hutch__tip {
    enum hutch__git_role role;
    char id[65];
    char *where; /* for a message, such as "the branch 'fix'"; NULL if the role is not a tip's */
};

struct hutch__tips {
    struct hutch__tip *items;
    size_t count;
    size_t capacity;
    size_t tip_count; /* of the items that have `where` */
};
void hutch__tips_clear(struct hutch__tips *tips);
#define HUTCH_AUTO_TIPS(name) HUTCH_CLEANUP(hutch__tips_clear) struct hutch__tips name = { 0 }

/* Leaves out each tip that the host's ref of the same name has too. */
int hutch__tips_read(int git_dir, const struct hutch__git_location *host, struct hutch__tips *out,
                     hutch_error **err);
