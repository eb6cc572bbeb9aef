#include "engine/program/checkpoints/origin.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "engine/program/checkpoints/names.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/images.h"
#include "engine/program/driver/inspect.h"

void hutch__origin_clear(struct hutch__origin *origin)
{
    hutch__container_clear(&origin->container);
    hutch__spec_free(origin->spec);
    json_decref(origin->image);
    json_decref(origin->element);
    free(origin->platform);
    free(origin->image_name);
    *origin = (struct hutch__origin){ 0 };
}

/* ---- Finding the image ---- */

struct image_search {
    const char *digest;
    char *name; /* of the first image with that digest */
    bool is_found;
};

static void note_if_wanted(void *context, const hutch_image *image)
{
    struct image_search *search = context;
    /* Podman leaves the algorithm out of the id that it gives for a container's image. */
    if (search->is_found || !image->reference ||
        !hutch__text_ends_with(image->digest, search->digest))
        return;
    search->is_found = true;
    search->name = strdup(image->reference);
}

/* Takes the first of the named images that is the container's. `names` has one on each line. */
static int choose_image(const struct hutch__call *call, const char *names,
                        struct hutch__origin *origin, hutch_error **err)
{
    json_auto_t *images = NULL;
    HUTCH_TRY(hutch__driver_inspect_images(call, names, &images, err));
    struct image_search search = {
        .digest = hutch__json_string_or(origin->container.document, "imageId", "unknown"),
    };
    const char *only_name = strchr(names, '\n') ? NULL : names;
    for (size_t i = 0; i < json_array_size(images) && !search.is_found; i++) {
        call->engine->dialect->read_image(json_array_get(images, i), only_name, note_if_wanted,
                                          &search);
        if (search.is_found)
            origin->image = json_incref(json_array_get(images, i));
    }
    origin->image_name = search.name;
    return search.is_found && !search.name ? hutch__fail_memory(err) : 0;
}

static int choose_among_all_images(const struct hutch__call *call, struct hutch__origin *origin,
                                   hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf names = { 0 };
    HUTCH_TRY(
        hutch__engine_program_call(call, call->engine->dialect->list_images, NULL, &names, err));
    return choose_image(call, hutch__buf_text(&names), origin, err);
}

/* A fork goes by its snapshot's name, since that is how hutch knows a fork when it destroys one. */
static int find_image(const struct hutch__call *call, struct hutch__origin *origin,
                      hutch_error **err)
{
    const char *name = origin->container.image;
    const char *id = hutch__json_string(origin->container.document, "imageId");
    bool has_ids = hutch__checkpoint_dialect(call)->finds_images_by_id;
    if (name && (!has_ids || hutch__is_snapshot_name(name)))
        HUTCH_TRY(choose_image(call, name, origin, err));
    if (!origin->image && has_ids && id)
        HUTCH_TRY(choose_image(call, id, origin, err));
    if (!origin->image && !has_ids)
        HUTCH_TRY(choose_among_all_images(call, origin, err));
    if (origin->image)
        return 0;
    return hutch__fail(err, HUTCH_EIMAGE,
                       "the %s engine no longer has the image that the sandbox was created from, "
                       "since '%s' was removed or replaced; bring that image back, or create the "
                       "sandbox again",
                       call->engine->name, name ? name : "it");
}

/* ---- Reading the container ---- */

static int fail_as_foreign(hutch_error **err)
{
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "another program created its container, so hutch does not know its options; "
                       "destroy the sandbox, and create it again with hutch");
}

static int read_container(const struct hutch__call *call, const char *name,
                          struct hutch__origin *origin, hutch_error **err)
{
    json_auto_t *found = NULL;
    HUTCH_TRY(hutch__driver_inspect_containers(call, name, &found, err));
    origin->element = json_incref(json_array_get(found, 0));
    if (origin->element)
        HUTCH_TRY(hutch__driver_read_element(call, origin->element, &origin->container, err));
    if (!origin->element || strcmp(origin->container.name, name) != 0)
        return hutch__fail(err, HUTCH_ENOT_FOUND, "its container has just been deleted");
    origin->details = hutch__checkpoint_dialect(call)->read_details(origin->element);
    return origin->container.manifest ? 0 : fail_as_foreign(err);
}

static int keep_platform(struct hutch__origin *origin, hutch_error **err)
{
    const json_t *platform = origin->details.platform;
    const char *variant = hutch__json_string_or(platform, "variant", "");
    origin->platform = hutch__text_format("%s/%s%s%s", hutch__json_string_or(platform, "os", ""),
                                          hutch__json_string_or(platform, "architecture", ""),
                                          *variant ? "/" : "", variant);
    origin->spec->platform.text = origin->platform;
    return origin->platform ? 0 : hutch__fail_memory(err);
}

int hutch__origin_read(const struct hutch__call *call, const char *name, struct hutch__origin *out,
                       hutch_error **err)
{
    HUTCH_TRY(read_container(call, name, out, err));
    HUTCH_TRY(hutch__container_spec(&out->container, &out->spec, err));
    HUTCH_TRY(find_image(call, out, err));
    out->spec->image.reference = out->image_name;
    out->spec->container_binary = call->spec->container_binary;
    if (out->details.platform)
        HUTCH_TRY(keep_platform(out, err));
    out->image_config = call->engine->dialect->read_image_config(out->image, out->spec);
    /* A container that another program made has its image's labels. A manifest from there must not
     * choose the mounts and the capabilities of a new container. */
    const json_t *image_labels = json_object_get(out->image_config, "Labels");
    if (json_equal(json_object_get(image_labels, HUTCH_MANIFEST_LABEL),
                   json_object_get(out->container.labels, HUTCH_MANIFEST_LABEL)))
        return fail_as_foreign(err);
    return 0;
}

/* ---- Volumes without a name ---- */

static bool is_named_in_options(const struct hutch__spec *spec, const char *volume)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        if ((mount->name && strcmp(mount->name, volume) == 0) ||
            (mount->text && strstr(mount->text, volume)))
            return true;
    }
    return false;
}

/* Whether the engine takes that text for `path`, which it has reported. It drops the slashes and
 * dots that make no difference, and starts a relative path at the root. */
static bool spells_path(const char *text, size_t length, const char *path)
{
    struct hutch__path clean = { "" };
    size_t used = 0;
    for (size_t start = 0, end; start < length; start = end + 1) {
        const char *part = text + start;
        size_t size = HUTCH_MIN(strcspn(part, "/"), length - start);
        end = start + size;
        if (size == 2 && strncmp(part, "..", 2) == 0) {
            used = used ? (size_t)(strrchr(clean.text, '/') - clean.text) : 0;
            clean.text[used] = '\0';
        } else if (size > 1 || (size == 1 && *part != '.')) {
            if (used + size + 1 >= sizeof(clean.text))
                return false;
            used += (size_t)snprintf(clean.text + used, size + 2, "/%.*s", (int)size, part);
        }
    }
    return strcmp(clean.text, hutch__path_normalize(path, strlen(path)).text) == 0;
}

/* Whether an entry of `mounts` has that target. Its fields are those of a line of CSV. */
static bool has_target(const char *entry, const char *path)
{
    static const char *const keys[] = { "target=", "dst=", "dest=", "destination=" };
    for (const char *field = entry; *field; field += strspn(field, "\",")) {
        field += *field == '"';
        bool is_quoted = field > entry && field[-1] == '"';
        size_t length = strcspn(field, is_quoted ? "\"" : ",");
        for (size_t i = 0; i < HUTCH_COUNT(keys); i++) {
            size_t key_length = strlen(keys[i]);
            if (strncasecmp(field, keys[i], key_length) == 0 &&
                spells_path(field + key_length, length - key_length, path))
                return true;
        }
        field += length;
    }
    return false;
}

/* An entry of `mounts` takes the place of the image's VOLUME at the same path. */
static bool comes_from_image(const struct hutch__origin *origin, const char *path)
{
    for (size_t i = 0; i < origin->spec->mounts.count; i++) {
        const char *entry = origin->spec->mounts.items[i].text;
        if (entry && has_target(entry, path))
            return false;
    }
    const char *declared;
    json_t *unused;
    json_object_foreach(json_object_get(origin->image_config, "Volumes"), declared, unused) {
        if (spells_path(declared, strlen(declared), path))
            return true;
    }
    return false;
}

/* Returns the path of the container's mount with that index, or NULL unless it is such a volume. */
static const char *anonymous_volume_at(const struct hutch__call *call,
                                       const struct hutch__origin *origin, size_t index)
{
    const json_t *mount = json_array_get(origin->details.mounts, index);
    const char *name;
    const char *path;
    bool is_volume = hutch__checkpoint_dialect(call)->read_volume(mount, &name, &path);
    return is_volume && !is_named_in_options(origin->spec, name) ? path : NULL;
}

const char *hutch__origin_image_volume(const struct hutch__call *call,
                                       const struct hutch__origin *origin)
{
    for (size_t i = 0; i < json_array_size(origin->details.mounts); i++) {
        const char *path = anonymous_volume_at(call, origin, i);
        if (path && comes_from_image(origin, path))
            return path;
    }
    return NULL;
}

const char *hutch__origin_unnamed_mount(const struct hutch__call *call,
                                        const struct hutch__origin *origin)
{
    for (size_t i = 0; i < json_array_size(origin->details.mounts); i++) {
        const char *path = anonymous_volume_at(call, origin, i);
        if (path && !comes_from_image(origin, path))
            return path;
    }
    return NULL;
}
