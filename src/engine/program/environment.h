/* Getting `env` to `run` without a value in any argv, and without steering the program itself. */
#pragma once

#include "engine/program/dialect.h"

struct hutch__environment {
    int file;                    /* for the program's descriptor 3; -1 if it needs none */
    struct hutch__words program; /* the program's own environment */
};

int hutch__environment_check(const struct hutch__call *call, hutch_error **err);
/* Adds the flags to `words`. */
int hutch__environment_prepare(struct hutch__environment *out, const struct hutch__call *call,
                               struct hutch__words *words, hutch_error **err);
void hutch__environment_clear(struct hutch__environment *environment);
