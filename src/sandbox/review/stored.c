#include "sandbox/review/stored.h"

#include <string.h>

#include "base/text.h"

#define HOME_MEMBER "reviewHome"

void hutch__reviews_extend_manifest(const struct hutch__call *call, json_t **manifest)
{
    if (hutch__spec_count_mounts(call->spec, HUTCH_MOUNT_REVIEW) &&
        !(call->engine->capabilities & HUTCH_ENGINE_ONLY_HUTCH_CREATES))
        hutch__json_set_text(manifest, HOME_MEMBER, call->home.text);
}

static struct hutch__path file_in(const char *directory)
{
    return hutch__path("%s/" HUTCH_REVIEW_SANDBOX_FILE, directory);
}

int hutch__stored_review_save(const struct hutch__review *review, const char *id,
                              const json_t *manifest, hutch_error **err)
{
    json_auto_t *document = json_pack("{ss sO}", "id", id, "manifest", manifest);
    return hutch__json_save(file_in(review->directory).text, document, err);
}

int hutch__stored_review_load_from(const char *directory, struct hutch__container *out,
                                   hutch_error **err)
{
    int r = hutch__json_load(file_in(directory).text, &out->document, err);
    if (r == HUTCH_ENOT_FOUND) {
        hutch__error_clear(err);
        return 0;
    }
    out->id = hutch__json_string(out->document, "id");
    out->manifest = json_object_get(out->document, "manifest");
    if (r == HUTCH_ESTATE || (r == 0 && (!out->id || !json_is_object(out->manifest))))
        return hutch__fail(err, HUTCH_ESTATE,
                           "'%s' is damaged, and may hold an earlier sandbox's changes; copy what "
                           "you need from it, and delete it",
                           directory);
    return r;
}

int hutch__stored_review_load(const struct hutch__call *call, const char *name,
                              struct hutch__container *out, hutch_error **err)
{
    out->name = name;
    if (!call->engine->review)
        return 0;
    return hutch__stored_review_load_from(hutch__review_directory(call, name).text, out, err);
}

int hutch__stored_review_check_home(const struct hutch__call *call,
                                    const struct hutch__container *container, hutch_error **err)
{
    const char *home = hutch__json_string(container->manifest, HOME_MEMBER);
    json_auto_t *own_home = hutch__json_text(call->home.text, strlen(call->home.text));
    if (!own_home)
        return hutch__fail_memory(err);
    if (home && strcmp(home, json_string_value(own_home)) != 0)
        return hutch__fail(err, HUTCH_ESTATE,
                           "its copy of the project is kept in another state directory; set "
                           "HUTCH_HOME to '%s'",
                           home);
    return 0;
}

int hutch__stored_review_check_absent(const struct hutch__container *container,
                                      const struct hutch__review *review, hutch_error **err)
{
    HUTCH_TRY(hutch__stored_review_check_home(review->context, container, err));
    if (access(file_in(review->directory).text, F_OK) == 0 || errno != ENOENT)
        return hutch__fail(err, HUTCH_ESTATE,
                           "its copy of the project in '%s' is damaged; copy what you need from "
                           "there, and destroy the sandbox with --force",
                           review->directory);
    return 0;
}

static void append_flag(struct hutch__buf *out, const char *flag, const char *value)
{
    hutch__buf_printf(out, " %s ", flag);
    hutch__text_append_shell_word(out, value, false);
}

void hutch__stored_review_describe_remedy(const char *engine_name,
                                          const struct hutch__container *gone,
                                          struct hutch__buf *out)
{
    hutch__buf_printf(out, "to show, apply or drop them, create it again with `hutch start");
    append_flag(out, "--id", gone->id);
    append_flag(out, "--engine", engine_name);
    HUTCH_AUTO(hutch__spec) spec = NULL;
    hutch__container_spec(gone, &spec, NULL);
    for (size_t i = 0; spec && i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        /* The other mounts are named too, since one may hide a part of the project. */
        if (mount->text)
            append_flag(out, "--mount", mount->text);
        else if (mount->kind == HUTCH_MOUNT_TMPFS)
            append_flag(out, "--tmpfs", mount->target);
        else if (mount->source)
            append_flag(
                out, mount->kind == HUTCH_MOUNT_REVIEW ? "--review" : "-v",
                hutch__path("%s:%s%s", mount->source, mount->target, mount->read_only ? ":ro" : "")
                    .text);
        else if (mount->name)
            append_flag(out, "--mount",
                        hutch__path("type=volume,source=%s,target=%s%s", mount->name, mount->target,
                                    mount->read_only ? ",readonly" : "")
                            .text);
    }
    if (spec)
        append_flag(out, "--image", spec->image.reference);
    hutch__buf_printf(out, "` and its other options");
}
