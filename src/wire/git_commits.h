/* The values in the requests to hutch-git that are about commits. */
#pragma once

/* What an id means to the request "find-new-commit". */
enum hutch__git_role {
    /* It is new, unless the host has it or a fetched commit leads to it. */
    HUTCH_GIT_ROLE_TIP,
    /* The same, but only if its commit is among those that were made here. */
    HUTCH_GIT_ROLE_TIP_IF_MADE_HERE,
    HUTCH_GIT_ROLE_MADE_HERE,
    HUTCH_GIT_ROLE_FETCHED,
};

/* The modes of a tree's entries. */
enum {
    HUTCH_GIT_MODE_TREE = 0040000,
    HUTCH_GIT_MODE_FILE = 0100644,
    HUTCH_GIT_MODE_OLD_FILE = 0100664,
    HUTCH_GIT_MODE_PROGRAM = 0100755,
    HUTCH_GIT_MODE_LINK = 0120000,
    HUTCH_GIT_MODE_SUBMODULE = 0160000,
};
