/* The words of a Dockerfile's instruction. `escape` is the file's escape character. */
#pragma once

#include "base/buf.h"
#include "base/json/json.h"

#define HUTCH_DOCKERFILE_BLANKS " \t"

struct hutch__dockerfile_word {
    const char *text;
    size_t length;
};

/* Takes the next word from *rest, with its quotes. At the end of the line its length is 0. */
struct hutch__dockerfile_word hutch__dockerfile_next_word(const char **rest, char escape);
/* Appends a word without its quotes, and with the values of `variables`, an object of strings. It
 * knows $NAME, ${NAME} and the operators -, + and ?, and returns false for any other form. */
bool hutch__dockerfile_expand(struct hutch__dockerfile_word word, char escape,
                              const json_t *variables, struct hutch__buf *out);
