#include "engine/embedded/store/owners/owners.h"

#include <sys/stat.h>

#include "base/process/words.h"
#include "engine/embedded/store/layers/stack.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/owners/accounts.h"

static int find_user(const struct hutch__call *call, const struct hutch__container *container,
                     const char *directory, struct hutch__ids *out, hutch_error **err)
{
    *out = (struct hutch__ids){ 0 };
    if (call->spec->user.is_caller)
        return 0;
    struct hutch__stack stack = hutch__stack_of_checkpoint(container->document);
    const char *image = hutch__json_string(container->document, "image");
    HUTCH_AUTO_WORDS(layers);
    for (size_t i = 0; i < stack.count; i++)
        hutch__words_add(&layers, "%s", hutch__layer_original(call, &stack.items[i]).text);
    hutch__words_add(&layers, "%s/" HUTCH_BASE_LAYER, directory);
    if (image)
        hutch__words_add(&layers, "%s", hutch__image_path(call, image, "rootfs").text);
    HUTCH_AUTO_FREE const char **paths = hutch__words_array(&layers);
    if (!paths)
        return hutch__fail_memory(err);
    const json_t *process = json_object_get(container->document, "process");
    return hutch__accounts_find(paths, hutch__json_string_or(process, "user", "0"), out, err);
}

static int store(struct hutch__container *container, json_t *owners, hutch_error **err)
{
    if (json_object_set_new(container->document, "owners", owners) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int decide_for_host_root(struct hutch__container *container, struct hutch__ids user,
                                hutch_error **err)
{
    json_auto_t *volumes = json_object();
    const char *source;
    json_t *real_source;
    json_object_foreach(json_object_get(container->manifest, "sources"), source, real_source) {
        /* The start reports a volume that has gone since it was checked. */
        struct stat status;
        if (stat(json_string_value(real_source), &status) < 0)
            continue;
        json_t *owner = hutch__ids_to_json((struct hutch__ids){ status.st_uid, status.st_gid });
        if (json_object_set_new(volumes, json_string_value(real_source), owner) < 0)
            return hutch__fail_memory(err);
    }
    return store(container,
                 json_pack("{so sO}", "user", hutch__ids_to_json(user), "volumes", volumes), err);
}

/* With subordinate ids, a swap costs a copy of the image, which only a volume is worth. With one id
 * it costs nothing, and is the only way to be another user than root. */
static int decide_for_normal_user(struct hutch__container *container,
                                  const struct hutch__identity *identity, struct hutch__ids user,
                                  hutch_error **err)
{
    if (user.uid == 0)
        return 0;
    struct hutch__subordinate_ids ids;
    HUTCH_TRY(hutch__identity_find_subordinate_ids(identity, &ids, err));
    if (!ids.has_one_id) {
        bool has_volumes = json_object_size(json_object_get(container->manifest, "sources")) > 0;
        /* The guest reports a user that is beyond the subordinate ids. */
        if (!has_volumes || user.uid > strtoull(ids.users.count, NULL, 10) ||
            user.gid > strtoull(ids.groups.count, NULL, 10))
            return 0;
    }
    return store(
        container,
        json_pack("{so sb}", "caller", hutch__ids_to_json(user), "isOnlyUser", ids.has_one_id),
        err);
}

int hutch__owners_decide(const struct hutch__call *call, struct hutch__container *container,
                         const struct hutch__identity *identity, const char *directory,
                         hutch_error **err)
{
    bool has_volumes = json_object_size(json_object_get(container->manifest, "sources")) > 0;
    if (!identity->is_rootless && !(identity->is_host_root && has_volumes))
        return 0;
    struct hutch__ids user;
    HUTCH_TRY(find_user(call, container, directory, &user, err));
    if (identity->is_host_root)
        return decide_for_host_root(container, user, err);
    return decide_for_normal_user(container, identity, user, err);
}

struct hutch__ids hutch__owners_caller(const struct hutch__container *container)
{
    return hutch__ids_from_json(
        json_object_get(json_object_get(container->document, "owners"), "caller"));
}

bool hutch__owners_caller_is_only_user(const struct hutch__container *container)
{
    return hutch__json_flag(json_object_get(container->document, "owners"), "isOnlyUser");
}

bool hutch__owners_of_volume(const struct hutch__container *container, const char *real_source,
                             struct hutch__ids *owner, struct hutch__ids *user)
{
    const json_t *owners = json_object_get(container->document, "owners");
    const json_t *stored = json_object_get(json_object_get(owners, "volumes"), real_source);
    *owner = hutch__ids_from_json(stored);
    *user = hutch__ids_from_json(json_object_get(owners, "user"));
    return stored && (owner->uid != user->uid || owner->gid != user->gid);
}
