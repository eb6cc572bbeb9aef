#include "programs/guest/search/glob.h"

#include <fnmatch.h>
#include <string.h>

static char unless_special(char byte)
{
    if (strchr("*?[]\\", byte))
        return '\0';
    return byte;
}

struct glob glob_parse(char *text)
{
    struct glob glob = { .is_negated = *text == '!', .part_count = 1 };
    if (glob.is_negated)
        text++;
    size_t length = strlen(text);
    glob.only_directories = length && text[length - 1] == '/';
    if (glob.only_directories)
        text[length - 1] = '\0';
    glob.has_leading_slash = *text == '/';
    if (glob.has_leading_slash)
        text++;
    glob.parts = text;
    for (char *slash = strchr(text, '/'); slash; slash = strchr(text, '/')) {
        *slash = '\0';
        text = slash + 1;
        glob.part_count++;
    }
    if (*text) {
        glob.first_byte = unless_special(*text);
        glob.last_byte = unless_special(text[strlen(text) - 1]);
    }
    return glob;
}

bool glob_is_anchored(const struct glob *glob)
{
    return glob->has_leading_slash || glob->part_count > 1;
}

static bool part_matches(const struct glob *glob, const char *part, const char *name)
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
static bool path_matches(const struct glob *glob, const char *const *names, size_t count)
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

bool glob_matches(const struct glob *glob, const char *const *parts, size_t count,
                  bool is_directory)
{
    const char *name = parts[count - 1];
    if (glob->only_directories && !is_directory)
        return false;
    if (!glob->ignores_case && ((glob->first_byte && glob->first_byte != *name) ||
                                (glob->last_byte && glob->last_byte != name[strlen(name) - 1])))
        return false;
    if (glob_is_anchored(glob))
        return path_matches(glob, parts, count);
    return part_matches(glob, glob->parts, name);
}
