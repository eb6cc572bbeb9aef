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
