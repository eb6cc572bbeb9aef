/* checkpoint and checkpoints. */
#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

static void add_fields(void *list, const hutch_checkpoint *checkpoint)
{
    collect(list, checkpoint_json(checkpoint));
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
    /* An engine that has no checkpoints refuses this, and has nothing to warn of. */
    hutch_checkpoint_list(config, warn_if_damaged, NULL, NULL);
}

static void add_row(void *list, const hutch_checkpoint *checkpoint)
{
    warn_if_damaged(NULL, checkpoint);
    if (checkpoint->error)
        return;
    collect(list, json_pack("[ssso]", checkpoint->name, checkpoint->image, checkpoint->created_at,
                            size_text(checkpoint->size_bytes)));
}

int verb_checkpoint(const struct invocation *call, hutch_error **err)
{
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    json_auto_t *saved = json_array();
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    HUTCH_TRY(
        hutch_checkpoint_save(sandbox, call->operands[1], add_fields, &saved, call->cancel, err));
    return call->json ? print_json(json_incref(json_array_get(saved, 0)), err) : 0;
}

int verb_checkpoints(const struct invocation *call, hutch_error **err)
{
    if (!call->operand_count) {
        json_auto_t *list = call->json
                                ? json_array()
                                : json_pack("[[ssss]]", "CHECKPOINT", "IMAGE", "SAVED", "SIZE");
        HUTCH_TRY(
            hutch_checkpoint_list(call->config, call->json ? add_fields : add_row, &list, err));
        return (call->json ? print_json : print_table)(HUTCH_TAKE(list), err);
    }
    if (call->operand_count != 2 || strcmp(call->operands[0], "rm") != 0)
        return hutch__fail(err, HUTCH_EINVALID,
                           "`hutch checkpoints` lists the checkpoints, and `hutch checkpoints rm "
                           "NAME` removes one");
    HUTCH_TRY(hutch_checkpoint_remove(call->config, call->operands[1], err));
    return call->json ? print_json(json_pack("{ss}", "removed", call->operands[1]), err) : 0;
}
