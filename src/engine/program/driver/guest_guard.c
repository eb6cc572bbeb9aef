#include "engine/program/driver/guest_guard.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/program/driver/helper.h"
#include "engine/review_ops.h"
#include "wire/fence.h"

#define DOCUMENT_KEY "engineVolumes"

int hutch__guest_guard_check(const struct hutch__call *call, const char *container_name,
                             hutch_error **err)
{
    for (size_t i = 0; i < call->spec->mounts.count; i++) {
        const struct hutch__mount *mount = &call->spec->mounts.items[i];
        const char *source = mount->source;
        struct hutch__path clone;
        if (mount->kind == HUTCH_MOUNT_REVIEW) {
            clone = hutch__review_clone_path(call, container_name, mount->target);
            source = clone.text;
        }
        struct stat status;
        if (!source || lstat(hutch__path("%s/guest", source).text, &status) < 0)
            continue;
        if (!S_ISDIR(status.st_mode) && status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH))
            return hutch__fail(
                err, HUTCH_EINVALID,
                "the volume '%s' holds a program or link named 'guest', which could "
                "take the place of the one that fences the sandbox's network; rename "
                "it, or take away its permission to be run%s",
                mount->source,
                source == mount->source ? ""
                                        : ", or drop the sandbox's with `hutch discard ID guest`");
    }
    return 0;
}

int hutch__guest_guard_note_volumes(const json_t *element, struct hutch__container *container,
                                    hutch_error **err)
{
    json_auto_t *names = json_array();
    const json_t *mounts = json_object_get(element, "Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        json_t *name = json_object_get(mount, "Name");
        bool is_volume = strcmp(hutch__json_string_or(mount, "Type", ""), "volume") == 0;
        if (is_volume && json_is_string(name) && json_array_append(names, name) < 0)
            return hutch__fail_memory(err);
    }
    if (json_array_size(names) && json_object_set(container->document, DOCUMENT_KEY, names) < 0)
        return hutch__fail_memory(err);
    return 0;
}

/* Only the engine can open its volumes, so a helper looks into them. */
int hutch__guest_guard_check_volumes(const struct hutch__call *call,
                                     const struct hutch__container *container, hutch_error **err)
{
    const json_t *names = json_object_get(container->document, DOCUMENT_KEY);
    /* Podman fills a new volume when it is first mounted, which must be by the sandbox itself. */
    if (!names || !call->engine->dialect->has_helpers || container->has_never_run)
        return 0;
    HUTCH_AUTO_HELPER(helper);
    HUTCH_AUTO_WORDS(directories);
    HUTCH_TRY(hutch__helper_begin(&helper, call, container, err));
    hutch__words_split(&helper.words, "--network=none --cap-add=DAC_OVERRIDE");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const char *random = helper.random.text;
        hutch__words_add(&helper.words, "--volume=%s:" HUTCH_HELPER_MOUNT_PREFIX "%s-%s:ro", name,
                         random, name);
        hutch__words_add(&directories, HUTCH_HELPER_MOUNT_PREFIX "%s-%s", random, name);
    }
    hutch__helper_end_flags(&helper, container);
    hutch__words_add(&helper.words, HUTCH_FIND_GUEST_VERB);
    hutch__words_extend(&helper.words, &directories);
    HUTCH_AUTO_BUF struct hutch__buf found = { 0 };
    HUTCH_TRY(hutch__engine_program_run(call, &helper.words,
                                        (struct hutch__subprocess){ .output = &found }, err));
    if (!found.length)
        return 0;
    const char *name = json_string_value(json_array_get(names, strtoul(found.data, NULL, 10)));
    return hutch__fail(err, HUTCH_EINVALID,
                       "the %s volume '%s' holds a program or link named 'guest', which could take "
                       "the place of the one that waits for the sandbox's fence; delete that file "
                       "through another container, or destroy the sandbox",
                       call->engine->name, name ? name : "");
}
