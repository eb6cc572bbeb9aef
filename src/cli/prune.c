/* prune. */
#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

struct tally {
    json_t *removed; /* NULL without --json */
    uint64_t bytes;
};

static void count(void *user_data, const hutch_pruned *pruned)
{
    struct tally *tally = user_data;
    tally->bytes += pruned->size_bytes;
    if (tally->removed) {
        json_array_append_new(tally->removed, pruned_json(pruned));
        return;
    }
    json_auto_t *name = hutch__json_text(pruned->name, strlen(pruned->name));
    print_table(json_pack("[[ssOo]]", "removed", pruned->kind, name, size_text(pruned->size_bytes)),
                NULL);
}

int verb_prune(const struct invocation *call, hutch_error **err)
{
    json_auto_t *removed = call->json ? json_array() : NULL;
    struct tally tally = { removed };
    HUTCH_TRY(hutch_prune(call->config, count, &tally, call->cancel, err));
    warn_of_damaged_checkpoints(call->config);
    if (call->json)
        return print_json(
            json_pack("{sOsI}", "removed", removed, "freedBytes", (json_int_t)tally.bytes), err);
    return print_table(json_pack("[[so]]", "freed", size_text(tally.bytes)), err);
}
