#include "review/report.h"

#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/file.h"
#include "base/process/subprocess.h"

/* diff(1) needs minutes for a large file whose lines have all moved, so a large file gets this
 * short timeout. A small file gets the whole of the review's `diff_timeout_ms`, so that even a slow
 * machine shows the lines of an ordinary edit. */
enum { LARGE_FILE_BYTES = 256 << 10, LARGE_FILE_TIMEOUT_MS = 3000 };

struct patch {
    struct hutch__buf text;
    uint64_t added_lines;
    uint64_t removed_lines;
    bool is_too_large; /* the file is too large to compare line by line */
    bool shows_conflict;
};

static void patch_clear(struct patch *patch)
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

/* Makes an unlinked file for diff(1) to read. The caller closes *out, also after a failure. */
static int make_input_file(const struct version *version, int *out, hutch_error **err)
{
    const struct hutch__buf *text = &version->text;
#ifdef __linux__
    /* The file is in memory, so that a diff works when the disk is full. */
    *out = memfd_create("hutch-diff", MFD_CLOEXEC);
    if (*out < 0 || hutch__write_all(*out, text->data, text->length) < 0)
        return hutch__fail_errno(err, "cannot make a file in memory");
    return 0;
#else
    return hutch__file_open_unlinked(version->change->volume->state_directory.text, text->data,
                                     text->length, out, err);
#endif
}

/* Fails with HUTCH_EDEADLINE if the two versions take too long to compare. */
static int run_diff(const struct version *old, const struct version *new, uint64_t timeout_ms,
                    struct hutch__buf *hunks, hutch_error **err)
{
    struct hutch__path program;
    if (!hutch__path_find_program("diff", &program))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "'diff' is not installed; install diffutils");
    HUTCH_AUTO_CLOSE int old_file = -1;
    HUTCH_AUTO_CLOSE int new_file = -1;
    HUTCH_TRY(make_input_file(old, &old_file, err));
    HUTCH_TRY(make_input_file(new, &new_file, err));
    if (old->text.length + new->text.length > LARGE_FILE_BYTES)
        timeout_ms = HUTCH_MIN(timeout_ms, LARGE_FILE_TIMEOUT_MS);
    struct hutch__subprocess diff = {
        .name = "diff",
        .argv = (const char *[]){ program.text, "-a", "-u", "/dev/fd/3", "/dev/fd/4", NULL },
        .env = (const char *[]){ "LC_ALL=C", NULL },
        .fds = (const int[]){ old_file, new_file },
        .fd_count = 2,
        .timeout_ms = timeout_ms,
        .cancel = old->change->volume->cancel,
        .output = hunks,
    };
    HUTCH_AUTO(hutch_error) diff_error = NULL;
    int r = hutch__subprocess_run(&diff, &diff_error);
    /* The exit code 1 only says that the files differ. */
    if (r < 0 && hutch_error_exit_code(diff_error) != 1)
        return hutch__fail(err, r, "cannot compare '%.300s': %s", new->change->path,
                           hutch_error_message(diff_error));
    /* Drop diff's "---" and "+++" lines, which name the temporary files. */
    const char *output = hutch__buf_text(hunks);
    hutch__buf_consume(hunks, (size_t)(next_line(next_line(output)) - output));
    return 0;
}

static int make_hunks(const struct version *old, const struct version *new, uint64_t timeout_ms,
                      struct hutch__buf *hunks, hutch_error **err)
{
    if (!old->side.size)
        write_whole_file_hunk(hunks, hutch__buf_text(&new->text), '+');
    else if (!new->side.size)
        write_whole_file_hunk(hunks, hutch__buf_text(&old->text), '-');
    else
        HUTCH_TRY(run_diff(old, new, timeout_ms, hunks, err));
    return hunks->failed ? hutch__fail_memory(err) : 0;
}

static void write_binary_notice(struct patch *patch, const struct version *old,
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

static int write_file_patch(struct patch *patch, const struct version *old,
                            const struct version *new, uint64_t timeout_ms, hutch_error **err)
{
    write_header(&patch->text, old, new);
    bool are_both_empty = !old->side.size && !new->side.size;
    if (are_both_empty || strcmp(old->side.hash.text, new->side.hash.text) == 0)
        return 0;
    if (old->side.is_binary || new->side.is_binary) {
        patch->is_too_large = old->side.size > HUTCH_TEXT_MAX || new->side.size > HUTCH_TEXT_MAX;
        write_binary_notice(patch, old, new);
        return 0;
    }
    HUTCH_AUTO_BUF struct hutch__buf hunks = { 0 };
    int r = make_hunks(old, new, timeout_ms, &hunks, err);
    if (r == HUTCH_EDEADLINE) {
        hutch__error_clear(err);
        patch->is_too_large = true;
        write_binary_notice(patch, old, new);
        return 0;
    }
    HUTCH_TRY(r);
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

/* Fills `version` from `side`, whose file lies below the directory `root`. Unless the file is
 * binary, this reads its text and updates the hash in `side`. */
static int load_version(struct version *version, struct hutch__side *side, int root,
                        hutch_error **err)
{
    const struct hutch__change *change = version->change;
    if (!hutch__side_has_content(side))
        return 0;
    if (!side->is_binary) {
        const char *name;
        HUTCH_AUTO_CLOSE int directory = hutch__open_parent(root, change->path, &name);
        struct hutch__read_request request = { .directory = directory,
                                               .name = name,
                                               .cancel = change->volume->cancel,
                                               .text = &version->text,
                                               .copy_fd = -1 };
        if (directory < 0 || !hutch__side_read(side, &request))
            return hutch__fail_to_read(change->path, err);
    }
    version->side = *side;
    return 0;
}

/* Writes what git's format cannot express (conflicts, directories and special files) as comment
 * lines, which git skips. A directory is not mentioned if a change below it implies it
 * (`has_child`), unless its mode is unusual. */
static void write_comments(struct patch *patch, const struct hutch__change *change, bool has_child)
{
    struct hutch__buf *out = &patch->text;
    const struct hutch__change *halves[] = { change, change->rename_partner };
    for (size_t i = 0; i < HUTCH_COUNT(halves); i++) {
        if (halves[i] && halves[i]->conflicts) {
            write_path_line(out, "# conflict: the host has changed ", halves[i]);
            patch->shows_conflict = true;
        }
    }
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
    if (old && !S_ISDIR(old) && !hutch__side_has_content(&change->old))
        write_path_line(out, "# deleted: special file ", change);
}

static int make_patch(struct hutch__change *change, bool has_child, uint64_t timeout_ms,
                      struct patch *patch, hutch_error **err)
{
    if (change->is_changed_via_link) {
        write_path_line(&patch->text, "# modified too, as a hard link: ", change);
        return 0;
    }
    write_comments(patch, change, has_child);
    const struct version none = { .change = change };
    HUTCH_CLEANUP(version_clear) struct version old = none;
    HUTCH_CLEANUP(version_clear) struct version new = none;
    if (change->rename_partner) {
        old.change = change->rename_partner;
        old.side = change->rename_partner->old;
        new.side = change->new;
    } else {
        HUTCH_TRY(load_version(&old, &change->old, change->volume->project, err));
        HUTCH_TRY(load_version(&new, &change->new, change->volume->source->root, err));
    }
    mode_t old_type = old.side.mode & S_IFMT;
    mode_t new_type = new.side.mode &S_IFMT;
    if (old_type && old_type == new_type)
        return write_file_patch(patch, &old, &new, timeout_ms, err);
    /* git shows a change of type as a deletion and an addition. */
    if (old_type)
        HUTCH_TRY(write_file_patch(patch, &old, &none, timeout_ms, err));
    if (new_type)
        HUTCH_TRY(write_file_patch(patch, &none, &new, timeout_ms, err));
    return 0;
}

static hutch_file_type type_of(mode_t mode)
{
    if (!mode)
        return 0;
    if (S_ISREG(mode))
        return HUTCH_TYPE_FILE;
    if (S_ISDIR(mode))
        return HUTCH_TYPE_DIRECTORY;
    return S_ISLNK(mode) ? HUTCH_TYPE_LINK : HUTCH_TYPE_OTHER;
}

static const char *status_of(const struct hutch__change *change)
{
    if (change->rename_partner)
        return "renamed";
    if (!change->old.mode)
        return "added";
    return change->new.mode ? "modified" : "deleted";
}

static const char *public_path(struct hutch__buf *out, const struct hutch__change *change)
{
    hutch__buf_printf(out, "%s", change->volume->diff_prefix);
    hutch__path_push(out, change->path);
    return hutch__buf_text(out);
}

static int report_change(const hutch_review_options *options, const struct hutch__change *change,
                         const struct patch *patch, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    HUTCH_AUTO_BUF struct hutch__buf old_path = { 0 };
    const struct hutch__change *renamed_from = change->rename_partner;
    const struct hutch__side *old = renamed_from ? &renamed_from->old : &change->old;
    const struct hutch__side *new = &change->new;
    hutch_change reported = {
        .path = public_path(&path, change),
        .old_path = renamed_from ? public_path(&old_path, renamed_from) : NULL,
        .status = status_of(change),
        .patch = hutch__buf_text(&patch->text),
        .old_size_bytes = old->size,
        .new_size_bytes = new->size,
        .added_lines = patch->added_lines,
        .removed_lines = patch->removed_lines,
        .old_type = type_of(old->mode),
        .new_type = type_of(new->mode),
        .old_mode = old->mode & 0777,
        .new_mode = new->mode & 0777,
        .conflicts = patch->shows_conflict,
        .is_binary = old->is_binary || new->is_binary || patch->is_too_large,
        .is_too_large = patch->is_too_large,
    };
    if (path.failed || old_path.failed || patch->text.failed)
        return hutch__fail_memory(err);
    options->on_change(options->user_data, &reported);
    return 0;
}

/* A rename is reported once, under its new name. */
static bool is_old_name_of_rename(const struct hutch__change *change)
{
    return change->rename_partner && !change->new.mode;
}

int hutch__report_diff(const struct hutch__review *review, struct hutch__changes *changes,
                       hutch_error **err)
{
    if (!review->options->on_change)
        return 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (is_old_name_of_rename(change))
            continue;
        HUTCH_CLEANUP(patch_clear) struct patch patch = { 0 };
        bool has_child = hutch__changes_has_child(changes, i);
        HUTCH_TRY(make_patch(change, has_child, review->diff_timeout_ms, &patch, err));
        HUTCH_TRY(report_change(review->options, change, &patch, err));
    }
    return 0;
}

int hutch__report_list(const struct hutch__review *review, const struct hutch__changes *changes,
                       hutch_error **err)
{
    if (!review->options->on_change)
        return 0;
    const struct patch no_patch = { 0 };
    for (size_t i = 0; i < changes->count; i++)
        if (!is_old_name_of_rename(&changes->items[i]))
            HUTCH_TRY(report_change(review->options, &changes->items[i], &no_patch, err));
    return 0;
}
