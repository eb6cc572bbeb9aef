#include "programs/git/commits/format.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "wire/git_commits.h"

enum { ID_BYTES = ID_DIGITS / 2, TIME_DIGITS_MAX = 18 };

static void skip(struct hutch__reader *in, size_t length)
{
    in->next += length;
    in->left -= length;
}

static bool skip_text(struct hutch__reader *in, const char *text)
{
    size_t length = strlen(text);
    if (in->left < length || memcmp(in->next, text, length) != 0)
        return false;
    skip(in, length);
    return true;
}

/* Skips the bytes that are in `set`, or with `is_member` false those that are not, and returns
 * their number. It stops at a NUL. */
static size_t skip_bytes(struct hutch__reader *in, const char *set, bool is_member)
{
    size_t length = 0;
    while (length < in->left && in->next[length] &&
           (strchr(set, in->next[length]) != NULL) == is_member)
        length++;
    skip(in, length);
    return length;
}

bool read_id_line(struct hutch__reader *in, const char *key, git_oid *out)
{
    struct hutch__reader line = *in;
    if (!skip_text(&line, key) || line.left <= ID_DIGITS || line.next[ID_DIGITS] != '\n' ||
        git_oid_fromstrn(out, line.next, ID_DIGITS) < 0)
        return false;
    skip(&line, ID_DIGITS + 1);
    *in = line;
    return true;
}

/* Reads "`key`NAME <ADDRESS> TIME ZONE". */
static bool read_person(struct hutch__reader *in, const char *key, int64_t *time)
{
    if (!skip_text(in, key) || !skip_bytes(in, "<>\n", false) || in->next[-1] != ' ' ||
        !skip_text(in, "<"))
        return false;
    skip_bytes(in, "<>\n", false);
    if (!skip_text(in, "> "))
        return false;
    const char *digits = in->next;
    size_t count = skip_bytes(in, HUTCH_DIGITS, true);
    if (!count || count > TIME_DIGITS_MAX || (*digits == '0' && count > 1))
        return false;
    *time = 0;
    for (size_t i = 0; i < count; i++)
        *time = *time * 10 + (digits[i] - '0');
    return (skip_text(in, " +") || skip_text(in, " -")) &&
           skip_bytes(in, HUTCH_DIGITS, true) == 4 && skip_text(in, "\n");
}

int64_t read_commit_time(struct hutch__reader in)
{
    int64_t time = 0;
    skip_bytes(&in, "\n", false);
    read_person(&in, "\ncommitter ", &time);
    return time;
}

const char *check_commit(struct hutch__reader in)
{
    if (memchr(in.next, '\0', in.left))
        return "has a NUL";
    git_oid id;
    int64_t time;
    if (!read_id_line(&in, "tree ", &id))
        return "names no tree";
    while (read_id_line(&in, "parent ", &id))
        continue;
    if (!read_person(&in, "author ", &time))
        return "has a malformed author";
    if (!read_person(&in, "committer ", &time))
        return "has a malformed committer";
    while (skip_bytes(&in, "\n", false))
        if (!skip_text(&in, "\n"))
            return "ends within its header";
    return NULL;
}

bool read_tree_entry(struct hutch__reader *in, struct tree_entry *out)
{
    if (!in->left || in->failed)
        return false;
    const char *digits = in->next;
    size_t count = skip_bytes(in, "01234567", true);
    const char *end = memchr(in->next, '\0', in->left);
    in->failed = !count || count > 6 || !end || !skip_text(in, " ") ||
                 in->left - (size_t)(end - in->next) <= ID_BYTES;
    if (in->failed)
        return false;
    *out = (struct tree_entry){ .name = in->next };
    for (size_t i = 0; i < count; i++)
        out->mode = out->mode * 8 + (uint32_t)(digits[i] - '0');
    git_oid_fromraw(&out->id, (const unsigned char *)end + 1);
    skip(in, (size_t)(end - in->next) + 1 + ID_BYTES);
    return true;
}

/* Returns the length of a character that HFS+ ignores in names, or 0. Those are U+200C to U+200F,
 * U+202A to U+202E, U+206A to U+206F and U+FEFF. */
static size_t ignored_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (hutch__text_starts_with(text, "\xe2\x80"))
        return (bytes[2] >= 0x8c && bytes[2] <= 0x8f) || (bytes[2] >= 0xaa && bytes[2] <= 0xae) ? 3
                                                                                                : 0;
    if (hutch__text_starts_with(text, "\xe2\x81"))
        return bytes[2] >= 0xaa && bytes[2] <= 0xaf ? 3 : 0;
    return hutch__text_starts_with(text, HUTCH_BOM) ? 3 : 0;
}

/* Whether some file system takes `name` for `wanted`. Windows ends a name at a colon or a
 * backslash, and ignores dots and spaces before that end. */
static bool starts_as(const char *name, const char *wanted)
{
    for (;; name++, wanted++) {
        while (ignored_length(name))
            name += ignored_length(name);
        if (!*wanted)
            break;
        if (strncasecmp(name, wanted, 1) != 0)
            return false;
    }
    name += strspn(name, ". ");
    return !*name || *name == ':' || *name == '\\';
}

static bool is_spelling_of(const char *name, const char *wanted)
{
    while (!starts_as(name, wanted)) {
        const char *backslash = strchr(name, '\\');
        if (!backslash)
            return false;
        name = backslash + 1;
    }
    return true;
}

static bool is_gitmodules(const char *name)
{
    /* All but the first are short names that Windows may give to that file. */
    static const char *const spellings[] = { ".gitmodules", "gitmod~1", "gitmod~2", "gitmod~3",
                                             "gitmod~4",    "gi7eba~1", "gi7eba~2", "gi7eba~3" };
    for (size_t i = 0; i < HUTCH_COUNT(spellings); i++)
        if (is_spelling_of(name, spellings[i]))
            return true;
    return false;
}

static const char *check_entry(const struct tree_entry *entry)
{
    const char *name = entry->name;
    if (hutch__text_is_one_of(name, "", ".", "..", NULL) || strchr(name, '/'))
        return "is not a name that a file can have";
    if (is_spelling_of(name, ".git") || is_spelling_of(name, "git~1"))
        return "could be taken for .git";
    if (git_oid_is_zero(&entry->id))
        return "has an id of zeros";
    switch (entry->mode) {
    case HUTCH_GIT_MODE_FILE:
    case HUTCH_GIT_MODE_OLD_FILE:
    case HUTCH_GIT_MODE_PROGRAM:
        return NULL;
    case HUTCH_GIT_MODE_TREE:
    case HUTCH_GIT_MODE_LINK:
    case HUTCH_GIT_MODE_SUBMODULE:
        return is_gitmodules(name) ? "has to be a regular file" : NULL;
    default:
        return "has a mode that git does not know";
    }
}

/* git sorts a directory as if its name ended in a slash. */
static unsigned char byte_at(const struct tree_entry *entry, size_t index)
{
    if (!entry->name[index] && entry->mode == HUTCH_GIT_MODE_TREE)
        return '/';
    return (unsigned char)entry->name[index];
}

static bool is_before(const struct tree_entry *one, const struct tree_entry *other)
{
    size_t i = 0;
    while (one->name[i] && one->name[i] == other->name[i])
        i++;
    return byte_at(one, i) < byte_at(other, i);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* A file and a directory of one name need not be neighbours in git's order. */
static const char *find_duplicate(struct hutch__buf *pointers)
{
    const char **names = (void *)pointers->data;
    size_t count = pointers->length / sizeof(*names);
    if (count)
        qsort(names, count, sizeof(*names), compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            return names[i];
    return NULL;
}

const char *check_tree(struct hutch__reader in, const char **name)
{
    HUTCH_AUTO_BUF struct hutch__buf pointers = { 0 };
    struct tree_entry previous = { 0 };
    struct tree_entry entry;
    while (read_tree_entry(&in, &entry)) {
        *name = entry.name;
        const char *fault = check_entry(&entry);
        if (fault)
            return fault;
        if (previous.name && !is_before(&previous, &entry))
            return "is listed twice or out of order";
        hutch__buf_append(&pointers, &entry.name, sizeof(entry.name));
        previous = entry;
    }
    *name = "";
    if (in.failed)
        return "is a malformed tree";
    if (pointers.failed)
        return "is too large to check";
    const char *duplicate = find_duplicate(&pointers);
    if (!duplicate)
        return NULL;
    *name = duplicate;
    return "is listed twice or out of order";
}

bool read_lfs_pointer(struct hutch__reader in, char out[LFS_ID_DIGITS + 1])
{
    if (in.left > LFS_POINTER_MAX_BYTES ||
        !skip_text(&in, "version https://git-lfs.github.com/spec/v1"))
        return false;
    for (skip_bytes(&in, "\n", false); skip_text(&in, "\n"); skip_bytes(&in, "\n", false)) {
        if (!skip_text(&in, "oid sha256:"))
            continue;
        const char *digits = in.next;
        if (skip_bytes(&in, HUTCH_HEX_DIGITS, true) != LFS_ID_DIGITS)
            return false;
        memcpy(out, digits, LFS_ID_DIGITS);
        out[LFS_ID_DIGITS] = '\0';
        return true;
    }
    return false;
}
