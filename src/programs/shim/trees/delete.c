#include "programs/shim/trees/delete.h"

#include <ftw.h>
#include <string.h>

enum { OPEN_DIRECTORIES_MAX = 4096 };

static int delete_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)place;
    return type == FTW_DP ? rmdir(path) : unlink(path);
}

void delete_tree(const struct step *step)
{
    const char *path = step_text(step, "path");
    if (nftw(path, delete_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS) < 0)
        die("cannot delete '%s': %s", path, strerror(errno));
}
