#include "engine/embedded/store/image_names.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/platform.h"

static const char *skip_prefix(const char *text, const char *prefix)
{
    return hutch__text_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

char *hutch__image_registry_name(const char *reference)
{
    const char *name = skip_prefix(reference, "docker://");
    const char *digest = strchr(name, '@');
    if (!digest)
        return strdup(name);
    /* A colon before the last slash comes before the registry's port. */
    const char *last_slash = memrchr(name, '/', (size_t)(digest - name));
    const char *tag_or_digest = strpbrk(last_slash ? last_slash : name, ":@");
    return hutch__text_format("%.*s%s", (int)(tag_or_digest - name), name, digest);
}

/* The result comes from malloc(), and is NULL if memory runs out. */
static char *canonical_reference(const char *reference)
{
    if (hutch__image_local_path(reference))
        return strdup(reference);
    HUTCH_AUTO_FREE char *registry_name = hutch__image_registry_name(reference);
    if (!registry_name)
        return NULL;
    const char *name = registry_name;
    const char *short_name = skip_prefix(skip_prefix(name, "docker.io/"), "library/");
    /* A name with a further slash keeps its "docker.io/". Without that prefix, its first part could
     * be read as the name of another registry. */
    if (!strchr(short_name, '/'))
        name = short_name;
    const char *last_slash = strrchr(name, '/');
    bool has_tag_or_digest = strpbrk(last_slash ? last_slash : name, ":@") != NULL;
    return hutch__text_format("%s%s", name, has_tag_or_digest ? "" : ":latest");
}

static bool is_built(const json_t *entry)
{
    return strcmp(hutch__json_string_or(entry, "stamp", ""), HUTCH_BUILT_STAMP) == 0;
}

int hutch__image_name_init_built(struct hutch__image_name *name, const char *reference,
                                 hutch_error **err)
{
    name->reference = canonical_reference(reference);
    if (!name->reference)
        return hutch__fail_memory(err);
    name->key = hutch__sha256(name->reference, strlen(name->reference));
    name->is_built = true;
    return 0;
}

int hutch__image_name_init(struct hutch__image_name *name, const struct hutch__call *call,
                           const char *reference, hutch_error **err)
{
    HUTCH_TRY(hutch__image_name_init_built(name, reference, err));
    json_auto_t *entry = NULL;
    HUTCH_TRY(hutch__image_name_read(call, name, &entry, err));
    name->is_built = is_built(entry);
    if (name->is_built)
        return 0;

    /* The key is a hash of the reference. For a variant or a foreign architecture, the hashed text
     * has a second line that names that platform. */
    struct hutch__platform platform = hutch__platform_of_spec(call->spec);
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    hutch__buf_printf(&text, "%s", name->reference);
    if (*platform.variant)
        hutch__buf_printf(&text, "\n%s/%s", platform.arch, platform.variant);
    else if (!hutch__platform_is_native(&platform))
        hutch__buf_printf(&text, "\n%s", platform.arch);
    if (text.failed)
        return hutch__fail_memory(err);
    name->key = hutch__sha256(hutch__buf_text(&text), text.length);
    return 0;
}

void hutch__image_name_clear(struct hutch__image_name *name)
{
    free(HUTCH_TAKE(name->reference));
}

/* An empty key gives the directory. */
static struct hutch__path file_path(const struct hutch__call *call, const char *key)
{
    return hutch__path("%s/embedded/names/%s", call->home.text, key);
}

static int read_by_key(const struct hutch__call *call, const char *key, json_t **out,
                       hutch_error **err)
{
    json_auto_t *entry = NULL;
    HUTCH_TRY(hutch__json_load_if_intact(file_path(call, key).text, &entry, err));
    bool is_complete = hutch__json_string(entry, "reference") &&
                       hutch__json_string(entry, "digest") && hutch__json_string(entry, "stamp");
    *out = is_complete ? HUTCH_TAKE(entry) : NULL;
    return 0;
}

int hutch__image_name_read(const struct hutch__call *call, const struct hutch__image_name *name,
                           json_t **out, hutch_error **err)
{
    return read_by_key(call, name->key.text, out, err);
}

int hutch__image_name_lock(const struct hutch__call *call, const struct hutch__image_name *name,
                           struct hutch__lock *lock, hutch_error **err)
{
    char lock_name[sizeof("_image-") + sizeof(name->key.text)];
    snprintf(lock_name, sizeof(lock_name), "_image-%s", name->key.text);
    return hutch__call_lock(call, lock, lock_name, err);
}

int hutch__image_name_write(const struct hutch__call *call, const struct hutch__image_name *name,
                            const char *digest, const char *stamp, hutch_error **err)
{
    json_auto_t *entry =
        json_pack("{ss ss ss}", "reference", name->reference, "digest", digest, "stamp", stamp);
    HUTCH_TRY(hutch__layout_make_directory(call, "names", err));
    HUTCH_TRY(hutch__json_save(file_path(call, name->key.text).text, entry, err));
    /* Any other name that is lost only costs another fetch. */
    if (!name->is_built)
        return 0;
    HUTCH_TRY(hutch__file_sync(file_path(call, name->key.text).text, err));
    return hutch__file_sync(file_path(call, "").text, err);
}

void hutch__image_name_remove(const struct hutch__call *call, const struct hutch__image_name *name)
{
    hutch__file_remove(file_path(call, name->key.text).text);
}

static int find_names(const struct hutch__call *call, const char *digest, bool only_built,
                      json_t **out, hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, file_path(call, "").text, err));
    json_auto_t *references = json_array();
    for (int i = 0; i < listing.count; i++) {
        json_auto_t *entry = NULL;
        HUTCH_TRY(read_by_key(call, listing.entries[i]->d_name, &entry, err));
        if (!entry || !hutch__is_same_digest(hutch__json_string(entry, "digest"), digest))
            continue;
        if (only_built && !is_built(entry))
            continue;
        if (json_array_append(references, json_object_get(entry, "reference")) < 0)
            return hutch__fail_memory(err);
    }
    *out = HUTCH_TAKE(references);
    return 0;
}

int hutch__image_names_of(const struct hutch__call *call, const char *digest, json_t **out,
                          hutch_error **err)
{
    return find_names(call, digest, false, out, err);
}

int hutch__image_has_built_name(const struct hutch__call *call, const char *digest, bool *out,
                                hutch_error **err)
{
    json_auto_t *references = NULL;
    HUTCH_TRY(find_names(call, digest, true, &references, err));
    *out = json_array_size(references) > 0;
    return 0;
}

void hutch__image_names_prune(const struct hutch__call *call)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    hutch__listing_read(&listing, file_path(call, "").text, NULL);
    for (int i = 0; i < listing.count; i++) {
        const char *key = listing.entries[i]->d_name;
        json_auto_t *entry = NULL;
        if (read_by_key(call, key, &entry, NULL) < 0)
            continue;
        const char *digest = hutch__json_string(entry, "digest");
        if (digest && access(hutch__image_path(call, digest, "").text, F_OK) < 0)
            hutch__file_remove(file_path(call, key).text);
    }
}
