/* The tool that lists a directory. It goes level by level, so that a cut spares the top. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "workspace/tool.h"

enum { ENTRIES_MAX = 500 };

struct entry {
    char *path;
    char *link_target;
    uint64_t size_bytes;
    uint64_t depth;
    hutch_file_type type;
    const char *remark;
};

struct listing {
    struct entry entries[ENTRIES_MAX];
    size_t count;
    const struct entry *parent;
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

static void add_entry(void *user_data, const hutch_file *file)
{
    struct listing *listing = user_data;
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    hutch__buf_printf(&path, "%s%s%s", listing->parent->path, file->name,
                      file->type == HUTCH_TYPE_DIRECTORY ? "/" : "");
    listing->truncated |= listing->count == ENTRIES_MAX || path.failed;
    if (listing->truncated)
        return;
    bool is_bulk = strcmp(file->name, ".git") == 0 || strcmp(file->name, "node_modules") == 0;
    listing->entries[listing->count++] =
        (struct entry){ hutch__buf_take(&path),
                        file->link_target ? strndup(file->link_target, 300) : NULL,
                        file->size_bytes,
                        listing->parent->depth + 1,
                        file->type,
                        is_bulk ? " (not entered)" : NULL };
}

static int list_one(const struct hutch__tool_call *call, struct listing *listing,
                    const struct entry *directory, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf path = { 0 };
    hutch__buf_printf(&path, "%s%s%s", hutch__json_string_or(call->arguments, "path", "."),
                      directory->depth ? "/" : "", directory->path);
    hutch_file_options options = { sizeof(options), .cancel = call->options.cancel,
                                   .user_data = listing };
    listing->parent = directory;
    return hutch_file_list(call->sandbox, hutch__buf_text(&path), add_entry, &options, err);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->path, ((const struct entry *)right)->path);
}

static json_t *present(struct hutch__tool_call *call, const struct entry *entry, bool could_enter)
{
    static const char *const types[] = { "", "file", "directory", "link", "other" };
    HUTCH_AUTO_FREE char *path = hutch__text_printable(entry->path);
    HUTCH_AUTO_FREE char *target =
        hutch__text_printable(entry->link_target ? entry->link_target : "");
    if (!path || !target)
        return NULL;
    if (entry->type == HUTCH_TYPE_FILE)
        hutch__tool_say(call, "%s (%" PRIu64 " bytes)", path, entry->size_bytes);
    else
        hutch__tool_say(call, "%s%s%s%s", path, *target ? " -> " : "", target,
                        could_enter && entry->remark ? entry->remark : "");
    return json_pack(
        "{so ss so*}", "path",
        hutch__json_text(entry->path, strlen(entry->path) - (entry->type == HUTCH_TYPE_DIRECTORY)),
        "type", types[entry->type], "size",
        entry->type == HUTCH_TYPE_FILE ? json_integer((json_int_t)entry->size_bytes) : NULL);
}

static int list_files(struct hutch__tool_call *call, hutch_error **err)
{
    uint64_t depth = hutch__field_number(call->arguments, "depth");
    HUTCH_AUTO(listing) listing = calloc(1, sizeof(*listing));
    if (!listing)
        return hutch__fail_memory(err);
    static const struct entry top = { "" };
    HUTCH_TRY(list_one(call, listing, &top, err));
    for (size_t i = 0; i < listing->count && !listing->truncated; i++) {
        struct entry *entry = &listing->entries[i];
        if (entry->type == HUTCH_TYPE_DIRECTORY && entry->depth < depth && !entry->remark &&
            list_one(call, listing, entry, NULL) < 0)
            entry->remark = " (cannot be read)";
    }
    qsort(listing->entries, listing->count, sizeof(*listing->entries), by_path);
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < listing->count; i++) {
        const struct entry *entry = &listing->entries[i];
        if (json_array_append_new(
                entries, present(call, entry,
                                 entry->type == HUTCH_TYPE_DIRECTORY && entry->depth < depth)) < 0)
            return hutch__fail_memory(err);
    }
    if (listing->truncated || !listing->count)
        hutch__tool_say(call, listing->count
                                  ? "[Cut at 500 entries; list less, or use a command such as find]"
                                  : "[The directory is empty]");
    call->fields = json_pack("{sOsb}", "entries", entries, "truncated", listing->truncated);
    return 0;
}

const struct hutch__tool hutch__list_files = {
    { "list_files", "List a directory",
      "List a directory of the sandbox, hidden files included. Directories end in a slash.",
      .read_only = true, .idempotent = true },
    HUTCH_FIELDS({ "path", HUTCH_FIELD_TEXT, false, "By default the working directory." },
                 { "depth", HUTCH_FIELD_COUNT, false, "How many levels to show. By default 1." }),
    HUTCH_FIELDS({ "entries", HUTCH_FIELD_ARRAY }, { "truncated", HUTCH_FIELD_SWITCH }),
    list_files,
};
