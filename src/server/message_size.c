#include "server/message_size.h"

#include <ctype.h>

enum { VALUE_BYTES = 320 };

/* Every value but the outermost follows a comma, or is the first in its brackets. */
size_t message_count_values(const char *line, size_t length)
{
    size_t count = 1;
    bool in_string = false;
    bool after_opening = false;
    for (size_t i = 0; i < length; i++) {
        char byte = line[i];
        if (in_string) {
            if (byte == '\\')
                i++;
            in_string = byte != '"';
        } else if (!isspace((unsigned char)byte)) {
            if (byte == ',' || (after_opening && byte != ']' && byte != '}'))
                count++;
            after_opening = byte == '[' || byte == '{';
            in_string = byte == '"';
        }
    }
    return count;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser allows 2048 levels */
size_t message_memory_bytes(json_t *value)
{
    size_t bytes = VALUE_BYTES + json_string_length(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        bytes += message_memory_bytes(json_array_get(value, i));
    for (void *i = json_object_iter(value); i; i = json_object_iter_next(value, i))
        bytes += json_object_iter_key_len(i) + message_memory_bytes(json_object_iter_value(i));
    return bytes;
}
