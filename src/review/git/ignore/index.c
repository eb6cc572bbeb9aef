#include "review/git/ignore/index.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "review/git/ignore/read.h"
#include "wire/fields.h"

enum {
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
    STAT_BYTES = 40,
    FLAG_EXTENDED = 0x4000,
    NAME_LENGTH_MASK = 0xfff,
};

/* One file of an index. A split index has two. */
struct index_file {
    struct hutch__buf content;
    struct hutch__buf paths; /* A NUL follows each. Those of a split index's updates are empty. */
    uint32_t count;
    uint32_t version;
    size_t hash_bytes;
    struct hutch__reader link; /* the extension of a split index; it points into `content` */
    bool is_sparse;
};

static void index_file_clear(struct index_file *file)
{
    hutch__buf_clear(&file->content);
    hutch__buf_clear(&file->paths);
}

static struct hutch__reader take_bytes(struct hutch__reader *in, size_t length)
{
    if (in->failed || length > in->left) {
        in->failed = true;
        return (struct hutch__reader){ .next = "", .failed = true };
    }
    struct hutch__reader taken = { .next = in->next, .left = length };
    in->next += length;
    in->left -= length;
    return taken;
}

/* Version 4 begins a path with the number of bytes to drop from the end of the one before it. */
static size_t read_dropped_length(struct hutch__reader *in)
{
    uint8_t byte = hutch__read_u8(in);
    size_t length = byte & 0x7f;
    while (byte & 0x80 && length < UINT16_MAX) {
        byte = hutch__read_u8(in);
        length = (length + 1) << 7 | (byte & 0x7f);
    }
    return length;
}

/* *length is that of the previous path, and becomes that of this one. */
static int read_entry(struct index_file *file, struct hutch__reader *in, size_t *length)
{
    size_t left_at_start = in->left;
    take_bytes(in, STAT_BYTES + file->hash_bytes);
    uint16_t flags = hutch__read_u16(in);
    if (flags & FLAG_EXTENDED)
        hutch__read_u16(in);
    size_t dropped = file->version == 4 ? read_dropped_length(in) : *length;
    const char *end = hutch__read_string(in);
    if (file->version < 4)
        take_bytes(in, (8 - (left_at_start - in->left) % 8) % 8);
    if (in->failed || dropped > *length)
        return EBADMSG;

    size_t kept = *length - dropped;
    size_t whole = kept + strlen(end);
    if (HUTCH_MIN(whole, NAME_LENGTH_MASK) != (flags & NAME_LENGTH_MASK))
        return EBADMSG;
    char *room = hutch__buf_reserve(&file->paths, whole + 1);
    if (!room)
        return ENOMEM;
    if (kept)
        memcpy(room, room - 1 - *length, kept);
    memcpy(room + kept, end, whole - kept + 1);
    hutch__buf_commit(&file->paths, whole + 1);
    *length = whole;
    return 0;
}

static int read_extensions(struct index_file *file, struct hutch__reader *in)
{
    while (in->left > file->hash_bytes) {
        const char *name = take_bytes(in, 4).next;
        struct hutch__reader body = take_bytes(in, hutch__read_u32(in));
        if (in->failed)
            return EBADMSG;
        if (memcmp(name, "link", 4) == 0)
            file->link = body;
        else if (memcmp(name, "sdir", 4) == 0)
            file->is_sparse = true;
        else if (*name < 'A' || *name > 'Z')
            return EBADMSG; /* Only an extension with a capital letter may be skipped. */
    }
    return in->left == file->hash_bytes ? 0 : EBADMSG;
}

static int parse(struct index_file *file, size_t hash_bytes, size_t max_bytes)
{
    hutch__buf_clear(&file->paths);
    *file = (struct index_file){ .content = file->content, .hash_bytes = hash_bytes };
    struct hutch__reader in = { .next = hutch__buf_text(&file->content),
                                .left = file->content.length };
    const char *signature = take_bytes(&in, 4).next;
    file->version = hutch__read_u32(&in);
    file->count = hutch__read_u32(&in);
    if (in.failed || memcmp(signature, "DIRC", 4) != 0 || file->version < 2 || file->version > 4)
        return EBADMSG;
    size_t length = 0;
    for (size_t i = 0; i < file->count; i++) {
        int failure = read_entry(file, &in, &length);
        if (failure)
            return failure;
        if (file->paths.length + (i + 1) * sizeof(char *) > max_bytes)
            return EFBIG;
    }
    return read_extensions(file, &in);
}

static int read_file(struct index_file *file, const struct hutch__index_files *files,
                     const char *name, size_t max_bytes)
{
    int failure = files->read(files->context, name, max_bytes, &file->content);
    if (failure)
        return failure;
    /* The file does not say which hash it uses, but its lengths only add up with the right one. */
    failure = parse(file, SHA1_BYTES, max_bytes);
    return failure == EBADMSG ? parse(file, SHA256_BYTES, max_bytes) : failure;
}

/* Reads the file that holds most paths of a split index. It stays empty if none is named. */
static int read_shared_file(struct index_file *own, struct index_file *shared,
                            const struct hutch__index_files *files, size_t max_bytes)
{
    char name[sizeof("sharedindex.") + (size_t)2 * SHA256_BYTES] = "sharedindex.";
    bool is_named = false;
    for (size_t i = 0; i < own->hash_bytes; i++) {
        uint8_t byte = hutch__read_u8(&own->link);
        snprintf(name + strlen(name), 3, "%02x", byte);
        is_named = is_named || byte;
    }
    if (!is_named)
        return 0;
    int failure = read_file(shared, files, name, max_bytes);
    return failure == ENOENT ? EBADMSG : failure;
}

/* Sets to NULL the paths that a split index has deleted from its shared file. They are given as an
 * EWAH bitmap. That is a list of words, of which a marker word stands for a run of words whose bits
 * are all equal, and says how many ordinary words follow that run. */
static void drop_deleted(struct hutch__reader *in, const char **paths, size_t count)
{
    hutch__read_u32(in);
    struct hutch__reader words = take_bytes(in, (size_t)hutch__read_u32(in) * 8);
    size_t position = 0;
    while (words.left && position < count) {
        uint64_t marker = hutch__read_u64(&words);
        uint64_t run_bits = (marker >> 1 & UINT32_MAX) * 64;
        for (; run_bits && position < count; run_bits--, position++)
            if (marker & 1)
                paths[position] = NULL;
        for (uint64_t left = marker >> 33; left && position < count; left--) {
            uint64_t word = hutch__read_u64(&words);
            for (int bit = 0; bit < 64 && position < count; bit++, position++)
                if (word >> bit & 1)
                    paths[position] = NULL;
        }
    }
}

static unsigned char fold(bool ignores_case, char byte)
{
    bool is_folded = ignores_case && byte >= 'A' && byte <= 'Z';
    return (unsigned char)(is_folded ? byte - 'A' + 'a' : byte);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int list_paths(struct hutch__index *index, struct index_file *own,
                      const struct index_file *shared)
{
    hutch__buf_append(&index->bytes, hutch__buf_text(&shared->paths), shared->paths.length);
    hutch__buf_append(&index->bytes, hutch__buf_text(&own->paths), own->paths.length);
    size_t count = (size_t)shared->count + own->count;
    index->paths = calloc(count + 1, sizeof(*index->paths));
    if (!index->paths || index->bytes.failed)
        return ENOMEM;
    for (size_t i = 0; index->ignores_case && i < index->bytes.length; i++)
        index->bytes.data[i] = (char)fold(true, index->bytes.data[i]);
    const char *path = index->bytes.data;
    for (size_t i = 0; i < count; i++, path += strlen(path) + 1)
        index->paths[i] = path;
    drop_deleted(&own->link, index->paths, shared->count);

    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        if (!index->paths[i] || !*index->paths[i])
            continue;
        if (index->count && strcmp(index->paths[index->count - 1], index->paths[i]) > 0)
            is_sorted = false;
        index->paths[index->count++] = index->paths[i];
    }
    if (!is_sorted)
        qsort(index->paths, index->count, sizeof(*index->paths), compare_paths);
    index->is_sparse = own->is_sparse;
    return 0;
}

int hutch__index_read_from(struct hutch__index *index, const struct hutch__index_files *files,
                           size_t max_bytes)
{
    HUTCH_CLEANUP(index_file_clear) struct index_file own = { 0 };
    HUTCH_CLEANUP(index_file_clear) struct index_file shared = { 0 };
    int failure = read_file(&own, files, "index", max_bytes);
    if (!failure)
        failure = read_shared_file(&own, &shared, files, max_bytes);
    if (!failure)
        failure = list_paths(index, &own, &shared);
    if (!failure && hutch__index_memory_bytes(index) > max_bytes)
        failure = EFBIG;
    if (failure)
        hutch__index_clear(index);
    return failure;
}

static int read_in_directory(const void *directory, const char *name, size_t max_bytes,
                             struct hutch__buf *out)
{
    return hutch__read_regular_file(*(const int *)directory, name, O_NOFOLLOW, max_bytes, out);
}

int hutch__index_read(struct hutch__index *index, int git_directory, size_t max_bytes)
{
    struct hutch__index_files files = { .read = read_in_directory, .context = &git_directory };
    return hutch__index_read_from(index, &files, max_bytes);
}

size_t hutch__index_memory_bytes(const struct hutch__index *index)
{
    return index->bytes.length + index->count * sizeof(*index->paths);
}

/* Finds the first path that starts with `length` bytes of `prefix` and whose next byte is at least
 * `least`. It returns the rest of that path, from that byte on, or NULL. */
static const char *find_rest(const struct hutch__index *index, const char *prefix, size_t length,
                             unsigned char least)
{
    const char *rest = NULL;
    size_t low = 0;
    size_t high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const unsigned char *path = (const unsigned char *)index->paths[middle];
        size_t same = 0;
        while (same < length && path[same] == fold(index->ignores_case, prefix[same]))
            same++;
        if (path[same] < (same < length ? fold(index->ignores_case, prefix[same]) : least)) {
            low = middle + 1;
        } else {
            high = middle;
            rest = same == length ? index->paths[middle] + length : NULL;
        }
    }
    return rest;
}

static bool has_path(const struct hutch__index *index, const char *path, size_t length)
{
    const char *rest = find_rest(index, path, length, '\0');
    return rest && !*rest;
}

/* Whether the path has a combining accent, a Hangul jamo or a kana's voicing mark, in UTF-8. */
static bool is_decomposed(const char *path)
{
    return strpbrk(path, "\xcc\xcd") || strstr(path, "\xe1\x84") || strstr(path, "\xe3\x82\x99") ||
           strstr(path, "\xe3\x82\x9a");
}

/* On macOS git stores a name composed, however the disk spells it. Composing needs Unicode's
 * tables, so any path counts that is the same up to the first letter that is not ASCII. */
static bool may_have_composed_path(const struct hutch__index *index, const char *path)
{
    size_t length = 0;
    while (path[length] && !(path[length] & 0x80))
        length++;
    return find_rest(index, path, length, 0x80) ||
           (length && find_rest(index, path, length - 1, 0x80));
}

bool hutch__index_tracks(const struct hutch__index *index, const char *path)
{
    size_t length = strlen(path);
    const char *below = find_rest(index, path, length, '/');
    if ((below && *below == '/') || has_path(index, path, length))
        return true;
    for (size_t i = 0; index->is_sparse && i < length; i++)
        if (path[i] == '/' && has_path(index, path, i + 1))
            return true;
    return index->is_precomposed && is_decomposed(path) && may_have_composed_path(index, path);
}

void hutch__index_clear(struct hutch__index *index)
{
    hutch__buf_clear(&index->bytes);
    free(index->paths);
    index->paths = NULL;
    index->count = 0;
}
