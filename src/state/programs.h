/* The programs that the library carries inside itself. */
#pragma once

#include "base/path.h"

struct hutch__program {
    const char *name;
    const char *cpu; /* as uname spells it */
    const char *hash;
    const unsigned char *bytes;
    size_t size;
};

/* The build generates these. `hutch__guests` has one guest for each CPU that the build supports,
 * and ends with NULL. Its first entry is for the host's CPU. */
extern const struct hutch__program *const hutch__guests[];
extern const struct hutch__program hutch__program_shim;
extern const struct hutch__program hutch__program_gateway;
extern const struct hutch__program hutch__program_git;

/* Returns the guest for that CPU, or NULL if this build has none. */
const struct hutch__program *hutch__guest_for(const char *cpu);
/* Writes the program to a directory of its own under `home`, unless it is already there, and gives
 * that directory. The directory is named after the program's hash, so an upgrade never overwrites a
 * program that a running sandbox uses. */
int hutch__program_write_out(const struct hutch__program *program, const char *home,
                             struct hutch__path *directory, hutch_error **err);
/* Whether `text` has the form of a program's hash. */
bool hutch__is_program_hash(const char *text);
/* Writes the program to the directory of `hash`, unless a file of its name is there. That hash may
 * be an earlier version's, whose bytes this library does not have, so it gets this version. */
int hutch__program_restore(const struct hutch__program *program, const char *home, const char *hash,
                           hutch_error **err);
