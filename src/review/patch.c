#include "review/patch.h"

#include <string.h>

void hutch__patch_clear(struct hutch__patch *patch)
{
    hutch__buf_clear(&patch->text);
}

/* The old or the new version of a file or a symbolic link. `side.mode` is 0 if that side of the
 * change is missing, or is of another type. */
struct version {
    const struct hutch__change *change;
    struct hutch__side side;
    struct hutch__buf text;
};

static void version_clear(struct version *version)
{
    hutch__buf_clear(&version->text);
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
}

static bool needs_quotes(const char *text)
{
    for (; *text; text++)
        if (needs_escape((unsigned char)*text))
            return true;
    return false;
}

static void write_escaped(struct hutch__buf *out, const char *text)
{
    for (; *text; text++) {
        if (needs_escape((unsigned char)*text))
            hutch__buf_printf(out, "\\%03o", (unsigned char)*text);
        else
            hutch__buf_append(out, text, 1);
    }
}

/* `prefix` is git's "a/" or "b/", or empty. A path is quoted as in C, so that no name can pass for
 * a line of the patch. */
static void write_path(struct hutch__buf *out, const char *prefix,
                       const struct hutch__change *change)
{
    const char *volume_prefix = change->volume->diff_prefix;
    const char *quote = needs_quotes(volume_prefix) || needs_quotes(change->path) ? "\"" : "";
    hutch__buf_printf(out, "%s%s", quote, prefix);
    if (*volume_prefix) {
        write_escaped(out, volume_prefix);
        hutch__buf_printf(out, "/");
    }
    write_escaped(out, change->path);
    hutch__buf_printf(out, "%s", quote);
}

/* Writes `text`, then the change's path, and ends the line. */
static void write_path_line(struct hutch__buf *out, const char *text,
                            const struct hutch__change *change)
{
    hutch__buf_printf(out, "%s", text);
    write_path(out, "", change);
    hutch__buf_printf(out, "\n");
}

static void write_label(struct hutch__buf *out, const char *prefix, const struct version *version)
{
    if (version->side.mode)
        write_path(out, prefix, version->change);
    else
        hutch__buf_printf(out, "/dev/null");
}

static void write_label_line(struct hutch__buf *out, const char *marker, const char *prefix,
                             const struct version *version)
{
    hutch__buf_printf(out, "%s ", marker);
    write_label(out, prefix, version);
    /* The tab tells patch(1) where a name with spaces ends. */
    if (version->side.mode && strchr(version->change->path, ' '))
        hutch__buf_printf(out, "\t");
    hutch__buf_printf(out, "\n");
}

static unsigned git_mode(const struct version *version)
{
    return S_ISLNK(version->side.mode) ? S_IFLNK : version->side.mode;
}

static void write_header(struct hutch__buf *out, const struct version *old,
                         const struct version *new)
{
    hutch__buf_printf(out, "diff --git ");
    write_path(out, "a/", old->change);
    hutch__buf_printf(out, " ");
    write_path(out, "b/", new->change);
    hutch__buf_printf(out, "\n");
    if (!old->side.mode)
        hutch__buf_printf(out, "new file mode %06o\n", git_mode(new));
    else if (!new->side.mode)
        hutch__buf_printf(out, "deleted file mode %06o\n", git_mode(old));
    else if (old->side.mode != new->side.mode)
        hutch__buf_printf(out, "old mode %06o\nnew mode %06o\n", git_mode(old), git_mode(new));
    if (old->change != new->change) {
        if (hutch__sides_have_same_content(&old->side, &new->side))
            hutch__buf_printf(out, "similarity index 100%%\n");
        write_path_line(out, "rename from ", old->change);
        write_path_line(out, "rename to ", new->change);
    }
}

static const char *next_line(const char *line)
{
    const char *end = line + strcspn(line, "\n");
    return *end ? end + 1 : end;
}

/* Writes the one hunk that adds all of `text` if `sign` is '+', or removes all of it. */
static void write_whole_file_hunk(struct hutch__buf *out, const char *text, char sign)
{
    size_t count = 0;
    for (const char *line = text; *line; line = next_line(line))
        count++;
    if (sign == '+')
        hutch__buf_printf(out, "@@ -0,0 +1,%zu @@\n", count);
    else
        hutch__buf_printf(out, "@@ -1,%zu +0,0 @@\n", count);
    while (*text) {
        const char *end = next_line(text);
        hutch__buf_append(out, &sign, 1);
        hutch__buf_append(out, text, (size_t)(end - text));
        if (end[-1] != '\n')
            hutch__buf_printf(out, "\n\\ No newline at end of file\n");
        text = end;
    }
}

static int make_hunks(const struct version *old, const struct version *new,
                      struct hutch__buf *hunks, hutch_error **err)
{
    if (!old->side.size)
        write_whole_file_hunk(hunks, hutch__buf_text(&new->text), '+');
    else if (!new->side.size)
        write_whole_file_hunk(hunks, hutch__buf_text(&old->text), '-');
    else
        HUTCH_TRY(
            hutch__git_hunks(new->change->volume->review->git, &old->text, &new->text, hunks, err));
    return hunks->failed ? hutch__fail_memory(err) : 0;
}

static void write_binary_notice(struct hutch__patch *patch, const struct version *old,
                                const struct version *new)
{
    hutch__buf_printf(&patch->text, "Binary files ");
    write_label(&patch->text, "a/", old);
    hutch__buf_printf(&patch->text, " and ");
    write_label(&patch->text, "b/", new);
    hutch__buf_printf(&patch->text, " differ\n");
    if (patch->is_too_large)
        write_path_line(&patch->text, "# too large to show: ", new->change);
}

static bool is_whole(const struct version *version)
{
    return version->text.length == version->side.size;
}

/* Writes a change that has no lines. Only a diff outside review volumes has git's binary patches,
 * because it is meant for `git apply`. */
static int write_binary(struct hutch__patch *patch, const struct version *old,
                        const struct version *new, hutch_error **err)
{
    const struct hutch__review *review = new->change->volume->review;
    bool is_wanted = new->change->has_texts && !(review->options->flags & HUTCH_DIFF_NO_BINARY);
    if (is_wanted && is_whole(old) && is_whole(new))
        return hutch__git_binary_patch(review->git, old->side.mode ? &old->text : NULL,
                                       new->side.mode ? &new->text : NULL, &patch->text, err);
    if (is_wanted)
        patch->is_too_large = true;
    write_binary_notice(patch, old, new);
    return 0;
}

static int write_file_patch(struct hutch__patch *patch, const struct version *old,
                            const struct version *new, hutch_error **err)
{
    write_header(&patch->text, old, new);
    bool are_both_empty = !old->side.size && !new->side.size;
    if (are_both_empty || hutch__sides_have_same_content(&old->side, &new->side))
        return 0;
    if (old->side.is_binary || new->side.is_binary) {
        patch->is_too_large = old->side.size > HUTCH_TEXT_MAX || new->side.size > HUTCH_TEXT_MAX;
        return write_binary(patch, old, new, err);
    }
    HUTCH_AUTO_BUF struct hutch__buf hunks = { 0 };
    int r = make_hunks(old, new, &hunks, err);
    if (r == HUTCH_EDEADLINE) {
        hutch__error_clear(err);
        patch->is_too_large = true;
        return write_binary(patch, old, new, err);
    }
    if (r < 0)
        return hutch__wrap(err, r, "cannot compare '%.300s'", new->change->path);
    write_label_line(&patch->text, "---", "a/", old);
    write_label_line(&patch->text, "+++", "b/", new);
    hutch__buf_append(&patch->text, hutch__buf_text(&hunks), hunks.length);
    for (const char *line = hutch__buf_text(&hunks); *line; line = next_line(line)) {
        if (*line == '+')
            patch->added_lines++;
        else if (*line == '-')
            patch->removed_lines++;
    }
    return 0;
}

/* Fills `version` from `side`, and reads as much of its content as a patch can use. */
static int load_version(struct version *version, struct hutch__side *side, enum hutch__tree tree,
                        hutch_error **err)
{
    const struct hutch__change *change = version->change;
    if (!hutch__side_has_content(side))
        return 0;
    if (side->size > HUTCH_TEXT_MAX || !hutch__side_is_hashed(side)) {
        side->is_binary = true;
    } else if (!hutch__change_read(change, side, tree, &version->text)) {
        /* A step may name a version that was never stored. */
        if (errno != EAGAIN || !(change->volume->review->options->flags & HUTCH_REVIEW_STEP))
            return hutch__fail_to_read(change->path, err);
        side->is_binary = true;
    }
    version->side = *side;
    return 0;
}

/* Writes what git's format cannot express (merges, conflicts and directories) as comment
 * lines, which git skips. A directory is not mentioned if a change below it implies it
 * (`has_child`), unless its mode is unusual. */
static void write_comments(struct hutch__patch *patch, const struct hutch__change *change,
                           bool has_child)
{
    struct hutch__buf *out = &patch->text;
    if (hutch__change_conflicts(change))
        write_path_line(out, "# conflict: the host has changed ", change);
    else if (change->merges)
        write_path_line(out, "# merges with the host's edit: ", change);
    if (change->path_in_target)
        write_path_line(
            out, "# the host has renamed it to ",
            &(struct hutch__change){ .volume = change->volume, .path = change->path_in_target });
    mode_t old = change->old.mode;
    mode_t new = change->new.mode;
    if (S_ISDIR(old) && S_ISDIR(new)) {
        hutch__buf_printf(out, "# mode %03o to %03o: ", old & 0777, new & 0777);
        write_path_line(out, "directory ", change);
    } else if (S_ISDIR(new) && (!has_child || (new & 0777) != 0755)) {
        hutch__buf_printf(out, "# added with mode %03o: ", new & 0777);
        write_path_line(out, "directory ", change);
    } else if (S_ISDIR(old) && !has_child) {
        write_path_line(out, "# deleted: directory ", change);
    }
}

void hutch__patch_note_other_name(struct hutch__patch *patch, const struct hutch__change *change)
{
    write_path_line(&patch->text, "# modified too, as a hard link: ", change);
}

int hutch__patch_make(struct hutch__patch *patch, struct hutch__change *change, bool has_child,
                      hutch_error **err)
{
    write_comments(patch, change, has_child);
    struct hutch__change *source = change->rename_partner ? change->rename_partner : change;
    const struct version none = { .change = change };
    HUTCH_CLEANUP(version_clear) struct version old = { .change = source };
    HUTCH_CLEANUP(version_clear) struct version new = none;
    if (hutch__sides_have_same_content(&source->old, &change->new) &&
        hutch__side_has_content(&change->new)) {
        old.side = source->old;
        new.side = change->new;
    } else {
        HUTCH_TRY(load_version(&old, &source->old, HUTCH_IN_PROJECT, err));
        HUTCH_TRY(load_version(&new, &change->new, HUTCH_IN_CLONE, err));
    }
    mode_t old_type = old.side.mode & S_IFMT;
    mode_t new_type = new.side.mode &S_IFMT;
    if (old_type && old_type == new_type)
        return write_file_patch(patch, &old, &new, err);
    /* git shows a change of type as a deletion and an addition. */
    if (old_type)
        HUTCH_TRY(write_file_patch(patch, &old, &none, err));
    if (new_type)
        HUTCH_TRY(write_file_patch(patch, &none, &new, err));
    return 0;
}
