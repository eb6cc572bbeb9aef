/* Reading the text of a git config file; see git-config(1). No file that it includes is read. */
#pragma once

#include "base/buf.h"

struct hutch__git_config {
    const char *next; /* the caller sets this to the text, and zeroes the rest */
    /* The setting that was read last. It lies in the text from `start` to `next`. */
    const char *start;
    struct hutch__buf section;
    struct hutch__buf subsection;
    struct hutch__buf key;
    struct hutch__buf value;
    bool is_out_of_memory;
};

/* Reads the next setting. It returns false at the end of the text, or if memory runs out. */
bool hutch__git_config_next(struct hutch__git_config *config);
/* Compares the names in any case, and does not look at the subsection. */
bool hutch__git_config_is(const struct hutch__git_config *config, const char *section,
                          const char *key);
void hutch__git_config_clear(struct hutch__git_config *config);
#define HUTCH_AUTO_GIT_CONFIG(name, text)                                                          \
    HUTCH_CLEANUP(hutch__git_config_clear) struct hutch__git_config name = { .next = (text) }

/* Returns the last value of a setting in the config of a git directory, as a string from malloc().
 * It returns NULL if there is none, or if the config cannot be read. */
char *hutch__git_config_get(int git_dir, const char *section, const char *key);
