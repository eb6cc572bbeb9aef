#include "base/words.h"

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

void hutch__words_add_option(struct hutch__words *words, const json_t *options, const char *key,
                             const char *flag)
{
    const json_t *value = json_object_get(options, key);
    if (json_is_true(value))
        hutch__words_add(words, "--%s", flag);
    if (json_is_string(value))
        hutch__words_add(words, "--%s=%s", flag, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        hutch__words_add(words, "--%s=%s", flag, json_string_value(json_array_get(value, i)));
    HUTCH_AUTO_FREE char *number = NULL;
    if (json_is_number(value) && hutch__json_dump(value, &number, NULL) < 0)
        words->bytes.failed = true;
    if (number)
        hutch__words_add(words, "--%s=%s", flag, number);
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
