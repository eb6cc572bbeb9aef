/* The verbs that save, list and remove checkpoints: checkpoint and checkpoints. */
#include <string.h>

#include "cli/output.h"
#include "cli/verbs/verbs.h"

static void add_json_object(void *list, const hutch_checkpoint *checkpoint)
{
    hutch__json_append(list, checkpoint_json(checkpoint));
}

static void warn_if_damaged(void *unused, const hutch_checkpoint *checkpoint)
{
    (void)unused;
    if (checkpoint->error)
        notice("warning: %s; until then, prune keeps all images and saved files",
               checkpoint->error);
}

void warn_of_damaged_checkpoints(const hutch_config *config)
{
    /* An engine that has no checkpoints refuses this call, and then there is nothing to warn of. */
    hutch_checkpoint_list(config, warn_if_damaged, NULL, NULL);
}

static void add_table_row(void *list, const hutch_checkpoint *checkpoint)
{
    warn_if_damaged(NULL, checkpoint);
    if (checkpoint->error)
        return;
    hutch__json_append(list, json_pack("[sssos]", checkpoint->name, checkpoint->image,
                                       checkpoint->created_at, size_text(checkpoint->size_bytes),
                                       checkpoint->has_review_changes ? "yes" : "no"));
}

int verb_checkpoint(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    json_auto_t *saved = json_array();
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    hutch_checkpoint_options options = {
        .size = sizeof(options),
        .flags = call->with_review ? HUTCH_CHECKPOINT_REVIEW : 0,
        .cancel = call->cancel,
        /* Without a callback, the library does not have to count the files. */
        .on_checkpoint = call->json ? add_json_object : NULL,
        .user_data = &saved,
    };
    HUTCH_TRY(hutch_checkpoint_save_with(sandbox, call->operands[1], &options, err));
    return call->json ? print_json(json_incref(json_array_get(saved, 0)), err) : 0;
}

static int list_checkpoints(const struct invocation *call, hutch_error **err)
{
    if (call->json) {
        json_auto_t *objects = json_array();
        HUTCH_TRY(hutch_checkpoint_list(call->config, add_json_object, &objects, err));
        return print_json(HUTCH_TAKE(objects), err);
    }
    json_auto_t *rows = json_pack("[[sssss]]", "CHECKPOINT", "IMAGE", "SAVED", "SIZE", "REVIEW");
    HUTCH_TRY(hutch_checkpoint_list(call->config, add_table_row, &rows, err));
    return print_table(HUTCH_TAKE(rows), err);
}

int verb_checkpoints(const struct invocation *call, hutch_error **err)
{
    if (!call->operand_count)
        return list_checkpoints(call, err);
    if (call->operand_count != 2 || strcmp(call->operands[0], "rm") != 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "`hutch checkpoints` lists the checkpoints, and `hutch checkpoints rm "
                           "NAME` removes one");
    HUTCH_TRY(hutch_checkpoint_remove(call->config, call->operands[1], err));
    return call->json ? print_json(json_pack("{ss}", "removed", call->operands[1]), err) : 0;
}
