/* The rules of one ignore file, as git reads them. The guest uses this file too. */
#pragma once

#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "base/buf.h"
#include "base/ignore/glob.h"

enum { HUTCH_IGNORE_FILE_MAX = 8 << 20 };

struct hutch__ignore_list {
    struct hutch__buf text;
    struct hutch__glob *rules; /* They point into `text`. */
    size_t count;
    locale_t locale;
};

/* Appends a file's content without its byte order mark. Of two files, the later one wins. */
void hutch__ignore_list_append(struct hutch__ignore_list *list, const char *bytes, size_t length);
/* Makes the rules of all that was appended. It returns false if memory runs out. */
bool hutch__ignore_list_parse(struct hutch__ignore_list *list, bool ignores_case);
/* Returns the last rule that matches, or NULL. The arguments are as for hutch__glob_matches(). */
const struct hutch__glob *hutch__ignore_list_find(const struct hutch__ignore_list *list,
                                                  const char *const *parts, size_t count,
                                                  bool is_directory);
void hutch__ignore_list_clear(struct hutch__ignore_list *list);
