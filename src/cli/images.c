/* pull and images. */
#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

static void add_fields(void *list, const hutch_image *image)
{
    collect(list, image_json(image));
}

static void add_row(void *list, const hutch_image *image)
{
    const char *digits = strchr(image->digest, ':');
    collect(list, json_pack("[s++oso]", image->reference ? image->reference : "<none>",
                            image->platform ? " for " : "", image->platform ? image->platform : "",
                            json_sprintf("%.12s", digits ? digits + 1 : image->digest),
                            image->pulled_at, size_text(image->size_bytes)));
}

int verb_pull(const struct invocation *call, hutch_error **err)
{
    json_auto_t *pulled = json_array();
    hutch_pull_options options = HUTCH_PULL_OPTIONS_INIT;
    options.cancel = call->cancel;
    options.on_progress = progress_show;
    options.on_image = add_fields;
    options.user_data = &pulled;
    HUTCH_TRY(hutch_image_pull(call->config, call->operands[0], &options, err));
    json_t *image = json_array_get(pulled, 0);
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
    json_auto_t *list =
        call->json ? json_array() : json_pack("[[ssss]]", "IMAGE", "DIGEST", "PULLED", "SIZE");
    HUTCH_TRY(hutch_image_list(call->config, call->json ? add_fields : add_row, &list, err));
    return (call->json ? print_json : print_table)(HUTCH_TAKE(list), err);
}
