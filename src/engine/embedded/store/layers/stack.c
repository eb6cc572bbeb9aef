#include "engine/embedded/store/layers/stack.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

/* In state format 1, a checkpoint has exactly one layer, and this member names it. */
#define SINGLE_LAYER "layer"

/* Accepting only hex digits keeps a damaged document from leading to another directory. */
static bool read_id(const json_t *value, struct hutch__hex *out)
{
    const char *text = json_string_value(value);
    if (!text || !hutch__text_consists_of(text, HUTCH_HEX_DIGITS, 1, sizeof(out->text) - 1))
        return false;
    snprintf(out->text, sizeof(out->text), "%s", text);
    return true;
}

static bool append_list(struct hutch__stack *stack, const json_t *list, size_t max_count)
{
    if (!list)
        return true;
    if (!json_is_array(list) || json_array_size(list) > max_count)
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        struct hutch__layer layer = {
            .swapped_ids = hutch__ids_from_json(json_object_get(entry, "swapped")),
        };
        if (!read_id(json_object_get(entry, "id"), &layer.id))
            return false;
        stack->items[stack->count++] = layer;
    }
    return true;
}

static bool append_sealed(struct hutch__stack *stack, const json_t *document)
{
    return append_list(stack, json_object_get(document, HUTCH_SEALED_LAYERS), HUTCH_SEALED_MAX);
}

static bool append_checkpoint(struct hutch__stack *stack, const json_t *document)
{
    const json_t *single = json_object_get(document, SINGLE_LAYER);
    if (!single)
        return append_list(stack, json_object_get(document, HUTCH_CHECKPOINT_LAYERS),
                           HUTCH_STACK_SHORT);
    struct hutch__layer layer = { 0 };
    if (!read_id(single, &layer.id))
        return false;
    stack->items[stack->count++] = layer;
    return true;
}

struct hutch__stack hutch__stack_of_checkpoint(const json_t *document)
{
    struct hutch__stack stack = { 0 };
    append_checkpoint(&stack, document);
    return stack;
}

struct hutch__stack hutch__stack_of_sealed(const json_t *document)
{
    struct hutch__stack stack = { 0 };
    append_sealed(&stack, document);
    return stack;
}

struct hutch__stack hutch__stack_of_container(const json_t *document)
{
    struct hutch__stack stack = hutch__stack_of_sealed(document);
    append_checkpoint(&stack, document);
    return stack;
}

bool hutch__stack_is_valid(const json_t *document)
{
    struct hutch__stack stack = { 0 };
    return append_sealed(&stack, document) && append_checkpoint(&stack, document);
}

void hutch__stack_push(struct hutch__stack *stack, struct hutch__layer top)
{
    memmove(stack->items + 1, stack->items, stack->count * sizeof(*stack->items));
    stack->items[0] = top;
    stack->count++;
}

json_t *hutch__stack_to_json(const struct hutch__stack *stack)
{
    json_auto_t *list = json_array();
    for (size_t i = 0; i < stack->count; i++) {
        const struct hutch__layer *layer = &stack->items[i];
        json_t *entry = json_pack("{ss}", "id", layer->id.text);
        if (layer->swapped_ids.uid)
            hutch__json_merge(&entry,
                              json_pack("{so}", "swapped", hutch__ids_to_json(layer->swapped_ids)));
        if (json_array_append_new(list, entry) < 0)
            return NULL;
    }
    return HUTCH_TAKE(list);
}

bool hutch__stack_inherit(json_t *document, const json_t *checkpoint_document)
{
    const char *member =
        json_object_get(checkpoint_document, SINGLE_LAYER) ? SINGLE_LAYER : HUTCH_CHECKPOINT_LAYERS;
    return json_object_set(document, member, json_object_get(checkpoint_document, member)) == 0;
}

int hutch__layer_init(struct hutch__layer *layer, struct hutch__ids swapped_ids, hutch_error **err)
{
    enum { ID_DIGITS = 32 };
    layer->swapped_ids = swapped_ids;
    return hutch__random_hex(&layer->id, ID_DIGITS, err);
}

struct hutch__layer_name hutch__layer_tree_name(const struct hutch__layer *layer,
                                                struct hutch__ids swapped_ids)
{
    struct hutch__layer_name name;
    if (swapped_ids.uid)
        snprintf(name.text, sizeof(name.text), "%s" HUTCH_SWAPPED_SUFFIX_FORMAT "/" HUTCH_TREE,
                 layer->id.text, swapped_ids.uid, swapped_ids.gid);
    else
        snprintf(name.text, sizeof(name.text), "%s", layer->id.text);
    return name;
}

struct hutch__path hutch__layer_tree(const struct hutch__call *call,
                                     const struct hutch__layer *layer,
                                     struct hutch__ids swapped_ids)
{
    return hutch__layer_path(call, hutch__layer_tree_name(layer, swapped_ids).text);
}

struct hutch__path hutch__layer_original(const struct hutch__call *call,
                                         const struct hutch__layer *layer)
{
    return hutch__layer_tree(call, layer, layer->swapped_ids);
}

int hutch__layer_make_empty(const struct hutch__call *call, const struct hutch__layer *layer,
                            hutch_error **err)
{
    struct hutch__path tree = hutch__layer_original(call, layer);
    HUTCH_TRY(hutch__directory_make_all(tree.text, err));
    return hutch__file_sync(tree.text, err);
}

/* The size is kept as the target of a symbolic link, which appears whole and so needs no lock. */
static uint64_t measure_layer(const struct hutch__call *call, const struct hutch__layer *layer)
{
    struct hutch__layer_name name;
    snprintf(name.text, sizeof(name.text), "%s.size", layer->id.text);
    struct hutch__path link = hutch__layer_path(call, name.text);
    char digits[32] = "";
    if (readlink(link.text, digits, sizeof(digits) - 1) > 0)
        return strtoull(digits, NULL, 10);
    uint64_t size = hutch__scratch_measure(call, hutch__layer_original(call, layer).text);
    snprintf(digits, sizeof(digits), "%" PRIu64, size);
    /* If the link cannot be made, the files are just counted again next time. */
    if (size && symlink(digits, link.text) < 0)
        errno = 0;
    return size;
}

uint64_t hutch__stack_measure(const struct hutch__call *call, const struct hutch__stack *stack)
{
    uint64_t size = 0;
    for (size_t i = 0; i < stack->count; i++)
        size += measure_layer(call, &stack->items[i]);
    return size;
}
