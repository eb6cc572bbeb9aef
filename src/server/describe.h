/* The library's structs as JSON, for the servers and for --json. Each struct also has a shape,
 * which lists its JSON fields and which `hutch serve` publishes as a schema. The functions return
 * NULL if memory runs out. */
#pragma once

#include "base/json/members.h"

extern const struct hutch__shape process_shape, info_shape, image_shape, check_shape, pruned_shape,
    tool_shape, checkpoint_shape, change_shape, left_out_shape, branch_shape, step_shape,
    file_shape, option_shape, provider_shape;
extern const struct hutch__field file_fields[], checkpoint_fields[];

json_t *process_json(const hutch_process *process);
json_t *info_json(const hutch_info *info);
json_t *image_json(const hutch_image *image);
json_t *check_json(const hutch_check *check);
json_t *pruned_json(const hutch_pruned *pruned);
json_t *tool_json(const hutch_tool *tool);
json_t *checkpoint_json(const hutch_checkpoint *checkpoint);
json_t *change_json(const hutch_change *change);
json_t *left_out_json(const char *path, const char *reason);
json_t *branch_json(const hutch_branch *branch);
json_t *step_json(const hutch_step *step);
json_t *file_json(const hutch_file *file);
json_t *option_json(const hutch_option *option);
json_t *provider_json(const hutch_provider *provider);

/* Turns the library's JSON text into a value, and frees the text. */
json_t *parse_and_free_json(char *text);
/* Makes a JSON string, with U+FFFD for bytes that are not UTF-8. Returns NULL if `text` is NULL. */
json_t *text_json(const char *text);
/* Returns a name such as "directory", or NULL for the type 0, which means that there is no file. */
const char *file_type_name(hutch_file_type type);
/* The names of what an apply can do with a conflict, followed by NULL. The function returns the
 * flag for one of them, or 0 for any other name. */
extern const char *const conflict_choices[];
unsigned conflict_choice_flag(const char *name);
/* The names of the values of hutch_status, followed by NULL. */
extern const char *const status_names[];
