/* The helpers that several verbs share. The public API exposes a hutch_config's options only as
 * JSON, and this is the only file of the command line that looks inside that JSON. */
#include "base/text.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

static void print_warning(void *unused, const char *message)
{
    (void)unused;
    notice("warning: %s", message);
}

static hutch_sandbox_options options_with_callbacks(uint64_t flags)
{
    hutch_sandbox_options options = HUTCH_SANDBOX_OPTIONS_INIT;
    options.flags = flags;
    options.on_progress = progress_show;
    options.on_warning = print_warning;
    return options;
}

int sandbox_from_options(const struct invocation *call, uint64_t flags, hutch_sandbox **out,
                         hutch_error **err)
{
    hutch_sandbox_options options = options_with_callbacks(flags);
    return hutch_sandbox_new(out, call->config, &options, err);
}

int sandbox_from_id(const struct invocation *call, const char *id, uint64_t flags,
                    hutch_sandbox **out, hutch_error **err)
{
    hutch_sandbox_options options = options_with_callbacks(flags);
    return hutch_sandbox_open(out, id, call->config, &options, err);
}

int sandbox_from_operand(const struct invocation *call, hutch_sandbox **out, hutch_error **err)
{
    return sandbox_from_id(call, call->operands[0], 0, out, err);
}

char *shell_word(const char *word)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__text_append_shell_word(&text, word, false);
    return hutch__buf_take(&text);
}

char *id_as_operand(const char *id)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (*id == '-')
        hutch__buf_printf(&text, "-- ");
    hutch__text_append_shell_word(&text, id, false);
    return hutch__buf_take(&text);
}

int options_as_json(const struct invocation *call, json_t **out, hutch_error **err)
{
    char *text;
    HUTCH_TRY(hutch_config_to_json(call->config, &text, err));
    *out = parse_and_free_json(text);
    return *out ? 0 : hutch__fail_memory(err);
}

int summarize_options(const struct invocation *call, struct option_summary *out, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(options_as_json(call, &options, err));
    *out = (struct option_summary){
        .has_id = json_object_get(options, "id") != NULL,
        .has_exec_env = json_object_size(json_object_get(options, "execEnv")) > 0,
        .has_review_volumes = json_object_size(json_object_get(options, "reviewVolumes")) > 0,
        .delete_on_destroy = hutch__json_flag(options, "deleteOnDestroy"),
    };
    return 0;
}

static int check_host_paths_exist(json_t *volumes, hutch_error **err)
{
    const char *host_path;
    json_t *target;
    json_object_foreach(volumes, host_path, target) {
        if (access(host_path, F_OK) < 0)
            return hutch__fail_because(
                err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                "the volume's host path '%s' does not exist; give an absolute path, since an MCP "
                "client does not expand ~ and may start in any directory",
                host_path);
    }
    return 0;
}

int check_volumes_exist(const struct invocation *call, hutch_error **err)
{
    json_auto_t *options = NULL;
    HUTCH_TRY(options_as_json(call, &options, err));
    HUTCH_TRY(check_host_paths_exist(json_object_get(options, "volumes"), err));
    return check_host_paths_exist(json_object_get(options, "reviewVolumes"), err);
}

int print_result_as_json(const hutch_sandbox *sandbox, const hutch_result *result,
                         hutch_error **err)
{
    char *text;
    HUTCH_TRY(hutch_result_to_json(result, &text, err));
    json_t *fields = parse_and_free_json(text);
    hutch__json_merge(&fields, json_pack("{ss}", "sandboxId", hutch_sandbox_id(sandbox)));
    return print_json(fields, err);
}
