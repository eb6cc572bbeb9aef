/* The library's structs as JSON, for the servers and for --json. NULL without memory. */
#pragma once

#include "base/json.h"

/* Turns the library's JSON text into a value, and frees the text. */
json_t *json_from_library(char *text);
json_t *process_json(const hutch_process *process);
json_t *info_json(const hutch_info *info);
json_t *image_json(const hutch_image *image);
json_t *check_json(const hutch_check *check);
json_t *pruned_json(const hutch_pruned *pruned);
json_t *tool_json(const hutch_tool *tool);
json_t *checkpoint_json(const hutch_checkpoint *checkpoint);
json_t *change_json(const hutch_change *change);
/* NULL for 0. */
const char *file_type_name(hutch_file_type type);
