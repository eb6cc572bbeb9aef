/* A review volume is an overlay: the host's directory below, and the sandbox's private layer above.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "review/directory.h"

struct hutch__volume {
    const char *source; /* the real path on the host */
    struct hutch__path target;
    const char *shown_as;         /* what a path in a diff begins with; may be empty */
    struct hutch__path directory; /* holds `upper`, `baseline` and `pending` */
    const hutch_cancel *cancel;
    int host;
    int upper; /* -1 while it is missing, which is as good as empty */
    /* The paths that a call is about: true for one with all below it, false for a directory on the
     * way to one, and null for one whose stamp alone is to be renewed. The whole volume is "". */
    json_t *wanted;
};

int hutch__volume_open(struct hutch__volume *volume, hutch_error **err);
/* Opens `upper` again, after someone may have dropped the layer. */
int hutch__volume_open_layer(struct hutch__volume *volume, hutch_error **err);
void hutch__volume_clear(struct hutch__volume *volume);
/* `path` is relative and tidy. */
int hutch__volume_want(struct hutch__volume *volume, const char *path, hutch_error **err);
/* Wants only the stamp of `path` to be renewed, and nothing below it. */
int hutch__volume_want_stamp(struct hutch__volume *volume, const char *path, hutch_error **err);
/* Whether `path` is a wanted one or lies below one. */
bool hutch__volume_covers(const struct hutch__volume *volume, const char *path);
