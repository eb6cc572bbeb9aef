#include "programs/guest/search/selection.h"

#include <stdio.h>
#include <string.h>

enum {
    GLOBS_MAX = 1000,
    BRACE_PAIRS_MAX = 100,
};

struct expansion {
    struct selection *selection;
    bool ignores_case;
    struct hutch__archive_error *error;
};

/* Returns the first of the `wanted` characters that is not escaped or within braces, or NULL. */
static const char *find_outside_braces(const char *text, const char *wanted)
{
    for (size_t depth = 0; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (depth == 0 && strchr(wanted, *text))
            return text;
        else if (*text == '{')
            depth++;
        else if (*text == '}' && depth)
            depth--;
    }
    return NULL;
}

static bool refuse(const struct expansion *expansion, const char *why)
{
    hutch__archive_fail(expansion->error, HUTCH_FAILURE_INVALID, "cannot use the glob: %s", why);
    expansion->error->reason = HUTCH_REASON_BAD_PARAMETER_VALUE;
    return false;
}

static bool fail_without_memory(const struct expansion *expansion)
{
    return hutch__archive_fail_errno(expansion->error, "expand", "the globs");
}

static bool add_glob(const struct expansion *expansion, const char *text)
{
    struct selection *selection = expansion->selection;
    if (selection->count == GLOBS_MAX)
        return refuse(expansion, "there are over 1,000 alternatives; use * for some of them");
    const char *negation = *text == '!' ? "!" : "";
    text += strlen(negation);
    /* "./a" means the a in the searched directory, which .gitignore writes as "/a". */
    if (strncmp(text, "./", 2) == 0)
        text++;
    if (strncmp(text, "../", 3) == 0)
        return refuse(expansion,
                      "it leads out of the searched directory; search that one's parent");
    char *copy;
    if (asprintf(&copy, "%s%s", negation, text) < 0)
        return fail_without_memory(expansion);
    struct hutch__glob *glob = &selection->globs[selection->count++];
    *glob = hutch__glob_parse(copy);
    glob->ignores_case = expansion->ignores_case;
    glob->matches_own_spelling = true;
    if (!glob->is_negated)
        selection->has_positive_glob = true;
    return true;
}

/* Adds one glob for each alternative of the first {a,b}, and expands the rest in turn. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is checked */
static bool expand_braces(const struct expansion *expansion, const char *text, size_t depth)
{
    const char *open = find_outside_braces(text, "{");
    if (!open)
        return add_glob(expansion, text);
    const char *close = find_outside_braces(open + 1, "}");
    if (!close)
        return refuse(expansion, "a { is not closed; write \\{ to match one");
    if (depth == BRACE_PAIRS_MAX)
        return refuse(expansion, "it has over 100 pairs of braces");
    for (const char *start = open + 1; start <= close;) {
        const char *end = find_outside_braces(start, ",}");
        char *choice;
        if (asprintf(&choice, "%.*s%.*s%s", (int)(open - text), text, (int)(end - start), start,
                     close + 1) < 0)
            return fail_without_memory(expansion);
        bool expanded = expand_braces(expansion, choice, depth + 1);
        free(choice);
        if (!expanded)
            return false;
        start = end + 1;
    }
    return true;
}

bool selection_parse(struct selection *selection, char *text, bool ignores_case,
                     struct hutch__archive_error *error)
{
    struct expansion expansion = { .selection = selection,
                                   .ignores_case = ignores_case,
                                   .error = error };
    *selection = (struct selection){ .globs = calloc(GLOBS_MAX, sizeof(struct hutch__glob)) };
    if (!selection->globs)
        return fail_without_memory(&expansion);
    for (char *line = strsep(&text, "\n"); text; line = strsep(&text, "\n"))
        if (!expand_braces(&expansion, line, 0))
            return false;
    return true;
}

/* People write a glob from the searched directory, or else as the whole path that a result shows:
 * from the working directory, or absolute. */
static bool matches_from_any_start(const struct hutch__glob *glob, const struct split_path *path,
                                   bool is_directory)
{
    if (hutch__glob_matches(glob, path->parts + path->root_count, path->count - path->root_count,
                            is_directory))
        return true;
    if (!glob->is_anchored)
        return false;
    if (path->cwd_count != path->root_count &&
        hutch__glob_matches(glob, path->parts + path->cwd_count, path->count - path->cwd_count,
                            is_directory))
        return true;
    return glob->has_leading_slash &&
           hutch__glob_matches(glob, path->parts, path->count, is_directory);
}

enum verdict selection_judge(const struct selection *selection, const struct split_path *path,
                             bool is_directory)
{
    for (size_t i = selection->count; i > 0; i--) {
        const struct hutch__glob *glob = &selection->globs[i - 1];
        if (matches_from_any_start(glob, path, is_directory))
            return glob->is_negated ? VERDICT_EXCLUDED : VERDICT_SELECTED;
    }
    return selection->has_positive_glob ? VERDICT_UNSELECTED : VERDICT_SELECTED;
}
