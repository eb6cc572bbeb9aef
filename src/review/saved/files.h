/* What is saved of one volume; see saved.h. */
#pragma once

#include "review/volume.h"

/* These two lie in the saved directory. The first has a directory for each volume with changes,
 * which is named by the volume's key. */
#define HUTCH_SAVED_VOLUMES_NAME "volumes"
#define HUTCH_SAVED_OBJECTS_NAME "objects"
/* A volume's directory has these, and the base, the link to the project and the mark of a private
 * repository under their usual names. */
#define HUTCH_SAVED_TARGET_NAME "target" /* a link to the volume's path inside */
#define HUTCH_SAVED_CHANGES_NAME "changes"
#define HUTCH_SAVED_BLOBS_NAME "blobs"

struct hutch__saved_volume {
    char *directory;
    /* It has only `objects` and `cancel`, which is all that store/objects.h needs to store there.
     */
    struct hutch__review store;
    struct hutch__entries base;
    struct hutch__entries changes; /* what the clone had where it differed from the base */
    struct hutch__entries blobs;   /* the base's files that the host's git had */
    bool has_private_repository;
};

/* Those two lists have the format of a base, and each gives one of its fields another meaning. Use
 * that field only through these functions.
 *
 * An entry of `changes` has the time at which its file was last modified, in nanoseconds. */
static inline uint64_t hutch__saved_time(const struct hutch__entry *change)
{
    return change->stamps[HUTCH_IN_CLONE];
}

static inline void hutch__saved_set_time(struct hutch__entry *change, uint64_t modified_ns)
{
    change->stamps[HUTCH_IN_CLONE] = modified_ns;
}

/* An entry of `blobs` has the id that git has for its file. */
static inline struct hutch__hex *hutch__saved_blob_id(struct hutch__entry *blob)
{
    return &blob->side.hash;
}

void hutch__saved_volume_clear(struct hutch__saved_volume *saved);
#define HUTCH_AUTO_SAVED_VOLUME(name)                                                              \
    HUTCH_CLEANUP(hutch__saved_volume_clear)                                                       \
    struct hutch__saved_volume name = { .store = HUTCH_NO_REVIEW }

/* Sets only `directory` and `store`. */
int hutch__saved_volume_locate(const struct hutch__volume *volume, const char *directory,
                               struct hutch__saved_volume *out, hutch_error **err);
/* If nothing was saved of that volume, this succeeds and leaves out->changes empty. */
int hutch__saved_volume_open(const struct hutch__volume *volume, const char *directory,
                             struct hutch__saved_volume *out, hutch_error **err);
struct hutch__path hutch__saved_file(const struct hutch__saved_volume *saved, const char *name);
/* Whether there is a change at `path` or below it. */
bool hutch__saved_changes_in(const struct hutch__saved_volume *saved, const char *path);
/* Makes the error for something that is missing from the directory, or is not what it was. */
int hutch__saved_fail_damaged(const char *directory, hutch_error **err);

/* A refresh treats these kinds of paths differently. */
enum hutch__path_kind {
    HUTCH_PATH_REVIEWED,
    HUTCH_PATH_IGNORED,
    HUTCH_PATH_GIT_STATE, /* a .git, or its refs, index, config and so on */
    /* It is named by its content, so it does no harm in a repository that has no use for it. */
    HUTCH_PATH_GIT_OBJECT,
};

/* For an ignored path, `tree` receives the topmost ignored path at or above it. For one of git, it
 * receives the path of the .git. Use the same `tree` for each path of a walk, which is quicker. */
int hutch__classify_path(const struct hutch__volume *volume, const struct hutch__entry *entry,
                         struct hutch__buf *tree, enum hutch__path_kind *out, hutch_error **err);
