#include "engine/embedded/store/image_names.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"

static const char *skip(const char *text, const char *prefix)
{
    return hutch__text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

struct hutch__path hutch__image_name_canonical(const char *reference)
{
    if (hutch__image_local_path(reference))
        return hutch__path("%s", reference);
    const char *name = skip(reference, "docker://");
    const char *short_name = skip(skip(name, "docker.io/"), "library/");
    /* Below a registry's name the prefix stays, or the next part could be read as a registry. */
    if (!strchr(short_name, '/'))
        name = short_name;
    const char *last = strrchr(name, '/');
    return hutch__path("%s%s", name, strpbrk(last ? last : name, ":@") ? "" : ":latest");
}

/* Each platform of a reference has a name of its own. */
static struct hutch__hex key_of(const struct hutch__call *call, const char *reference)
{
    struct hutch__path platform = hutch__platform_suffix(call->options);
    struct hutch__path key = hutch__path("%s%s%s", hutch__image_name_canonical(reference).text,
                                         *platform.text ? "\n" : "", platform.text);
    return hutch__sha256(key.text, strlen(key.text));
}

static struct hutch__path names_path(const struct hutch__call *call, const char *file)
{
    return hutch__path("%s/embedded/names/%s", call->home.text, file);
}

static json_t *read_file(const char *path)
{
    json_auto_t *name = NULL;
    hutch__json_load(path, &name, NULL);
    return hutch__json_string(name, "reference") && hutch__json_string(name, "digest") &&
                   hutch__json_string(name, "stamp")
               ? HUTCH_TAKE(name)
               : NULL;
}

json_t *hutch__image_name_read(const struct hutch__call *call, const char *reference)
{
    return read_file(names_path(call, key_of(call, reference).text).text);
}

int hutch__image_name_lock(struct hutch__lock *lock, const struct hutch__call *call,
                           const char *reference, hutch_error **err)
{
    return hutch__call_lock(call, lock, hutch__path("_image-%s", key_of(call, reference).text).text,
                            err);
}

int hutch__image_name_write(const struct hutch__call *call, const char *reference,
                            const char *digest, const char *stamp, hutch_error **err)
{
    json_auto_t *name =
        json_pack("{ssssss}", "reference", hutch__image_name_canonical(reference).text, "digest",
                  digest, "stamp", stamp);
    HUTCH_TRY(hutch__directory_make_all(names_path(call, "").text, err));
    return hutch__json_save(names_path(call, key_of(call, reference).text).text, name, err);
}

void hutch__image_name_remove(const struct hutch__call *call, const char *reference)
{
    hutch__file_remove(names_path(call, key_of(call, reference).text).text);
}

int hutch__image_names_of(const struct hutch__call *call, const char *digest, json_t **out,
                          hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, names_path(call, "").text, err));
    json_auto_t *references = json_array();
    for (int i = 0; i < listing.count; i++) {
        json_auto_t *name = read_file(names_path(call, listing.entries[i]->d_name).text);
        if (name &&
            strcmp(hutch__image_directory_name(hutch__json_string(name, "digest")),
                   hutch__image_directory_name(digest)) == 0 &&
            json_array_append(references, json_object_get(name, "reference")) < 0)
            return hutch__fail_memory(err);
    }
    *out = HUTCH_TAKE(references);
    return 0;
}

void hutch__image_names_prune(const struct hutch__call *call)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    hutch__listing_read(&listing, names_path(call, "").text, NULL);
    for (int i = 0; i < listing.count; i++) {
        struct hutch__path path = names_path(call, listing.entries[i]->d_name);
        json_auto_t *name = read_file(path.text);
        if (name &&
            access(hutch__image_path(call, hutch__json_string(name, "digest"), "").text, F_OK) < 0)
            hutch__file_remove(path.text);
    }
}
