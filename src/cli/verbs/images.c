/* The verbs that manage what is stored on this machine: pull, images and prune. */
#include <string.h>

#include "cli/output.h"
#include "cli/verbs/verbs.h"

static void add_json_object(void *list, const hutch_image *image)
{
    hutch__json_append(list, image_json(image));
}

static json_t *image_name(const hutch_image *image)
{
    const char *reference = image->reference ? image->reference : "<none>";
    if (image->platform)
        return json_sprintf("%s for %s", reference, image->platform);
    return json_string(reference);
}

static void add_table_row(void *list, const hutch_image *image)
{
    const char *colon = strchr(image->digest, ':');
    json_t *short_digest = json_sprintf("%.12s", colon ? colon + 1 : image->digest);
    hutch__json_append(list, json_pack("[ooso]", image_name(image), short_digest, image->pulled_at,
                                       size_text(image->size_bytes)));
}

int verb_pull(const struct invocation *call, hutch_error **err)
{
    json_auto_t *pulled = json_array();
    hutch_pull_options options = HUTCH_PULL_OPTIONS_INIT;
    options.cancel = call->cancel;
    options.on_progress = progress_show;
    options.on_image = add_json_object;
    options.user_data = &pulled;
    HUTCH_TRY(hutch_image_pull(call->config, call->operands[0], &options, err));
    json_t *image = json_array_get(pulled, 0);
    /* `image` is NULL only if memory ran out, which print_json() reports. */
    if (call->json || !image)
        return print_json(json_incref(image), err);
    print_line(hutch__json_string(image, "digest"));
    return 0;
}

static int remove_image(const struct invocation *call, hutch_error **err)
{
    if (call->operand_count != 2 || strcmp(call->operands[0], "rm") != 0)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "`hutch images` lists the images, and `hutch images rm IMAGE` removes one");
    HUTCH_TRY(hutch_image_remove(call->config, call->operands[1], err));
    return call->json ? print_json(json_pack("{ss}", "removed", call->operands[1]), err) : 0;
}

int verb_images(const struct invocation *call, hutch_error **err)
{
    if (call->operand_count)
        return remove_image(call, err);
    if (call->json) {
        json_auto_t *objects = json_array();
        HUTCH_TRY(hutch_image_list(call->config, add_json_object, &objects, err));
        return print_json(HUTCH_TAKE(objects), err);
    }
    json_auto_t *rows = json_pack("[[ssss]]", "IMAGE", "DIGEST", "PULLED", "SIZE");
    HUTCH_TRY(hutch_image_list(call->config, add_table_row, &rows, err));
    return print_table(HUTCH_TAKE(rows), err);
}

struct prune_report {
    json_t **removed; /* NULL without --json */
    uint64_t bytes;
};

static void report_pruned(void *user_data, const hutch_pruned *pruned)
{
    struct prune_report *report = user_data;
    report->bytes += pruned->size_bytes;
    if (report->removed) {
        hutch__json_append(report->removed, pruned_json(pruned));
        return;
    }
    json_auto_t *name = hutch__json_text(pruned->name, strlen(pruned->name));
    print_table(json_pack("[[ssOo]]", "removed", pruned->kind, name, size_text(pruned->size_bytes)),
                NULL);
}

int verb_prune(const struct invocation *call, hutch_error **err)
{
    json_auto_t *removed = json_array();
    struct prune_report report = { .removed = call->json ? &removed : NULL };
    HUTCH_TRY(hutch_prune(call->config, report_pruned, &report, call->cancel, err));
    warn_of_damaged_checkpoints(call->config);
    if (call->json)
        return print_json(
            json_pack("{sOsI}", "removed", removed, "freedBytes", (json_int_t)report.bytes), err);
    return print_table(json_pack("[[so]]", "freed", size_text(report.bytes)), err);
}
