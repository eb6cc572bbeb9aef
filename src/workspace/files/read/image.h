/* Recognises the pictures that models accept, and checks their outer structure. The bytes come
 * from the sandbox, so they are not trusted. No pixel is decoded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hutch__image {
    const char *name; /* such as "PNG" */
    const char *mime_type;
    uint32_t width; /* this and `height` are 0 if the bytes do not say */
    uint32_t height;
    bool
        is_complete; /* whether it has picture data, and reaches the end that its format asks for */
};

/* Returns false unless the bytes begin as PNG, JPEG, GIF or WebP does. */
bool hutch__image_inspect(const char *bytes, size_t length, struct hutch__image *out);
