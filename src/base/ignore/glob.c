#include "base/ignore/glob.h"

#include <fnmatch.h>
#include <string.h>

static char unless_special(char byte)
{
    if (strchr("*?[]\\", byte))
        return '\0';
    return byte;
}

/* Returns the ] that closes the set which begins at `open`, or NULL. */
static char *find_set_end(char *open)
{
    char *first_member = open[1] == '!' || open[1] == '^' ? open + 2 : open + 1;
    return *first_member ? strchr(first_member + 1, ']') : NULL;
}

/* Ends each part with a NUL, and returns the last. A slash in a set, as in [^/], ends no part. */
static const char *split_parts(struct hutch__glob *glob, char *text)
{
    const char *last_part = text;
    for (char *at = text; *at; at++) {
        if (*at == '/') {
            *at = '\0';
            last_part = at + 1;
            glob->part_count++;
        } else if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == '[' && find_set_end(at)) {
            at = find_set_end(at);
        } else if (*at == '\\' || *at == '[') {
            glob->is_incomplete = true;
        }
    }
    return last_part;
}

struct hutch__glob hutch__glob_parse(char *text)
{
    struct hutch__glob glob = { .is_negated = *text == '!', .part_count = 1 };
    if (glob.is_negated)
        text++;
    size_t length = strlen(text);
    glob.only_directories = length && text[length - 1] == '/';
    if (glob.only_directories)
        text[length - 1] = '\0';
    glob.is_anchored = strchr(text, '/') != NULL;
    glob.has_leading_slash = *text == '/';
    if (glob.has_leading_slash)
        text++;
    glob.parts = text;
    const char *last_part = split_parts(&glob, text);
    if (*last_part) {
        glob.first_byte = unless_special(*last_part);
        glob.last_byte = unless_special(last_part[strlen(last_part) - 1]);
    }
    return glob;
}

static bool part_matches(const struct hutch__glob *glob, const char *part, const char *name)
{
    return fnmatch(part, name, glob->ignores_case ? FNM_CASEFOLD : 0) == 0 ||
           (glob->matches_own_spelling && strcmp(part, name) == 0);
}

static bool is_double_star(const char *part)
{
    size_t stars = strspn(part, "*");
    return stars >= 2 && !part[stars];
}

/* A place in the glob, and the place in the path that it is matched against. */
struct position {
    const char *part;
    size_t parts_left;
    size_t name_index;
};

/* After a mismatch, only the latest "**" has to take one more name, so no recursion is needed. */
static bool path_matches(const struct hutch__glob *glob, const char *const *names, size_t count)
{
    struct position at = { .part = glob->parts, .parts_left = glob->part_count };
    struct position after_stars = { 0 };
    while (at.name_index < count) {
        bool is_stars = at.parts_left && is_double_star(at.part);
        if (is_stars && at.parts_left == 1)
            return true;
        if (is_stars || (at.parts_left && part_matches(glob, at.part, names[at.name_index]))) {
            at.part += strlen(at.part) + 1;
            at.parts_left--;
            if (is_stars)
                after_stars = at;
            else
                at.name_index++;
        } else if (after_stars.part) {
            after_stars.name_index++;
            at = after_stars;
        } else {
            return false;
        }
    }
    return at.parts_left == 0;
}

bool hutch__glob_matches(const struct hutch__glob *glob, const char *const *parts, size_t count,
                         bool is_directory)
{
    const char *name = parts[count - 1];
    if (glob->only_directories && !is_directory)
        return false;
    if (!glob->ignores_case && ((glob->first_byte && glob->first_byte != *name) ||
                                (glob->last_byte && glob->last_byte != name[strlen(name) - 1])))
        return false;
    if (glob->is_anchored)
        return path_matches(glob, parts, count);
    return part_matches(glob, glob->parts, name);
}
