#include "review/git/repository/refs.h"

#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "review/git/repository/files.h"

enum { REFS_MAX = 1000000, REF_MAX_BYTES = 1024, PARTS_MAX = 128, SYMBOLIC_DEPTH_MAX = 5 };

void hutch__ref_clear(struct hutch__ref *ref)
{
    free(ref->name);
    free(ref->target);
    *ref = (struct hutch__ref){ 0 };
}

void hutch__refs_clear(struct hutch__refs *refs)
{
    for (size_t i = 0; i < refs->count; i++)
        hutch__ref_clear(&refs->items[i]);
    free(refs->items);
    *refs = (struct hutch__refs){ 0 };
}

const char *hutch__git_parse_id(const char *text, char out[65])
{
    size_t length = strspn(text, HUTCH_HEX_DIGITS);
    if (length != 40 && length != 64)
        return NULL;
    memcpy(out, text, length);
    out[length] = '\0';
    return text + length;
}

/* `path` is where the ref's file lies in `directory`. */
static int read_loose(int directory, const char *path, const char *name, struct hutch__ref *out,
                      hutch_error **err)
{
    struct stat status;
    HUTCH_AUTO_CLOSE int fd = hutch__git_open_file(directory, path, &status);
    if (fd < 0 && errno == ENOENT)
        return 0;
    char text[REF_MAX_BYTES + 1] = "";
    /* A ref that is not a regular file counts as damaged. */
    if (fd < 0 ? errno != EINVAL : read(fd, text, REF_MAX_BYTES) < 0)
        return hutch__git_fail_file("read", name, err);
    out->name = strdup(name);
    if (!out->name)
        return hutch__fail_memory(err);
    if (!hutch__text_starts_with(text, "ref:")) {
        hutch__git_parse_id(text, out->id);
        return 0;
    }
    const char *target = text + strlen("ref:");
    target += strspn(target, " \t");
    out->target = strndup(target, strcspn(target, " \t\r\n"));
    return out->target ? 0 : hutch__fail_memory(err);
}

int hutch__ref_read(int git_dir, const char *name, struct hutch__ref *out, hutch_error **err)
{
    return read_loose(git_dir, name, name, out, err);
}

/* Takes over what `ref` holds. */
static int add(struct hutch__refs *refs, struct hutch__ref *ref, hutch_error **err)
{
    if (refs->count == REFS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "it has more than %d refs", REFS_MAX);
    if (!HUTCH_MAKE_ROOM(refs))
        return hutch__fail_memory(err);
    refs->items[refs->count++] = *ref;
    *ref = (struct hutch__ref){ 0 };
    return 0;
}

/* `path` is the full name of the entry `name`. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int add_loose(struct hutch__refs *refs, int parent, const char *name,
                     struct hutch__buf *path, int depth, hutch_error **err)
{
    if (path->failed)
        return hutch__fail_memory(err);
    if (depth > PARTS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "the name of one of its refs has more than %d parts",
                           PARTS_MAX);
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(parent, name);
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP)) {
        HUTCH_AUTO_REF(ref);
        HUTCH_TRY(read_loose(parent, name, path->data, &ref, err));
        return ref.name ? add(refs, &ref, err) : 0;
    }
    HUTCH_AUTO_NAMES(names);
    if (fd < 0 || !hutch__names_read(fd, &names))
        return errno == ENOENT ? 0 : hutch__git_fail_file("read", path->data, err);
    for (size_t i = 0; i < names.count; i++) {
        if (names.items[i][0] == '.' || hutch__text_ends_with(names.items[i], ".lock"))
            continue;
        size_t length = hutch__path_push(path, names.items[i]);
        HUTCH_TRY(add_loose(refs, fd, names.items[i], path, depth + 1, err));
        hutch__path_pop(path, length);
    }
    return 0;
}

static int add_packed(struct hutch__refs *refs, int git_dir, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(hutch__git_read_file(git_dir, "packed-refs", &text, err));
    for (char *rest = text.data; rest;) {
        const char *line = strsep(&rest, "\n");
        /* A line with "^" gives the commit of the tag before it. */
        if (!*line || *line == '#' || *line == '^')
            continue;
        HUTCH_AUTO_REF(ref);
        const char *after = hutch__git_parse_id(line, ref.id);
        if (!after || *after != ' ')
            return hutch__fail(err, HUTCH_ESTATE, "its file 'packed-refs' is damaged");
        ref.is_packed = true;
        ref.name = strdup(after + 1);
        if (!ref.name)
            return hutch__fail_memory(err);
        HUTCH_TRY(add(refs, &ref, err));
    }
    return 0;
}

static int compare_loose_first(const void *one, const void *other)
{
    const struct hutch__ref *first = one;
    const struct hutch__ref *second = other;
    int order = strcmp(first->name, second->name);
    return order ? order : first->is_packed - second->is_packed;
}

int hutch__refs_read(int git_dir, struct hutch__refs *out, hutch_error **err)
{
    /* git packs a ref before it deletes the loose file, so in this order none is missed. */
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    hutch__path_push(&path, "refs");
    HUTCH_TRY(add_loose(out, git_dir, "refs", &path, 1, err));
    HUTCH_TRY(add_packed(out, git_dir, err));
    if (!out->count)
        return 0;
    qsort(out->items, out->count, sizeof(*out->items), compare_loose_first);
    size_t kept = 1;
    for (size_t i = 1; i < out->count; i++) {
        if (strcmp(out->items[i].name, out->items[kept - 1].name) == 0)
            hutch__ref_clear(&out->items[i]);
        else
            out->items[kept++] = out->items[i];
    }
    out->count = kept;
    return 0;
}

static int compare_with_name(const void *name, const void *ref)
{
    return strcmp(name, ((const struct hutch__ref *)ref)->name);
}

const struct hutch__ref *hutch__refs_find(const struct hutch__refs *refs, const char *name)
{
    if (!refs->count)
        return NULL;
    return bsearch(name, refs->items, refs->count, sizeof(*refs->items), compare_with_name);
}

const struct hutch__ref *hutch__refs_resolve(const struct hutch__refs *refs,
                                             const struct hutch__ref *ref)
{
    for (int depth = 0; ref && ref->target; depth++)
        ref = depth < SYMBOLIC_DEPTH_MAX ? hutch__refs_find(refs, ref->target) : NULL;
    return ref && ref->name ? ref : NULL;
}

/* The rules are those of git-check-ref-format(1). */
bool hutch__git_is_branch_name(const char *name)
{
    static const char *const forbidden[] = { "..", "@{", "//", "/.", ".lock/" };
    for (size_t i = 0; i < HUTCH_COUNT(forbidden); i++)
        if (strstr(name, forbidden[i]))
            return false;
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("\x7f~^:?*[\\", *at))
            return false;
    return *name && !strchr("-./", *name) && !strchr("./", name[strlen(name) - 1]) &&
           !hutch__text_ends_with(name, ".lock") && !hutch__text_is_one_of(name, "HEAD", "@", NULL);
}
