/* The few settings of the host's git that bear on what is ignored; see git-config(1). They are read
 * here, and not by hutch-git, so that a sandbox's command is not followed by a process. */
#pragma once

#include "base/buf.h"

struct hutch__ignore_config {
    struct hutch__buf excludes_file; /* It is empty for none, and may be relative. */
    bool ignores_case;
    bool is_precomposed;
    bool has_worktree_config;
};

/* Reads the system's, the user's and the repository's files, and those that they include. A file
 * that cannot be read is skipped. The two directories are real paths, and both are NULL if there is
 * no repository. It returns false if memory runs out. */
bool hutch__ignore_config_read(struct hutch__ignore_config *config, const char *git_directory,
                               const char *common_directory);
/* Takes the settings from the text of one file, and reads no other. A "~/" stays as it is. */
bool hutch__ignore_config_parse(struct hutch__ignore_config *config, const char *text);
void hutch__ignore_config_clear(struct hutch__ignore_config *config);
