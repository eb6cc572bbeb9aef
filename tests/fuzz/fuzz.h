/* Each *_fuzz.c has libFuzzer's entry point. replay.c stands in for libFuzzer. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Whatever the input, a failure has its code and one printable line. Clears the error. */
void check_outcome(int code, hutch_error **error);
/* A private directory, which is also HUTCH_HOME's parent. */
const char *scratch(void);
void remove_tree(const char *path);
