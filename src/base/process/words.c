#include "base/process/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void hutch__words_add(struct hutch__words *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *word;
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    if (length < 0) {
        words->bytes.failed = true;
        return;
    }
    hutch__buf_append(&words->bytes, word, (size_t)length + 1);
    words->count++;
    free(word);
}

void hutch__words_split(struct hutch__words *words, const char *literal)
{
    while (*literal) {
        int length = (int)strcspn(literal, " ");
        hutch__words_add(words, "%.*s", length, literal);
        literal += length;
        if (*literal == ' ')
            literal++;
    }
}

void hutch__words_extend(struct hutch__words *words, const struct hutch__words *more)
{
    hutch__buf_append(&words->bytes, more->bytes.data, more->bytes.length);
    words->bytes.failed |= more->bytes.failed;
    words->count += more->count;
}

void hutch__words_extend_with_prefix(struct hutch__words *words, const char *prefix,
                                     const struct hutch__words *more)
{
    if (more->bytes.failed) {
        words->bytes.failed = true;
        return;
    }
    const char *word = more->bytes.data;
    for (size_t i = 0; i < more->count; i++) {
        hutch__words_add(words, "%s%s", prefix, word);
        word += strlen(word) + 1;
    }
}

const char **hutch__words_array(const struct hutch__words *words)
{
    const char **array = words->bytes.failed ? NULL : calloc(words->count + 1, sizeof(*array));
    const char *next = words->bytes.data;
    for (size_t i = 0; array && i < words->count; i++) {
        array[i] = next;
        next += strlen(next) + 1;
    }
    return array;
}

void hutch__words_clear(struct hutch__words *words)
{
    hutch__buf_clear(&words->bytes);
    words->count = 0;
}
