/* Listing how the project or the clone differs from the base. */
#pragma once

#include "review/scan/changes.h"
#include "review/scan/filter.h"
#include "review/scan/identify.h"

/* A directory that a scan did not enter, or a file that it left out although it has changed. */
struct hutch__omission {
    char *path;
    enum hutch__omission_reason reason;
    bool is_directory;
    bool is_in_tree;     /* and not only in the base */
    bool needs_no_check; /* it is known that the sandbox may have changed this directory */
};

/* A scan makes each list in walk order. */
struct hutch__findings {
    struct hutch__changes changes;
    struct hutch__changes touched; /* files that have the base's content, but another stamp */
    struct hutch__omissions {
        struct hutch__omission *items;
        size_t count;
        size_t capacity;
    } omissions;
    bool is_outdated; /* the base has changed since the scan */
};

void hutch__findings_clear(struct hutch__findings *findings);
#define HUTCH_AUTO_FINDINGS(name)                                                                  \
    HUTCH_CLEANUP(hutch__findings_clear) struct hutch__findings name = { 0 }
/* Appends `omission` with a copy of `path`. */
int hutch__omissions_append(struct hutch__omissions *omissions, struct hutch__omission omission,
                            const char *path, hutch_error **err);
/* Whether `path` is an omitted path or lies below one. */
bool hutch__findings_omit(const struct hutch__findings *findings, const char *path);
/* Whether an omitted path lies below the directory. */
bool hutch__findings_omit_below(const struct hutch__findings *findings, const char *directory);
/* A directory that holds something which is left out stays on the host, so its deletion is no
 * change. Nor is a new directory that holds nothing else. */
void hutch__findings_drop_directories_of_omissions(struct hutch__findings *findings);

enum hutch__if_unreadable {
    HUTCH_UNREADABLE_OMIT,
    HUTCH_UNREADABLE_FAIL,
    HUTCH_UNREADABLE_REPAIR, /* give the clone's file a mode with which it can be read */
};

/* All zero but for `volume`, `tree` and `reading`, this scans what is reviewed. */
struct hutch__scan {
    struct hutch__volume *volume;
    enum hutch__tree tree;
    enum hutch__reading reading;
    bool only_hashes_unreviewed; /* `reading` then holds only for the other files */
    enum hutch__if_unreadable if_unreadable;
    bool uses_selection; /* a selected path is included even if it is ignored or under a .git */
    bool includes_ignored;
    bool includes_git;
    struct hutch__rules *rules; /* with the caller's `exclude`; NULL for the volume's own */
};

/* Appends to `out`. */
int hutch__scan(const struct hutch__scan *scan, struct hutch__findings *out, hutch_error **err);
/* Lists all that differs at or below `path`, reviewed or not, by stamps where it can. */
int hutch__scan_all_of(struct hutch__volume *volume, enum hutch__tree tree, const char *path,
                       struct hutch__findings *out, hutch_error **err);
/* Whether the clone may differ at or below `path`. Each entry that is looked at takes one from
 * *budget, and the answer is true once that is used up. */
bool hutch__may_have_changed(const struct hutch__volume *volume, const char *path, size_t *budget);
/* Makes the error for a directory that lies below HUTCH_REVIEW_DEPTH_MAX others. */
int hutch__fail_too_deep(const char *path, hutch_error **err);
/* Whether a path of the project is never given to a sandbox, because it is a temporary file of an
 * apply, or the lock of a running git. */
bool hutch__is_transient(const char *path);
