/* A baseline has the stamp that each path of the project had when its review began, and so shows
 * which paths the host has changed since. One timestamp would not do, since that shows neither a
 * deleted file nor a moved directory.
 *
 * It is the file `baseline` in the volume's state directory. Each record is the six fields of a
 * stamp in hex, the path, and a NUL. The records are in walk order (see review/directory.h), so
 * that a binary search finds one without reading the rest. */
#pragma once

#include "review/scan/stamp.h"
#include "review/volume.h"

struct hutch__baseline {
    char *records;
    size_t size;
};

int hutch__baseline_open(struct hutch__baseline *baseline, const struct hutch__volume *volume,
                         hutch_error **err);
void hutch__baseline_clear(struct hutch__baseline *baseline);
/* A path without a record has the stamp of a missing file. */
struct hutch__stamp hutch__baseline_find(const struct hutch__baseline *baseline, const char *path);
/* Records the present stamps of the volume's selected paths, and keeps the other records. */
int hutch__baseline_renew(const struct hutch__volume *volume, const hutch_cancel *cancel,
                          hutch_error **err);
/* Deletes the baseline. The volume's source must not exist, since changes need a baseline. */
void hutch__baseline_remove(const struct hutch__volume *volume);
/* Whether neither the source nor the baseline exists, so that a start has to record a baseline. */
bool hutch__baseline_needs_recording(const struct hutch__volume *volume);
