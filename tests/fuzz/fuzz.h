/* What the fuzz targets share. Each *_fuzz.c defines libFuzzer's entry point, and replay.c stands
 * in for libFuzzer in an ordinary build. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json/json.h"
#include "base/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Checks that a failure has its code and a message of one printable line, and clears the error. */
void check_outcome(int code, hutch_error **error);
/* Returns a private directory, which is also the parent of HUTCH_HOME. */
const char *scratch(void);
void remove_tree(const char *path);
