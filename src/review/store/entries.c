#include "review/store/entries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/file.h"
#include "review/directory.h"

int hutch__entries_open(struct hutch__entries *entries, const char *path, hutch_error **err)
{
    *entries = (struct hutch__entries){ 0 };
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return hutch__fail_errno(err, "cannot read '%s'", path);
    size_t size = (size_t)status.st_size;
    char *records = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (records == MAP_FAILED)
        return hutch__fail_errno(err, "cannot read '%s'", path);
    *entries = (struct hutch__entries){ .records = records, .size = size };
    if (!size || records[size - 1] == '\0')
        return 0;
    hutch__entries_clear(entries);
    return hutch__fail(err, HUTCH_ESTATE,
                       "'%s' is damaged; copy the sandbox's work from 'files' beside it, and "
                       "destroy the sandbox with --force",
                       path);
}

void hutch__entries_clear(struct hutch__entries *entries)
{
    if (entries->records)
        munmap(entries->records, entries->size);
    *entries = (struct hutch__entries){ 0 };
}

char *hutch__record_read_hash(char *text, struct hutch__hex *out)
{
    text += strspn(text, " ");
    size_t length = strcspn(text, " ");
    /* A hash names a file, so a damaged one must not be a path. */
    bool has_hash = *text != '-' && length < sizeof(out->text) && !memchr(text, '/', length);
    size_t kept = has_hash ? length : 0;
    memcpy(out->text, text, kept);
    out->text[kept] = '\0';
    return text[length] ? text + length + 1 : text + length;
}

const char *hutch__record_hash_text(const struct hutch__side *side)
{
    return *side->hash.text ? side->hash.text : "-";
}

/* With strtoull(), this would be a third of the instructions of a scan. */
static uint64_t read_hex(char **text)
{
    uint64_t value = 0;
    char *next = *text;
    for (; *next > ' '; next++)
        value = value << 4 | (uint64_t)((*next <= '9' ? *next - '0' : *next - 'a' + 10) & 15);
    *text = *next ? next + 1 : next;
    return value;
}

size_t hutch__entries_read(const struct hutch__entries *entries, size_t offset,
                           struct hutch__entry *out)
{
    char *text = entries->records + offset;
    out->side.is_binary = false;
    out->side.mode = (mode_t)read_hex(&text);
    out->side.size = read_hex(&text);
    out->stamps[HUTCH_IN_PROJECT] = read_hex(&text);
    out->stamps[HUTCH_IN_CLONE] = read_hex(&text);
    out->path = hutch__record_read_hash(text, &out->side.hash);
    return (size_t)(out->path - entries->records) + strlen(out->path) + 1;
}

static size_t seek(const struct hutch__entries *entries, const char *path, bool goes_past)
{
    size_t low = 0;
    size_t high = entries->size;
    while (low < high) {
        /* Records vary in length, so the search goes back to the start of the one that it hits. */
        size_t middle = low + (high - low) / 2;
        while (middle > low && entries->records[middle - 1] != '\0')
            middle--;
        struct hutch__entry entry;
        size_t next = hutch__entries_read(entries, middle, &entry);
        if (hutch__compare_in_walk_order(entry.path, path) < 0 ||
            (goes_past && hutch__path_is_in_tree(entry.path, path)))
            low = next;
        else
            high = middle;
    }
    return low;
}

size_t hutch__entries_seek(const struct hutch__entries *entries, const char *path)
{
    return seek(entries, path, false);
}

size_t hutch__entries_seek_past(const struct hutch__entries *entries, const char *path)
{
    return seek(entries, path, true);
}

bool hutch__entries_find(const struct hutch__entries *entries, const char *path,
                         struct hutch__entry *out)
{
    size_t offset = hutch__entries_seek(entries, path);
    if (offset < entries->size) {
        hutch__entries_read(entries, offset, out);
        if (strcmp(out->path, path) == 0)
            return true;
    }
    *out = (struct hutch__entry){ .path = path };
    return false;
}

int hutch__entry_list_add(struct hutch__entry_list *list, struct hutch__entry entry,
                          hutch_error **err)
{
    if (!HUTCH_MAKE_ROOM(list))
        return hutch__fail_memory(err);
    entry.path = strdup(entry.path);
    if (!entry.path)
        return hutch__fail_memory(err);
    list->items[list->count] =
        (struct hutch__listed_entry){ .entry = entry, .position = list->count };
    list->count++;
    return 0;
}

static int compare_listed(const void *one_item, const void *other_item)
{
    const struct hutch__listed_entry *one = one_item;
    const struct hutch__listed_entry *other = other_item;
    int by_path = hutch__compare_in_walk_order(one->entry.path, other->entry.path);
    if (by_path != 0)
        return by_path;
    return one->position < other->position ? -1 : one->position > other->position;
}

void hutch__entry_list_sort(struct hutch__entry_list *list)
{
    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof(*list->items), compare_listed);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const char *path = list->items[i].entry.path;
        if (i + 1 < list->count && strcmp(path, list->items[i + 1].entry.path) == 0)
            free((char *)path);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

void hutch__entry_list_clear(struct hutch__entry_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((char *)list->items[i].entry.path);
    free(list->items);
    *list = (struct hutch__entry_list){ 0 };
}

void hutch__entry_append_record(struct hutch__buf *out, const struct hutch__entry *entry)
{
    hutch__buf_printf(out, "%x %" PRIx64 " %" PRIx64 " %" PRIx64 " %s %s%c",
                      (unsigned)entry->side.mode, entry->side.size, entry->stamps[HUTCH_IN_PROJECT],
                      entry->stamps[HUTCH_IN_CLONE], hutch__record_hash_text(&entry->side),
                      entry->path, '\0');
}

int hutch__entries_replace(const char *path, const struct hutch__entries *old,
                           const struct hutch__buf *text, hutch_error **err)
{
    if (text->failed)
        return hutch__fail_memory(err);
    if (text->length == old->size &&
        (!old->size || memcmp(hutch__buf_text(text), old->records, old->size) == 0))
        return 0;
    return hutch__file_replace(path, hutch__buf_text(text), text->length, 0600, err);
}

int hutch__entries_write(const char *path, const struct hutch__entries *old,
                         const struct hutch__entry_list *edits, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    size_t copied = 0;
    for (size_t i = 0; i < edits->count; i++) {
        const struct hutch__entry *edit = &edits->items[i].entry;
        size_t offset = hutch__entries_seek(old, edit->path);
        if (offset > copied) {
            hutch__buf_append(&text, old->records + copied, offset - copied);
            copied = offset;
        }
        if (copied < old->size) {
            struct hutch__entry replaced;
            size_t next = hutch__entries_read(old, copied, &replaced);
            if (strcmp(replaced.path, edit->path) == 0)
                copied = next;
        }
        if (edit->side.mode)
            hutch__entry_append_record(&text, edit);
    }
    if (copied < old->size)
        hutch__buf_append(&text, old->records + copied, old->size - copied);
    return hutch__entries_replace(path, old, &text, err);
}
