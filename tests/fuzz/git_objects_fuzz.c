/* Reads the input as each thing that hutch parses of a sandbox's repository by itself: a commit, a
 * tree, a pointer of Git LFS, and the config of a directory that may have been forged. */
#include "fuzz/fuzz.h"
#include "programs/git/commits/format.h"
#include "review/directory.h"
#include "review/git/repository/config.h"

static void read_as_tree(struct hutch__reader in)
{
    const char *name;
    if (check_tree(in, &name))
        return;
    struct tree_entry entry;
    while (read_tree_entry(&in, &entry))
        require(!hutch__is_under_git(entry.name) && strcmp(entry.name, "..") != 0);
    require(!in.failed && !in.left);
}

static void read_as_config(struct hutch__reader in)
{
    HUTCH_AUTO_FREE char *text = strndup(in.next, in.left);
    require(text);
    HUTCH_AUTO_GIT_CONFIG(config, text);
    while (hutch__git_config_next(&config))
        require(config.start < config.next);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hutch__reader in = { .next = size ? (const char *)data : "", .left = size };
    check_commit(in);
    require(read_commit_time(in) >= 0);
    read_as_tree(in);
    char id[LFS_ID_DIGITS + 1];
    require(!read_lfs_pointer(in, id) || strlen(id) == LFS_ID_DIGITS);
    read_as_config(in);
    return 0;
}
