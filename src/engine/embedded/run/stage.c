#include "engine/embedded/run/stage.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/host/layer.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/owners.h"
#include "engine/embedded/store/owners/swapped_layers.h"
#include "engine/embedded/store/reviews.h"
#include "overlay/format.h"
#include "wire/shim.h"

static void add_layers(struct hutch__words *steps, struct hutch__stack stack,
                       struct hutch__ids swapped)
{
    for (size_t i = 0; i < stack.count; i++)
        hutch__words_add(steps, "lower=../../layers/%s",
                         hutch__layer_tree_name(&stack.items[i], swapped).text);
}

/* The paths of an overlay's directories are relative to the container's directory, because the path
 * of HUTCH_HOME may hold commas and colons, which are separators in an overlay's options. */
static void add_root(struct hutch__words *steps, const struct hutch__mount_inputs *inputs)
{
    const struct hutch__container *container = inputs->container;
    const char *image = hutch__json_string(container->document, "image");
    bool has_fork_layer = hutch__fork_layer_exists(inputs->call, container->name);
    struct hutch__ids swapped = inputs->swapped_ids;
    char suffix[64] = "";
    if (swapped.uid) {
        snprintf(suffix, sizeof(suffix), HUTCH_SWAPPED_SUFFIX_FORMAT "/" HUTCH_TREE, swapped.uid,
                 swapped.gid);
        hutch__swapped_write_step(HUTCH_BASE_LAYER, swapped, steps);
        if (has_fork_layer)
            hutch__swapped_write_step(HUTCH_FORK_LAYER, swapped, steps);
    }
    hutch__words_split(steps, HUTCH_SHIM_STAGE_ROOT " name=" HUTCH_SHIM_STAGED_ROOT " directory=.");
    hutch__words_add(steps, "options=%s%s",
                     hutch__overlay_root_mount_options(inputs->identity->xattr_prefix),
                     inputs->is_volatile ? ",volatile" : "");
    /* Linux ignores file capabilities on a nosuid mount. Elsewhere it refuses to run a `ping` whose
     * capability is not in the bounding set. Adding it there would make each exec by root count as
     * a gain of privileges, which clears the ADDR_NO_RANDOMIZE of a debugger. */
    hutch__words_add(steps, "setuid=%d", inputs->spec->sudo);
    add_layers(steps, hutch__stack_of_sealed(container->document), swapped);
    if (has_fork_layer)
        hutch__words_add(steps, "lower=" HUTCH_FORK_LAYER);
    add_layers(steps, hutch__stack_of_checkpoint(container->document), swapped);
    hutch__words_add(steps, "lower=" HUTCH_BASE_LAYER);
    if (image)
        hutch__words_add(steps, "lower=../../images/%s/rootfs%s",
                         hutch__image_directory_name(image), suffix);
    else
        hutch__words_add(steps, "lower=../../" HUTCH_HOST_LAYERS_DIRECTORY "/%s%s",
                         inputs->host_layer, suffix);
}

void hutch__stage_begin(struct hutch__stage *stage, const struct hutch__mount_inputs *inputs)
{
    uint32_t root_uid = 0;
    uint32_t root_gid = 0;
    hutch__id_map_find(&inputs->id_maps->users, 0, &root_uid);
    hutch__id_map_find(&inputs->id_maps->groups, 0, &root_gid);
    hutch__words_add(&stage->steps, HUTCH_SHIM_MAKE_STAGE);
    hutch__words_add(&stage->steps, "host_root=%d", inputs->identity->is_host_root);
    hutch__words_add(&stage->steps, "root_uid=%" PRIu32, root_uid);
    hutch__words_add(&stage->steps, "root_gid=%" PRIu32, root_gid);
    add_root(&stage->steps, inputs);
}

static struct hutch__staged_name add_step(struct hutch__stage *stage, const char *step)
{
    struct hutch__staged_name name;
    snprintf(name.text, sizeof(name.text), "source-%zu", stage->count++);
    hutch__words_add(&stage->steps, "%s", step);
    hutch__words_add(&stage->steps, "name=%s", name.text);
    return name;
}

struct hutch__staged_name hutch__stage_volume(struct hutch__stage *stage,
                                              const struct hutch__mount_inputs *inputs,
                                              const struct hutch__mount *mount)
{
    const json_t *real_sources = json_object_get(inputs->container->manifest, "sources");
    const char *real_source = hutch__json_string_or(real_sources, mount->source, "");
    struct hutch__staged_name name = add_step(stage, HUTCH_SHIM_STAGE_VOLUME);
    if (mount->kind == HUTCH_MOUNT_REVIEW)
        hutch__words_add(
            &stage->steps, "source=%s",
            hutch__review_clone_path(inputs->call, inputs->container->name, mount->target).text);
    else
        hutch__words_add(&stage->steps, "source=%s", real_source);
    hutch__words_add(&stage->steps, "read_only=%d", mount->read_only);
    struct hutch__ids owner;
    struct hutch__ids user;
    if (hutch__owners_of_volume(inputs->container, real_source, &owner, &user)) {
        struct hutch__id_maps maps = hutch__id_maps_for_volume(inputs->id_maps, owner, user);
        hutch__id_maps_write_fields(&maps, &stage->steps);
    }
    return name;
}

struct hutch__staged_name hutch__stage_own_directory(struct hutch__stage *stage, const char *path)
{
    struct hutch__staged_name name = add_step(stage, HUTCH_SHIM_STAGE_OWN);
    hutch__words_add(&stage->steps, "source=%s", path);
    return name;
}

struct hutch__staged_name hutch__stage_device(struct hutch__stage *stage, const char *path)
{
    struct hutch__staged_name name = add_step(stage, HUTCH_SHIM_STAGE_DEVICE);
    hutch__words_add(&stage->steps, "source=%s", path);
    return name;
}
