/* A review volume is an overlay: the host's directory below, and the sandbox's private layer above.
 * The sandbox chooses every name in the layer, so both trees are entered one name at a time from a
 * descriptor, and no link is ever followed. */
#pragma once

#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"

enum { HUTCH_REVIEW_DEPTH_MAX = 200 };

struct hutch__volume {
    const char *source; /* the real path on the host */
    struct hutch__path target;
    const char *shown_as;         /* what a path in a diff begins with; may be empty */
    struct hutch__path directory; /* holds `upper` and `baseline` */
    char draft[32];               /* the name under which apply writes a file before its rename */
    const hutch_cancel *cancel;
    int host;
    int upper; /* -1 while it is missing, which is as good as empty */
    /* The paths that a call is about: true for one with all below it, false for a directory on the
     * way to one, and null for such a directory that an apply has made. The whole volume is "". */
    json_t *wanted;
};

int hutch__volume_open(struct hutch__volume *volume, hutch_error **err);
void hutch__volume_clear(struct hutch__volume *volume);
/* `path` is relative and tidy. */
int hutch__volume_want(struct hutch__volume *volume, const char *path, hutch_error **err);
/* Whether `path` is a wanted one or lies below one. */
bool hutch__volume_covers(const struct hutch__volume *volume, const char *path);

/* These three give -1 and set errno. A `directory` of -1 is an empty one. */
int hutch__enter(int directory, const char *name);
/* The directory that holds `path`, and in *name its last part. */
int hutch__enter_parent(int root, const char *path, const char **name);
/* What is missing has the mode 0. */
int hutch__look(int directory, const char *name, struct stat *status);

/* All of a directory's names, sorted by their bytes. False sets errno. */
bool hutch__names_read(int directory, struct hutch__listing *out);
/* Adds a name to a relative path, and returns the length to cut it back to. */
size_t hutch__trail_push(struct hutch__buf *trail, const char *name);
void hutch__trail_pop(struct hutch__buf *trail, size_t length);

/* A normal user has to make a read-only directory writable for a moment. A -1 is left alone. */
struct hutch__leeway {
    int directory;
    mode_t mode;
};
struct hutch__leeway hutch__leeway_take(int directory);
void hutch__leeway_end(struct hutch__leeway *leeway);
#define HUTCH_AUTO_LEEWAY(name, directory)                                                         \
    HUTCH_CLEANUP(hutch__leeway_end) struct hutch__leeway name = hutch__leeway_take(directory)
