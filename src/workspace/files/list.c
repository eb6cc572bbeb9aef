/* A directory is read level by level, so that a listing which is cut short still has all of the
 * upper levels. */
#include "workspace/files/list.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "workspace/files/path_hint.h"

enum {
    ENTRIES_MAX = 500,
    LINK_TARGET_BYTES_MAX = 300,
    /* This is enough for what follows a name: a size, an arrow or a note, and the line end. */
    LINE_OVERHEAD_BYTES = 30,
};

struct entry {
    char *path;
    char *link_target;
    uint64_t size_bytes;
    uint64_t depth;
    hutch_file_type type;
    const char *skip_note; /* says why a directory was not entered */
};

struct listing {
    struct entry entries[ENTRIES_MAX];
    size_t count;
    size_t text_length; /* the most that the entries can take in the result */
    const char *path;
    const struct entry *parent; /* the directory that is being read */
    bool truncated;
};

static void listing_free(struct listing *listing)
{
    for (size_t i = 0; listing && i < listing->count; i++) {
        free(listing->entries[i].path);
        free(listing->entries[i].link_target);
    }
    free(listing);
}

HUTCH_DEFINE_AUTO(listing)

/* Returns how many bytes a name takes in the result, where escapes and U+FFFD make it longer. */
static size_t shown_length(const char *name)
{
    HUTCH_AUTO_FREE char *printable = hutch__text_printable(name);
    HUTCH_AUTO_BUF struct hutch__buf shown = { 0 };
    if (printable)
        hutch__text_append_utf8(&shown, printable, strlen(printable));
    return printable && !shown.failed ? shown.length : HUTCH_TOOL_CONTENT_MAX;
}

static void add_entry(void *user_data, const hutch_file *file)
{
    struct listing *listing = user_data;
    if (listing->truncated)
        return;
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    hutch__buf_printf(&path, "%s%s%s", listing->parent->path, file->name,
                      file->type == HUTCH_TYPE_DIRECTORY ? "/" : "");
    HUTCH_AUTO_FREE char *target =
        strndup(file->link_target ? file->link_target : "", LINK_TARGET_BYTES_MAX);
    if (target)
        listing->text_length +=
            shown_length(hutch__buf_text(&path)) + shown_length(target) + LINE_OVERHEAD_BYTES;
    listing->truncated = listing->count == ENTRIES_MAX || path.failed || !target ||
                         listing->text_length > HUTCH_TOOL_CONTENT_MAX;
    if (listing->truncated)
        return;
    struct entry *entry = &listing->entries[listing->count++];
    *entry = (struct entry){ .path = hutch__buf_take(&path),
                             .link_target = HUTCH_TAKE(target),
                             .size_bytes = file->size_bytes,
                             .depth = listing->parent->depth + 1,
                             .type = file->type };
    if (hutch__text_is_one_of(file->name, ".git", "node_modules", NULL))
        entry->skip_note = " (not entered)";
}

static int list_directory(const struct hutch__tool_call *call, struct listing *listing,
                          const struct entry *directory, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    hutch__buf_printf(&path, "%s%s%s", listing->path, directory->depth ? "/" : "", directory->path);
    hutch_file_options options = { .size = sizeof(options),
                                   .cancel = call->options.cancel,
                                   .user_data = listing };
    listing->parent = directory;
    return hutch_file_list(call->sandbox, hutch__buf_text(&path), add_entry, &options, err);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->path, ((const struct entry *)right)->path);
}

/* Prints the entry, and returns its JSON fields. `is_within_depth` is true for a directory whose
 * contents the requested depth includes. */
static json_t *report_entry(struct hutch__tool_call *call, const struct entry *entry,
                            bool is_within_depth)
{
    static const char *const types[] = { "", "file", "directory", "link", "other" };
    HUTCH_AUTO_FREE char *path = hutch__text_printable(entry->path);
    HUTCH_AUTO_FREE char *target = hutch__text_printable(entry->link_target);
    if (!path || !target)
        return NULL;
    if (entry->type == HUTCH_TYPE_FILE)
        hutch__tool_print(call, "%s (%" PRIu64 " bytes)", path, entry->size_bytes);
    else
        hutch__tool_print(call, "%s%s%s%s", path, *target ? " -> " : "", target,
                          is_within_depth && entry->skip_note ? entry->skip_note : "");
    /* A directory's path ends in a slash, which the text shows but the JSON leaves out. */
    size_t path_length = strlen(entry->path);
    if (entry->type == HUTCH_TYPE_DIRECTORY)
        path_length--;
    json_t *fields = json_pack("{so ss}", "path", hutch__json_text(entry->path, path_length),
                               "type", types[entry->type]);
    if (entry->type == HUTCH_TYPE_FILE)
        hutch__json_merge(&fields, json_pack("{sI}", "size", (json_int_t)entry->size_bytes));
    return fields;
}

int hutch__list_print(struct hutch__tool_call *call, const char *path, uint64_t depth,
                      hutch_error **err)
{
    HUTCH_AUTO(listing) listing = calloc(1, sizeof(*listing));
    if (!listing)
        return hutch__fail_memory(err);
    listing->path = path;
    static const struct entry top = { .path = "" };
    HUTCH_TRY(list_directory(call, listing, &top, err));
    /* `listing->entries` is also the queue of a breadth-first walk, since list_directory() appends
     * each directory's entries to it. */
    for (size_t i = 0; i < listing->count && !listing->truncated; i++) {
        struct entry *entry = &listing->entries[i];
        if (entry->type == HUTCH_TYPE_DIRECTORY && entry->depth < depth && !entry->skip_note &&
            list_directory(call, listing, entry, NULL) < 0)
            entry->skip_note = " (cannot be read)";
    }
    qsort(listing->entries, listing->count, sizeof(*listing->entries), compare_paths);
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        bool is_within_depth = entry->type == HUTCH_TYPE_DIRECTORY && entry->depth < depth;
        if (json_array_append_new(entries, report_entry(call, entry, is_within_depth)) < 0)
            return hutch__fail_memory(err);
    }
    if (listing->truncated)
        hutch__tool_print(call, "[Cut at %zu entries; list less, or use search_files]",
                          listing->count);
    else if (!listing->count)
        hutch__tool_print(call, "[The directory is empty]");
    call->fields = json_pack("{sOsb}", "entries", entries, "truncated", listing->truncated);
    return 0;
}

int hutch__tool_list_files(struct hutch__tool_call *call, hutch_error **err)
{
    const char *path = hutch__json_string_or(call->arguments, "path", ".");
    int r = hutch__list_print(call, path, hutch__field_number(call->arguments, "depth"), err);
    if (r < 0 && hutch_error_reason(*err) == HUTCH_REASON_NOT_A_DIRECTORY &&
        hutch__path_type(call, path) == HUTCH_TYPE_FILE)
        r = hutch__fail_because(err, r, HUTCH_REASON_NOT_A_DIRECTORY,
                                "'%s' is a file, and not a directory; use read_file", path);
    hutch__path_print_if_ambiguous(call, path);
    return hutch__path_add_hint(call, path, r, err);
}
