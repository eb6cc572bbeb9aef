/* The list of what an apply is doing to one project. It is a file at the project's top, so that any
 * later call finds it, whatever its sandbox or HUTCH_HOME, and it holds all that a rollback needs.
 * Only the holder of the project's lock touches it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/digest.h"

enum { HUTCH_JOURNAL_TOKEN_DIGITS = 16 };

/* The journal's name, and the beginning of the name of each temporary file in a project. */
#define HUTCH_JOURNAL_NAME ".hutch-apply"

enum hutch__step_kind {
    HUTCH_STEP_SWAP = 's',      /* a file, link or tree changes places with the staged one */
    HUTCH_STEP_OVERWRITE = 'w', /* a file is written in place, to keep its inode */
    HUTCH_STEP_CHMOD = 'm',
};

/* What an apply does to one path of the project. review/scan/stamp.h explains fingerprints. */
struct hutch__step {
    enum hutch__step_kind kind;
    char *path;
    uint64_t old_fingerprint; /* of what the host had */
    uint64_t new_fingerprint; /* of what was staged */
    mode_t old_mode;
    mode_t new_mode;
    uint64_t old_modified_ns;
};

/* What has to be done if the apply ends now. */
enum hutch__phase {
    /* Only the temporary files have to be deleted. This is the phase before the first step is done,
     * and after a rollback. */
    HUTCH_PHASE_CLEAN_UP = 'c',
    HUTCH_PHASE_ROLL_BACK = 'r',
    HUTCH_PHASE_COMMITTED = 'd', /* the apply has succeeded; only the clean-up remains */
};

struct hutch__journal {
    int root;            /* the project's top directory; not owned */
    const char *project; /* the path of `root`, for messages */
    int fd;              /* -1 while there is no file */
    enum hutch__phase phase;
    /* A random id of the apply. It is the same in all its journals, and is part of the names of its
     * temporary files. */
    struct hutch__hex token;
    struct hutch__step *steps;
    size_t count;
    size_t capacity;
};

void hutch__journal_clear(struct hutch__journal *journal);
/* Takes a copy of the step's path. */
int hutch__journal_add(struct hutch__journal *journal, struct hutch__step step, hutch_error **err);

/* The create, save and set_phase functions return false and set errno if they fail. Creating fails
 * with EEXIST if a file has the journal's name already. */
bool hutch__journal_create(struct hutch__journal *journal);
/* Rewrites the journal's file. The records keep their size, so this needs no more disk space. */
bool hutch__journal_save(const struct hutch__journal *journal);
/* Returns once the new phase is on the disk. */
bool hutch__journal_set_phase(struct hutch__journal *journal, enum hutch__phase phase);
void hutch__journal_remove(struct hutch__journal *journal);

bool hutch__journal_exists(int root);
/* Reads the project's journal. It leaves `fd` at -1 if there is none, or if the caller may not
 * write to it. It also does so for a file that cannot be trusted: one that belongs to neither the
 * caller nor the project's owner, or that was copied here and not written by an apply. */
int hutch__journal_load(struct hutch__journal *journal, hutch_error **err);
