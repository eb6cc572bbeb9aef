#include "server/describe.h"

#include <string.h>

#include "base/json/result_fields.h"

static const char *const file_type_names[] = { "file", "directory", "link", "other", NULL };
const char *const status_names[] = { "pending",    "starting",  "running", "stopping", "stopped",
                                     "destroying", "destroyed", "error",   NULL };

const char *file_type_name(hutch_file_type type)
{
    return type ? file_type_names[type - HUTCH_TYPE_FILE] : NULL;
}

const char *const conflict_choices[] = { "host", "sandbox", "markers", NULL };

unsigned conflict_choice_flag(const char *name)
{
    static const unsigned flags[] = { HUTCH_CONFLICT_HOST, HUTCH_CONFLICT_SANDBOX,
                                      HUTCH_CONFLICT_MARKERS };
    for (size_t i = 0; i < HUTCH_COUNT(flags); i++) {
        if (strcmp(name, conflict_choices[i]) == 0)
            return flags[i];
    }
    return 0;
}

json_t *parse_and_free_json(char *text)
{
    HUTCH_AUTO_FREE char *owned = text;
    return json_loads(owned, JSON_ALLOW_NUL, NULL);
}

json_t *text_json(const char *text)
{
    return text ? hutch__json_text(text, strlen(text)) : NULL;
}

const struct hutch__shape process_shape = {
    .name = "Process",
    .description = "A background process. Once it has ended, it also has the fields that say how.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("pid", ID, "The id of the process, which is never given out again."),
        HUTCH_REQUIRED("command", TEXT, "The first 1 KiB of its command, for people to read."),
        HUTCH_REQUIRED("running", BOOLEAN, "The process has not ended."),
        HUTCH_REQUIRED("startedAt", TEXT, "When it started, in RFC 3339."),
        HUTCH_REQUIRED("terminal", BOOLEAN, "It runs on a terminal."),
        HUTCH_REQUIRED("stdinOpen", BOOLEAN, "It can still be given input."),
        HUTCH_REQUIRED("stdoutBytes", COUNT, "How much it has written to stdout."),
        HUTCH_REQUIRED("stdoutDroppedBytes", COUNT, "The offset of the oldest retained stdout."),
        HUTCH_REQUIRED("stderrBytes", COUNT, "How much it has written to stderr."),
        HUTCH_REQUIRED("stderrDroppedBytes", COUNT, "The offset of the oldest retained stderr."),
        HUTCH_INCLUDE_OPTIONAL(hutch__ending_fields)),
};

json_t *process_json(const hutch_process *process)
{
    char *text;
    return hutch_process_to_json(process, &text, NULL) < 0 ? NULL : parse_and_free_json(text);
}

static const struct hutch__shape resources_shape = {
    .name = "Resources",
    .description = "What a running sandbox may use and is using. It is empty if that is unknown.",
    .fields = HUTCH_FIELDS(HUTCH_OPTIONAL("memoryMB", COUNT, "The memory that it may use."),
                           HUTCH_OPTIONAL("memoryUsedMB", NUMBER, "The memory that it is using."),
                           HUTCH_OPTIONAL("cpuCores", NUMBER, "The cores that it may use."),
                           HUTCH_OPTIONAL("cpuPercent", NUMBER, "One busy core is 100 percent.")),
};

const struct hutch__shape info_shape = {
    .name = "SandboxInfo",
    .description = "What is known about a sandbox.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("id", TEXT, "The id by which the sandbox is found again."),
        HUTCH_REQUIRED("name", TEXT, "The name of this kind of sandbox, for people to read."),
        HUTCH_REQUIRED("provider", TEXT, "The id of its provider."),
        HUTCH_REQUIRED("status", TEXT, "Its place in the lifecycle.", .choices = status_names),
        HUTCH_REQUIRED("createdAt", TEXT, "When it was created, in RFC 3339; empty if unknown."),
        HUTCH_REQUIRED("containerId", TEXT, "The engine's id, or the name until that is known."),
        HUTCH_REQUIRED("containerName", TEXT, "The name of its container."),
        HUTCH_REQUIRED("engine", TEXT, "The engine that keeps the container."),
        HUTCH_REQUIRED("transport", TEXT, "How commands reach the sandbox.",
                       .choices = HUTCH_CHOICES("link", "exec")),
        HUTCH_REQUIRED("network", TEXT, "A summary of what it can reach."),
        HUTCH_REQUIRED("ephemeral", BOOLEAN, "It stops when its owner ends."),
        HUTCH_REQUIRED("config", OBJECT, "Its options, with null for each environment value."),
        HUTCH_REQUIRED("resources", OBJECT, "Its limits and usage.", .shape = &resources_shape),
        HUTCH_OPTIONAL("egressLog", TEXT,
                       "With allowHosts or secrets, the path of the gateway's log."),
        HUTCH_OPTIONAL("error", TEXT, "In a list, why the sandbox could not be described.")),
};

json_t *info_json(const hutch_info *info)
{
    char *text;
    return hutch_info_to_json(info, &text, NULL) < 0 ? NULL : parse_and_free_json(text);
}

/* Names the struct member from which hutch__fields_build() reads a field's value. */
#define FROM(type, member) .offset = offsetof(type, member)

const struct hutch__shape image_shape = {
    .name = "Image",
    .description = "An image that the engine has stored.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("reference", TEXT, "Its name, or null if no name leads to it any more.",
                       .nullable = true, FROM(hutch_image, reference)),
        HUTCH_REQUIRED("digest", TEXT, "The digest that identifies it.", FROM(hutch_image, digest)),
        HUTCH_REQUIRED("pulledAt", TEXT, "When it was pulled or, failing that, when it was made.",
                       FROM(hutch_image, pulled_at)),
        HUTCH_REQUIRED("sizeBytes", COUNT, "Its size as the engine counts it.",
                       FROM(hutch_image, size_bytes)),
        HUTCH_OPTIONAL("platform", TEXT, "OS/ARCH, if that is not the machine's own.",
                       FROM(hutch_image, platform))),
};

json_t *image_json(const hutch_image *image)
{
    return hutch__fields_build(image_shape.fields, image);
}

const struct hutch__shape check_shape = {
    .name = "Check",
    .description = "One prerequisite that the doctor has checked.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("name", TEXT, "What was checked.", FROM(hutch_check, name)),
        HUTCH_REQUIRED("passed", BOOLEAN, "The prerequisite is met.", FROM(hutch_check, passed)),
        HUTCH_REQUIRED("required", BOOLEAN, "No sandbox works without it.",
                       FROM(hutch_check, required)),
        HUTCH_REQUIRED("detail", TEXT, "What was found and, after a failure, the remedy.",
                       FROM(hutch_check, detail))),
};

json_t *check_json(const hutch_check *check)
{
    return hutch__fields_build(check_shape.fields, check);
}

const struct hutch__shape pruned_shape = {
    .name = "Pruned",
    .description = "Something that a prune has removed.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("kind", TEXT, "What it was.", FROM(hutch_pruned, kind),
                       .choices = HUTCH_CHOICES("sandbox", "image", "leftover")),
        HUTCH_REQUIRED("name", TEXT, "Its id or name.", FROM(hutch_pruned, name)),
        HUTCH_REQUIRED("sizeBytes", COUNT, "The disk space that it took, or 0 if that is unknown.",
                       FROM(hutch_pruned, size_bytes))),
};

json_t *pruned_json(const hutch_pruned *pruned)
{
    return hutch__fields_build(pruned_shape.fields, pruned);
}

const struct hutch__field checkpoint_fields[] = {
    HUTCH_REQUIRED("name", TEXT, "Its name.", FROM(hutch_checkpoint, name)),
    HUTCH_REQUIRED("image", TEXT, "The image under its files.", FROM(hutch_checkpoint, image)),
    HUTCH_REQUIRED("createdAt", TEXT, "When it was saved, in RFC 3339.",
                   FROM(hutch_checkpoint, created_at)),
    HUTCH_REQUIRED("sizeBytes", COUNT, "Its size without the image.",
                   FROM(hutch_checkpoint, size_bytes)),
    HUTCH_REQUIRED("hasReviewChanges", BOOLEAN,
                   "It includes the pending changes of review volumes.",
                   FROM(hutch_checkpoint, has_review_changes)),
    HUTCH_OPTIONAL("error", TEXT,
                   "Only for a damaged checkpoint, which can be removed by its name and has no "
                   "other facts.",
                   FROM(hutch_checkpoint, error)),
    { 0 },
};

const struct hutch__shape checkpoint_shape = {
    .name = "Checkpoint",
    .description = "The saved files of a sandbox, from which others can start.",
    .fields = checkpoint_fields,
};

json_t *checkpoint_json(const hutch_checkpoint *checkpoint)
{
    return hutch__fields_build(checkpoint_shape.fields, checkpoint);
}

static const struct hutch__field option_table_fields[] = {
    HUTCH_REQUIRED("key", TEXT, "Its key in a config.", FROM(hutch_option, key)),
    HUTCH_REQUIRED("help", TEXT, "What it does.", FROM(hutch_option, help)),
    HUTCH_REQUIRED("trusted", BOOLEAN, "It is accepted only in the parameter `trusted`.",
                   FROM(hutch_option, trusted)),
    HUTCH_REQUIRED("widensAccess", BOOLEAN, "It can give the sandbox more access.",
                   FROM(hutch_option, widens_access)),
    HUTCH_OPTIONAL("alias", TEXT, "Another key that means the same.", FROM(hutch_option, alias)),
    { 0 },
};

const struct hutch__shape option_shape = {
    .name = "Option",
    .description = "An option of a sandbox.",
    .fields = HUTCH_FIELDS(
        HUTCH_INCLUDE(option_table_fields),
        HUTCH_REQUIRED("isDuration", BOOLEAN, "Its value is a number of milliseconds.")),
};

json_t *option_json(const hutch_option *option)
{
    json_t *object = hutch__fields_build(option_table_fields, option);
    bool is_duration = option->value_name && strcmp(option->value_name, "DURATION") == 0;
    hutch__json_merge(&object, json_pack("{sb}", "isDuration", is_duration));
    return object;
}

static const struct hutch__field provider_text_fields[] = {
    HUTCH_REQUIRED("id", TEXT, "The value for the parameter `provider`.", FROM(hutch_provider, id)),
    HUTCH_REQUIRED("name", TEXT, "Its name for people.", FROM(hutch_provider, name)),
    HUTCH_REQUIRED("description", TEXT, "What it offers.", FROM(hutch_provider, description)),
    { 0 },
};

const struct hutch__shape provider_shape = {
    .name = "Provider",
    .description = "A way to make sandboxes from stored config.",
    .fields = HUTCH_FIELDS(
        HUTCH_INCLUDE(provider_text_fields),
        HUTCH_REQUIRED("configSchema", OBJECT, "The JSON Schema of its stored config.")),
};

json_t *provider_json(const hutch_provider *provider)
{
    json_auto_t *object = hutch__fields_build(provider_text_fields, provider);
    char *schema;
    if (hutch_provider_schema(provider, &schema, NULL) < 0 ||
        json_object_set_new(object, "configSchema", parse_and_free_json(schema)) < 0)
        return NULL;
    return HUTCH_TAKE(object);
}

static const struct hutch__field tool_text_fields[] = {
    HUTCH_REQUIRED("name", TEXT, "The name by which it is called.", FROM(hutch_tool, name)),
    HUTCH_REQUIRED("title", TEXT, "Its name for people.", FROM(hutch_tool, title)),
    HUTCH_REQUIRED("description", TEXT, "What a model is told.", FROM(hutch_tool, description)),
    { 0 },
};

const struct hutch__shape tool_shape = {
    .name = "Tool",
    .description = "A tool for a model.",
    .fields = HUTCH_FIELDS(
        HUTCH_INCLUDE(tool_text_fields),
        HUTCH_REQUIRED("inputSchema", OBJECT, "The JSON Schema of its arguments."),
        HUTCH_REQUIRED("outputSchema", OBJECT, "The JSON Schema of its structured result.")),
};

json_t *tool_json(const hutch_tool *tool)
{
    json_auto_t *object = hutch__fields_build(tool_text_fields, tool);
    char *schema;
    if (hutch_tool_input_schema(tool, &schema, NULL) < 0 ||
        json_object_set_new(object, "inputSchema", parse_and_free_json(schema)) < 0)
        return NULL;
    if (hutch_tool_output_schema(tool, &schema, NULL) < 0 ||
        json_object_set_new(object, "outputSchema", parse_and_free_json(schema)) < 0)
        return NULL;
    return HUTCH_TAKE(object);
}

const struct hutch__field file_fields[] = {
    HUTCH_REQUIRED("name", TEXT, "Its name in a listing, or else the path that was given."),
    HUTCH_REQUIRED("type", TEXT, "What it is.", .choices = file_type_names),
    HUTCH_REQUIRED("size", COUNT, "Its size in bytes."),
    HUTCH_REQUIRED("mode", COUNT, "Its permission bits."),
    HUTCH_REQUIRED("uid", COUNT, "The id of its owner."),
    HUTCH_REQUIRED("gid", COUNT, "The id of its group."),
    HUTCH_REQUIRED("modifiedMs", TIME, "When it was last changed, in milliseconds since 1970."),
    HUTCH_OPTIONAL("linkTarget", TEXT, "Where a symbolic link points."),
    { 0 },
};

const struct hutch__shape file_shape = {
    .name = "FileInfo",
    .description = "A file, directory or link in a sandbox.",
    .fields = file_fields,
};

json_t *file_json(const hutch_file *file)
{
    /* JSON numbers are printed with 15 digits. The time is truncated to hundredths of a
     * millisecond, so that printing cannot round it up to the next millisecond. */
    uint32_t hundredths_of_ms = file->modified_ns / 10000;
    double modified_ms = (double)file->modified_s * 1000 + hundredths_of_ms / 100.0;
    /* clang-format off */
    json_t *object = json_pack("{so ss sI sI sI sI sf}",
                               "name", text_json(file->name),
                               "type", file_type_name(file->type),
                               "size", (json_int_t)file->size_bytes,
                               "mode", (json_int_t)file->mode,
                               "uid", (json_int_t)file->uid,
                               "gid", (json_int_t)file->gid,
                               "modifiedMs", modified_ms);
    /* clang-format on */
    hutch__json_set_text(&object, "linkTarget", file->link_target);
    return object;
}

static const struct hutch__shape change_side_shape = {
    .name = "ChangeSide",
    .description = "What is at a path before or after a change.",
    .fields = HUTCH_FIELDS(HUTCH_REQUIRED("type", TEXT, "What it is.", .choices = file_type_names),
                           HUTCH_REQUIRED("mode", COUNT, "Its permission bits."),
                           HUTCH_REQUIRED("size", COUNT, "Its size in bytes.")),
};

static json_t *change_side_json(hutch_file_type type, uint32_t mode, uint64_t size_bytes)
{
    if (!type)
        return json_null();
    return json_pack("{ss sI sI}", "type", file_type_name(type), "mode", (json_int_t)mode, "size",
                     (json_int_t)size_bytes);
}

const struct hutch__shape change_shape = {
    .name = "Change",
    .description = "A change that a sandbox has made to a file.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("path", TEXT,
                       "Relative to the volume, or to the root if there are several."),
        HUTCH_OPTIONAL("oldPath", TEXT, "The path that a renamed file had."),
        HUTCH_OPTIONAL("hostPath", TEXT,
                       "The path to which the host has renamed it, and an apply writes."),
        HUTCH_REQUIRED("status", TEXT, "What happened to the path.",
                       .choices = HUTCH_CHOICES("added", "modified", "deleted", "renamed")),
        HUTCH_REQUIRED("old", OBJECT, "What was there, or null if it was added.",
                       .shape = &change_side_shape, .nullable = true),
        HUTCH_REQUIRED("new", OBJECT, "What is there now, or null if it was deleted.",
                       .shape = &change_side_shape, .nullable = true),
        HUTCH_REQUIRED("binary", BOOLEAN, "A side has a NUL or is too large to show as lines."),
        HUTCH_REQUIRED("tooLarge", BOOLEAN, "A diff has no lines for it, because of its size."),
        HUTCH_REQUIRED("conflict", BOOLEAN,
                       "The host has changed it too, and the edits cannot be merged. After an "
                       "apply with markers, the file holds them."),
        HUTCH_REQUIRED("merges", BOOLEAN,
                       "The host has changed it too, and an apply keeps both edits."),
        HUTCH_REQUIRED("addedLines", COUNT, "In a diff, how many lines were added."),
        HUTCH_REQUIRED("removedLines", COUNT, "In a diff, how many lines were removed.")),
};

json_t *change_json(const hutch_change *change)
{
    /* clang-format off */
    json_t *object = json_pack(
        "{so ss so so sb sb sb sb sI sI}",
        "path", text_json(change->path),
        "status", change->status,
        "old", change_side_json(change->old_type, change->old_mode, change->old_size_bytes),
        "new", change_side_json(change->new_type, change->new_mode, change->new_size_bytes),
        "binary", change->is_binary,
        "tooLarge", change->is_too_large,
        "conflict", change->conflicts,
        "merges", change->merges,
        "addedLines", (json_int_t)change->added_lines,
        "removedLines", (json_int_t)change->removed_lines);
    /* clang-format on */
    hutch__json_set_text(&object, "oldPath", change->old_path);
    hutch__json_set_text(&object, "hostPath", change->host_path);
    return object;
}

const struct hutch__shape left_out_shape = {
    .name = "LeftOut",
    .description = "A path that may have changed, and that was not shown, applied or discarded.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("path", TEXT, "A directory's ends in a slash, and stands for all below it."),
        HUTCH_REQUIRED("reason", TEXT, "Why it was left out.",
                       .choices = HUTCH_CHOICES("ignored", "excluded", "git", "mount"))),
};

json_t *left_out_json(const char *path, const char *reason)
{
    return json_pack("{so ss}", "path", text_json(path), "reason", reason);
}

const struct hutch__shape branch_shape = {
    .name = "Branch",
    .description = "A branch of the project that holds a sandbox's commits.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("name", TEXT, "Its name.", FROM(hutch_branch, name)),
        HUTCH_REQUIRED("commit", TEXT, "The id of its newest commit.", FROM(hutch_branch, commit)),
        HUTCH_REQUIRED("commitCount", COUNT, "How many of its commits the host's HEAD lacks.",
                       FROM(hutch_branch, commit_count)),
        HUTCH_REQUIRED("hasUncommittedWork", BOOLEAN,
                       "The sandbox has changes that it does not hold.",
                       FROM(hutch_branch, has_uncommitted_work))),
};

json_t *branch_json(const hutch_branch *branch)
{
    return hutch__fields_build(branch_shape.fields, branch);
}

const struct hutch__shape step_shape = {
    .name = "Step",
    .description = "Something that has changed the files of a review volume.",
    .fields = HUTCH_FIELDS(
        HUTCH_REQUIRED("number", COUNT, "Its number, counted from 1.", FROM(hutch_step, number)),
        HUTCH_REQUIRED(
            "kind", TEXT, "What made the changes.", FROM(hutch_step, kind),
            .choices = HUTCH_CHOICES("command", "background", "host", "apply", "discard", "undo")),
        HUTCH_REQUIRED("command", TEXT,
                       "The first 1000 bytes of the command or tool call, or a description of "
                       "another kind of step.",
                       FROM(hutch_step, command)),
        HUTCH_REQUIRED("recordedAt", TEXT, "When it was recorded, in RFC 3339.",
                       FROM(hutch_step, recorded_at)),
        HUTCH_REQUIRED("changeCount", COUNT, "How many files and links it changed.",
                       FROM(hutch_step, change_count))),
};

json_t *step_json(const hutch_step *step)
{
    return hutch__fields_build(step_shape.fields, step);
}
