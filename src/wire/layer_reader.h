/* The messages of the shim's step HUTCH_SHIM_READ_LAYERS, with which the library reads the files of
 * a container and of its base without mounting them. A normal user could not read them all.
 *
 * The shim's stdin and stdout are sockets. It answers one request at a time, until its stdin ends.
 * The headers are native structs, since the library runs only its own copy of the shim. A path
 * starts at the container's root, and no symbolic link in it is followed. */
#pragma once

#include <stdint.h>

enum hutch__layer_request_kind {
    /* The answer has the mode of the path, which is 0 if it is missing. A regular file comes as a
     * descriptor, and a symbolic link has its target as the body. */
    HUTCH_LAYERS_OPEN_OLD, /* in the base */
    HUTCH_LAYERS_OPEN_NEW, /* in the container */
    /* The body has each entry of a directory that may differ between the two, sorted by the bytes
     * of the names: the old and the new mode as u32s, and the name as a string of wire/frame.h. */
    HUTCH_LAYERS_LIST,
};

/* The path follows, without a NUL. */
struct hutch__layer_request {
    uint32_t kind;
    uint32_t path_length;
};

/* The body follows. */
struct hutch__layer_answer {
    uint32_t mode;
    uint32_t body_length;
};
