#include "server/describe.h"

#include <string.h>

json_t *json_from_library(char *text)
{
    HUTCH_AUTO_FREE char *owned = text;
    return json_loads(owned, JSON_ALLOW_NUL, NULL);
}

json_t *process_json(const hutch_process *process)
{
    char *text;
    return hutch_process_to_json(process, &text, NULL) < 0 ? NULL : json_from_library(text);
}

json_t *info_json(const hutch_info *info)
{
    char *text;
    return hutch_info_to_json(info, &text, NULL) < 0 ? NULL : json_from_library(text);
}

json_t *image_json(const hutch_image *image)
{
    return json_pack("{ss? ss ss sI ss*}", "reference", image->reference, "digest", image->digest,
                     "pulledAt", image->pulled_at, "sizeBytes", (json_int_t)image->size_bytes,
                     "platform", image->platform);
}

json_t *check_json(const hutch_check *check)
{
    return json_pack("{sssbsbso}", "name", check->name, "passed", check->passed, "required",
                     check->required, "detail",
                     hutch__json_text(check->detail, strlen(check->detail)));
}

json_t *pruned_json(const hutch_pruned *pruned)
{
    return json_pack("{sssosI}", "kind", pruned->kind, "name",
                     hutch__json_text(pruned->name, strlen(pruned->name)), "sizeBytes",
                     (json_int_t)pruned->size_bytes);
}

json_t *tool_json(const hutch_tool *tool)
{
    char *input = NULL;
    char *output = NULL;
    hutch_tool_input_schema(tool, &input, NULL);
    hutch_tool_output_schema(tool, &output, NULL);
    return json_pack("{ss ss ss so so}", "name", tool->name, "title", tool->title, "description",
                     tool->description, "inputSchema", json_from_library(input), "outputSchema",
                     json_from_library(output));
}

json_t *checkpoint_json(const hutch_checkpoint *checkpoint)
{
    return json_pack("{ss ss ss sI ss*}", "name", checkpoint->name, "image", checkpoint->image,
                     "createdAt", checkpoint->created_at, "sizeBytes",
                     (json_int_t)checkpoint->size_bytes, "error", checkpoint->error);
}

const char *file_type_name(hutch_file_type type)
{
    static const char *const names[] = { NULL, "file", "directory", "link", "other" };
    return names[type];
}

static json_t *side_json(hutch_file_type type, uint32_t mode, uint64_t size)
{
    return !type ? json_null()
                 : json_pack("{ss sI sI}", "type", file_type_name(type), "mode", (json_int_t)mode,
                             "size", (json_int_t)size);
}

json_t *change_json(const hutch_change *change)
{
    return json_pack("{so so* ss so so sb sb sb sI sI}", "path",
                     hutch__json_text(change->path, strlen(change->path)), "oldPath",
                     change->old_path ? hutch__json_text(change->old_path, strlen(change->old_path))
                                      : NULL,
                     "status", change->status, "old",
                     side_json(change->old_type, change->old_mode, change->old_size_bytes), "new",
                     side_json(change->new_type, change->new_mode, change->new_size_bytes),
                     "binary", change->is_binary, "tooLarge", change->is_too_large, "conflict",
                     change->conflicts, "addedLines", (json_int_t)change->added_lines,
                     "removedLines", (json_int_t)change->removed_lines);
}
