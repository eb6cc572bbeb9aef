/* The files that hold a volume's base and its view.
 *
 * Each record is "MODE SIZE PROJECT_STAMP CLONE_STAMP HASH PATH" and a NUL. The numbers are in hex,
 * and the hash is "-" if there is none. The records are in walk order (see review/directory.h), so
 * that a binary search finds one, or skips a directory, without reading the rest. */
#pragma once

#include "review/scan/content.h"

enum hutch__tree { HUTCH_IN_PROJECT, HUTCH_IN_CLONE };

struct hutch__entry {
    const char *path;
    struct hutch__side side;
    /* For each tree, the short stamp (scan/stamp.h) with which its file is known to be `side`. */
    uint64_t stamps[2];
};

/* The side of a base that is not known. With neither a hash nor stamps, it matches no file. */
#define HUTCH_LOST_SIDE ((struct hutch__side){ .mode = S_IFREG | 0644 })

/* A file that is mapped into memory. The paths of its entries point into it. */
struct hutch__entries {
    char *records;
    size_t size;
};

/* After a failure the list is empty. */
int hutch__entries_open(struct hutch__entries *entries, const char *path, hutch_error **err);
void hutch__entries_clear(struct hutch__entries *entries);
/* Reads the record at `offset`, which must be below the size, and returns the next one's offset. */
size_t hutch__entries_read(const struct hutch__entries *entries, size_t offset,
                           struct hutch__entry *out);
/* Returns the offset of the first record that does not come before `path`. */
size_t hutch__entries_seek(const struct hutch__entries *entries, const char *path);
/* Returns the offset of the first record that comes after `path` and all that lies below it. */
size_t hutch__entries_seek_past(const struct hutch__entries *entries, const char *path);
/* For a path that has no record, *out is the entry of a missing file. */
bool hutch__entries_find(const struct hutch__entries *entries, const char *path,
                         struct hutch__entry *out);

/* A list of entries that owns their paths. */
struct hutch__entry_list {
    struct hutch__listed_entry {
        struct hutch__entry entry;
        size_t position; /* before the list was sorted */
    } * items;
    size_t count;
    size_t capacity;
};

int hutch__entry_list_add(struct hutch__entry_list *list, struct hutch__entry entry,
                          hutch_error **err);
/* Sorts into walk order. Of the entries for one path, only the one that was added last stays. */
void hutch__entry_list_sort(struct hutch__entry_list *list);
void hutch__entry_list_clear(struct hutch__entry_list *list);
#define HUTCH_AUTO_ENTRY_LIST(name)                                                                \
    HUTCH_CLEANUP(hutch__entry_list_clear) struct hutch__entry_list name = { 0 }

void hutch__entry_append_record(struct hutch__buf *out, const struct hutch__entry *entry);
/* Replaces the file at `path`, whose records are `old`, with `text`, unless the two are equal. */
int hutch__entries_replace(const char *path, const struct hutch__entries *old,
                           const struct hutch__buf *text, hutch_error **err);
/* Replaces the file at `path` with the records of `old`, changed by the sorted `edits`. An edit
 * whose mode is 0 removes its path. */
int hutch__entries_write(const char *path, const struct hutch__entries *old,
                         const struct hutch__entry_list *edits, hutch_error **err);

/* These read and spell the hash of a record, also for the files of the history. */
char *hutch__record_read_hash(char *text, struct hutch__hex *out);
const char *hutch__record_hash_text(const struct hutch__side *side);
