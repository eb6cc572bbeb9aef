/* A tree as JSON objects, each keyed by relative path. They last until the test ends. */
#pragma once

#include "support/test.h"

struct snapshot {
    json_t *files;  /* each regular file's content */
    json_t *shapes; /* each entry's type and mode, and then its content or target */
    json_t *stamps; /* changes whenever the entry is touched */
    json_t *linked; /* the files that have several names */
};

json_t *new_object(void);
struct snapshot snapshot_of(const char *directory);
/* Parses lines of the form "./PATH:LINE" into an object like `files`. */
json_t *files_from_grep(const char *lines);
/* Returns the keys that only one of the objects has, or whose values differ. */
json_t *differences(const json_t *one, const json_t *other);
/* Whether any of the files has that text. */
bool any_file_has(const json_t *files, const char *part);
/* Returns the keys of the object, for a message. */
const char *names_of(const json_t *set);
