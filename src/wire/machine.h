/* What hutch supplies where an image lacks it. The guest and the transport 'exec' both use this. */
#pragma once

#define HUTCH_DEFAULT_LANG "C.UTF-8"
/* A user whom /etc/passwd does not list is named this, followed by the user's id. */
#define HUTCH_USER_NAME_PREFIX "user"

/* git gives these settings the lowest rank, so those of the user and of a repository win. It would
 * otherwise refuse a project that the host's user owns, and could not commit. And `git gc` would
 * delete what it knows of the host's other worktrees, since it cannot see them from here. */
#define HUTCH_GIT_CONFIG "/etc/gitconfig"
#define HUTCH_GIT_SETTINGS_MARK "# Defaults for a hutch sandbox"
#define HUTCH_GIT_SETTINGS                                                                         \
    HUTCH_GIT_SETTINGS_MARK "\n"                                                                   \
                            "[safe]\n\tdirectory = *\n"                                            \
                            "[gc]\n\tworktreePruneExpire = never\n"                                \
                            "[user]\n\tname = Sandbox\n\temail = sandbox@hutch.invalid\n"
