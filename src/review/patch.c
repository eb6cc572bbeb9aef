#include "review/patch.h"

#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/subprocess.h"

/* diff(1) needs minutes for a large file whose lines have all moved. A small file gets the usual
 * deadline of a host program, so that a slow machine does not hide an ordinary edit. */
enum { LARGE_FILE_BYTES = 256 << 10, LARGE_FILE_TIMEOUT_MS = 3000 };

/* One file on one side. Without a mode there is none. */
struct version {
    const struct hutch__change *change;
    struct hutch__side side;
    struct hutch__buf text;
};

static void version_clear(struct version *version)
{
    hutch__buf_clear(&version->text);
}

static bool needs_quotes(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            return true;
    return false;
}

/* Quoted as in C, so that no name can pass for a line of the patch. */
static void write_name(struct hutch__buf *out, const char *before, const char *side,
                       const struct hutch__change *change, const char *after)
{
    const char *const parts[] = { side, change->volume->shown_as,
                                  *change->volume->shown_as ? "/" : "", change->path };
    const char *quote = needs_quotes(parts[1]) || needs_quotes(parts[3]) ? "\"" : "";
    hutch__buf_printf(out, "%s%s", before, quote);
    for (size_t i = 0; i < HUTCH_COUNT(parts); i++)
        for (const char *c = parts[i]; *c; c++) {
            if (needs_quotes((const char[]){ *c, '\0' }))
                hutch__buf_printf(out, "\\%03o", (unsigned char)*c);
            else
                hutch__buf_append(out, c, 1);
        }
    hutch__buf_printf(out, "%s%s", quote, after);
}

static void write_label(struct hutch__buf *out, const char *before, const char *side,
                        const struct version *version, const char *after)
{
    if (version->side.mode)
        write_name(out, before, side, version->change, after);
    else
        hutch__buf_printf(out, "%s/dev/null%s", before, after + (*after == '\t'));
}

static unsigned git_mode(const struct version *version)
{
    return S_ISLNK(version->side.mode) ? S_IFLNK : version->side.mode;
}

static void write_header(struct hutch__buf *out, const struct version *old,
                         const struct version *new)
{
    write_name(out, "diff --git ", "a/", old->change, "");
    write_name(out, " ", "b/", new->change, "\n");
    if (!old->side.mode)
        hutch__buf_printf(out, "new file mode %06o\n", git_mode(new));
    else if (!new->side.mode)
        hutch__buf_printf(out, "deleted file mode %06o\n", git_mode(old));
    else if (old->side.mode != new->side.mode)
        hutch__buf_printf(out, "old mode %06o\nnew mode %06o\n", git_mode(old), git_mode(new));
    if (old->change != new->change) {
        write_name(out, "similarity index 100%\nrename from ", "", old->change, "\n");
        write_name(out, "rename to ", "", new->change, "\n");
    }
}

static const char *line_end(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static void write_whole(struct hutch__buf *out, const char *text, char sign)
{
    size_t count = 0;
    for (const char *line = text; *line; line = line_end(line))
        count++;
    hutch__buf_printf(out, sign == '+' ? "@@ -0,0 +1,%zu @@\n" : "@@ -1,%zu +0,0 @@\n", count);
    for (const char *end; *text; text = end) {
        end = line_end(text);
        hutch__buf_append(out, &sign, 1);
        hutch__buf_append(out, text, (size_t)(end - text));
        if (end[-1] != '\n')
            hutch__buf_printf(out, "\n\\ No newline at end of file\n");
    }
}

/* In memory, so that a diff works when the disk is full. The caller closes *out. */
static int file_with(const struct hutch__buf *text, int *out, hutch_error **err)
{
    *out = memfd_create("hutch-diff", MFD_CLOEXEC);
    if (*out < 0 || hutch__write_all(*out, text->data, text->length) < 0)
        return hutch__fail_errno(err, "cannot make a file in memory");
    return 0;
}

/* HUTCH_EDEADLINE if the two take too long to compare. */
static int write_hunks(struct hutch__buf *out, const struct version *old, const struct version *new,
                       uint64_t timeout_ms, hutch_error **err)
{
    const struct hutch__volume *volume = old->change->volume;
    struct hutch__path program;
    if (!hutch__path_find_program("diff", &program))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "'diff' is not installed; install diffutils");
    HUTCH_AUTO_CLOSE int before = -1;
    HUTCH_AUTO_CLOSE int after = -1;
    HUTCH_TRY(file_with(&old->text, &before, err));
    HUTCH_TRY(file_with(&new->text, &after, err));
    if (old->text.length + new->text.length > LARGE_FILE_BYTES)
        timeout_ms = HUTCH_MIN(timeout_ms, LARGE_FILE_TIMEOUT_MS);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    HUTCH_AUTO(hutch_error) problem = NULL;
    struct hutch__subprocess diff = { "diff",
                                      (const char *[]){ program.text, "-a", "-u", "/dev/fd/3",
                                                        "/dev/fd/4", NULL },
                                      (const char *[]){ "LC_ALL=C", NULL },
                                      (const int[]){ before, after },
                                      2,
                                      timeout_ms,
                                      volume->cancel,
                                      .output = &output };
    int r = hutch__subprocess_run(&diff, &problem);
    if (r < 0 && hutch_error_exit_code(problem) != 1)
        return hutch__fail(err, r, "cannot compare '%.300s': %s", new->change->path,
                           hutch_error_message(problem));
    hutch__buf_printf(out, "%s", line_end(line_end(hutch__buf_text(&output))));
    return 0;
}

static void write_binary(struct hutch__patch *patch, const struct version *old,
                         const struct version *new)
{
    write_label(&patch->text, "Binary files ", "a/", old, "");
    write_label(&patch->text, " and ", "b/", new, " differ\n");
    if (patch->is_too_large)
        write_name(&patch->text, "# too large to show: ", "", new->change, "\n");
}

static int write_file(struct hutch__patch *patch, const struct version *old,
                      const struct version *new, uint64_t timeout_ms, hutch_error **err)
{
    struct hutch__buf *out = &patch->text;
    write_header(out, old, new);
    if (strcmp(old->side.hash.text, new->side.hash.text) == 0 || !(old->side.size + new->side.size))
        return 0;
    if (old->side.is_binary || new->side.is_binary) {
        patch->is_too_large = old->side.size > HUTCH_TEXT_MAX || new->side.size > HUTCH_TEXT_MAX;
        write_binary(patch, old, new);
        return 0;
    }
    size_t labels = out->length;
    /* The tab tells patch(1) where a name with spaces ends. */
    const char *after = strchr(new->change->path, ' ') ? "\t\n" : "\n";
    write_label(out, "--- ", "a/", old, after);
    write_label(out, "+++ ", "b/", new, after);
    size_t hunks = out->length;
    int r = 0;
    if (old->side.size && new->side.size)
        r = write_hunks(out, old, new, timeout_ms, err);
    else
        write_whole(out, hutch__buf_text(old->side.size ? &old->text : &new->text),
                    old->side.size ? '-' : '+');
    if (r == HUTCH_EDEADLINE) {
        hutch__error_clear(err);
        hutch__trail_pop(out, labels);
        patch->is_too_large = true;
        write_binary(patch, old, new);
        return 0;
    }
    HUTCH_TRY(r);
    for (const char *line = hutch__buf_text(out) + hunks; *line; line = line_end(line)) {
        patch->added_lines += *line == '+';
        patch->removed_lines += *line == '-';
    }
    return 0;
}

static int load(struct version *version, struct hutch__side *side, int root, hutch_error **err)
{
    const struct hutch__change *change = version->change;
    if (!hutch__side_has_content(side))
        return 0;
    struct hutch__reading reading = { .cancel = change->volume->cancel,
                                      .text = &version->text,
                                      .copy = -1 };
    HUTCH_AUTO_CLOSE int directory = reading.directory =
        hutch__enter_parent(root, change->path, &reading.name);
    if (!side->is_binary && (directory < 0 || !hutch__side_read(side, &reading)))
        return hutch__fail_reading(change->path, err);
    version->side = *side;
    return 0;
}

/* git has no words for these, and passes over the line. */
static void write_remark(struct hutch__buf *out, const struct hutch__change *change,
                         bool is_implied)
{
    mode_t old = change->old.mode;
    mode_t new = change->new.mode;
    for (const struct hutch__change *const *half =
             (const struct hutch__change *[]){ change, change->twin, NULL };
         *half; half++)
        if ((*half)->conflicts)
            write_name(out, "# conflict: the host has changed ", "", *half, "\n");
    if (S_ISDIR(old) && S_ISDIR(new))
        write_name(out, hutch__path("# mode %03o to %03o: directory ", old & 0777, new & 0777).text,
                   "", change, "\n");
    else if (S_ISDIR(new) && (!is_implied || (new & 0777) != 0755))
        write_name(out, hutch__path("# added with mode %03o: directory ", new & 0777).text, "",
                   change, "\n");
    else if (S_ISDIR(old) && !is_implied)
        write_name(out, "# deleted: directory ", "", change, "\n");
    if (old && !S_ISDIR(old) && !hutch__side_has_content(&change->old))
        write_name(out, "# deleted: special file ", "", change, "\n");
}

int hutch__patch_make(struct hutch__change *change, bool is_implied, uint64_t timeout_ms,
                      struct hutch__patch *out, hutch_error **err)
{
    const struct version none = { change };
    HUTCH_CLEANUP(version_clear) struct version old = none;
    HUTCH_CLEANUP(version_clear) struct version new = none;
    if (change->is_only_a_link) {
        write_name(&out->text, "# modified too, as a hard link: ", "", change, "\n");
        return out->text.failed ? hutch__fail_memory(err) : 0;
    }
    write_remark(&out->text, change, is_implied);
    if (change->twin) {
        old = (struct version){ change->twin, change->twin->old };
        new.side = change->new;
    } else {
        HUTCH_TRY(load(&old, &change->old, change->volume->host, err));
        HUTCH_TRY(load(&new, &change->new, change->volume->upper, err));
    }
    bool is_one_kind = (old.side.mode & S_IFMT) == (new.side.mode &S_IFMT);
    if (old.side.mode)
        HUTCH_TRY(write_file(out, &old, is_one_kind ? &new : &none, timeout_ms, err));
    if (!is_one_kind && new.side.mode)
        HUTCH_TRY(write_file(out, &none, &new, timeout_ms, err));
    return out->text.failed ? hutch__fail_memory(err) : 0;
}
