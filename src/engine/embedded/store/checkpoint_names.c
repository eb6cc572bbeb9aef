#include "engine/embedded/store/checkpoint_names.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "engine/embedded/store/base_layer.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"

#define SUFFIX ".json"

struct hutch__path hutch__layer_path(const struct hutch__call *call, const char *layer)
{
    return hutch__path("%s/embedded/layers/%s", call->home.text, layer);
}

static struct hutch__path names_directory(const struct hutch__call *call)
{
    return hutch__path("%s/embedded/checkpoints", call->home.text);
}

/* A key is a file's name without its suffix. */
static struct hutch__hex key_of(const char *name)
{
    return hutch__sha256(name, strlen(name));
}

static struct hutch__path key_path(const struct hutch__call *call, const char *key)
{
    return hutch__path("%s/%s" SUFFIX, names_directory(call).text, key);
}

static bool is_directory_name(const char *text)
{
    return *text && !text[strspn(text, "0123456789abcdef")];
}

/* Returns what is wrong with the document, or NULL. */
static const char *find_damage(const struct hutch__call *call, const char *key,
                               const json_t *document)
{
    const char *name = hutch__json_string(document, "name");
    const char *layer = hutch__json_string_or(document, "layer", "");
    const char *reference = hutch__json_string(document, "reference");
    const char *image = hutch__image_directory_name(hutch__json_string_or(document, "image", ""));
    if (!name || !reference || !hutch__json_string(document, "createdAt") ||
        !is_directory_name(layer) ||
        (strcmp(reference, HUTCH_HOST_IMAGE) != 0 && !is_directory_name(image)))
        return "a field is missing or invalid";
    if (strcmp(key_of(name).text, key) != 0)
        return "it holds another name";
    if (access(hutch__layer_path(call, layer).text, F_OK) < 0)
        return "its layer is missing";
    return NULL;
}

static int load(const struct hutch__call *call, const char *key, json_t **out, hutch_error **err)
{
    struct hutch__path path = key_path(call, key);
    HUTCH_AUTO(hutch_error) problem = NULL;
    json_auto_t *document = NULL;
    int r = hutch__json_load(path.text, &document, &problem);
    if (r == HUTCH_ENOT_FOUND)
        return 0;
    if (r == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    const char *damage = NULL;
    if (r == HUTCH_ESTATE)
        damage = "it is not a JSON object";
    else if (r < 0)
        damage = hutch_error_message(problem);
    else
        damage = find_damage(call, key, document);
    if (damage)
        return hutch__fail(err, HUTCH_ESTATE,
                           "the checkpoint in '%s' is damaged (%s); `hutch checkpoints rm %s` "
                           "removes it",
                           path.text, damage, key);
    *out = HUTCH_TAKE(document);
    return 0;
}

int hutch__checkpoint_name_read(const struct hutch__call *call, const char *name, json_t **out,
                                hutch_error **err)
{
    return load(call, key_of(name).text, out, err);
}

/* Empty for a file that is not a checkpoint's. */
static struct hutch__path key_of_file(const char *file)
{
    size_t length = strcspn(file, ".");
    return hutch__path("%.*s", strcmp(file + length, SUFFIX) == 0 ? (int)length : 0, file);
}

static int load_or_describe(const struct hutch__call *call, const char *key, json_t **out,
                            hutch_error **err)
{
    HUTCH_AUTO(hutch_error) problem = NULL;
    int r = load(call, key, out, &problem);
    /* A listing takes no lock, so a save may have just replaced the file and removed its layer. */
    if (r == HUTCH_ESTATE)
        r = load(call, key, out, &problem);
    if (r == 0)
        return 0;
    const char *message = hutch_error_message(problem);
    if (r == HUTCH_ESTATE)
        *out = json_pack("{soso}", "name", hutch__json_text(key, strlen(key)), "error",
                         hutch__json_text(message, strlen(message)));
    return *out ? 0 : hutch__fail_memory(err);
}

int hutch__checkpoint_names_read(const struct hutch__call *call, json_t *documents,
                                 hutch_error **err)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    HUTCH_TRY(hutch__listing_read(&listing, names_directory(call).text, err));
    for (int i = 0; i < listing.count; i++) {
        struct hutch__path key = key_of_file(listing.entries[i]->d_name);
        json_auto_t *document = NULL;
        if (*key.text)
            HUTCH_TRY(load_or_describe(call, key.text, &document, err));
        if (!document)
            continue;
        size_t place = 0;
        while (place < json_array_size(documents) &&
               strcmp(hutch__json_string_or(json_array_get(documents, place), "createdAt", ""),
                      hutch__json_string_or(document, "createdAt", "")) < 0)
            place++;
        if (json_array_insert(documents, place, document) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

int hutch__checkpoint_names_sync(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__path directory = names_directory(call);
    if (access(directory.text, F_OK) < 0 && errno == ENOENT)
        return 0;
    return hutch__file_sync(directory.text, err);
}

/* The name must not reach the disk before its content does, nor before the layer that it names. */
static int write_in_order(const struct hutch__call *call, const json_t *document, const char *draft,
                          hutch_error **err)
{
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(document, &text, err));
    HUTCH_TRY(hutch__directory_make_all(names_directory(call).text, err));
    HUTCH_TRY(hutch__file_write(draft, text, strlen(text), 0600, err));
    HUTCH_TRY(hutch__file_sync(draft, err));
    HUTCH_TRY(hutch__file_sync(hutch__layer_path(call, "").text, err));
    HUTCH_TRY(hutch__file_sync(hutch__path("%s/embedded", call->home.text).text, err));
    struct hutch__path path = key_path(call, key_of(hutch__json_string(document, "name")).text);
    if (rename(draft, path.text) < 0)
        return hutch__fail_errno(err, "cannot replace '%s'", path.text);
    return hutch__checkpoint_names_sync(call, err);
}

int hutch__checkpoint_name_write(const struct hutch__call *call, const json_t *document,
                                 hutch_error **err)
{
    /* Writers hold a lock, so one draft serves all, and each reuses what a killed one left. */
    struct hutch__path draft = hutch__path("%s/.new", names_directory(call).text);
    int r = write_in_order(call, document, draft.text, err);
    if (r < 0)
        unlink(draft.text);
    return r;
}

static int remove_key(const struct hutch__call *call, const char *key, hutch_error **err)
{
    struct hutch__path path = key_path(call, key);
    if (unlink(path.text) == 0)
        return 0;
    if (errno == EISDIR)
        return hutch__scratch_discard(call, path.text, err);
    return errno == ENOENT ? HUTCH_ENOT_FOUND
                           : hutch__fail_errno(err, "cannot delete '%s'", path.text);
}

int hutch__checkpoint_name_remove(const struct hutch__call *call, const char *name,
                                  hutch_error **err)
{
    int r = remove_key(call, key_of(name).text, err);
    if (r != HUTCH_ENOT_FOUND || strpbrk(name, "/.") || strlen(name) + strlen(SUFFIX) > NAME_MAX)
        return r;
    /* A damaged one is listed under its key, since its name cannot be read. */
    json_auto_t *document = NULL;
    return load(call, name, &document, NULL) == HUTCH_ESTATE ? remove_key(call, name, err) : r;
}
