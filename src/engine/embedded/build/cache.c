#include "engine/embedded/build/cache.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/store/layout.h"

enum { ID_DIGITS = 64 };

static bool has_working_containers(const struct hutch__call *call)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    hutch__listing_read(&listing, hutch__builder_path(call, "graph/overlay-containers").text, NULL);
    for (int i = 0; i < listing.count; i++)
        if (hutch__text_consists_of(listing.entries[i]->d_name, HUTCH_HEX_DIGITS, ID_DIGITS,
                                    ID_DIGITS))
            return true;
    return false;
}

static void delete_temporary_files(const struct hutch__call *call)
{
    HUTCH_AUTO_LISTING struct hutch__listing listing = { 0 };
    struct hutch__path directory = hutch__builder_path(call, "tmp");
    hutch__listing_read(&listing, directory.text, NULL);
    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        if (!hutch__text_starts_with(name, "buildah-cache"))
            hutch__scratch_delete(call, hutch__path("%s/%s", directory.text, name).text, NULL);
    }
}

static void delete_leftovers(struct hutch__builder *builder)
{
    if (has_working_containers(builder->call))
        hutch__buildah_call(builder, NULL, NULL, "rm --all");
    delete_temporary_files(builder->call);
}

void hutch__build_cache_tidy(struct hutch__builder *builder)
{
    const struct hutch__call *original = builder->call;
    HUTCH_AUTO_FREE struct hutch__call *uncancellable = hutch__call_without_cancel(original);
    if (uncancellable && hutch__builder_take_alone(builder, uncancellable))
        delete_leftovers(builder);
    builder->call = original;
    hutch__close(&builder->lock);
}

void hutch__build_cache_forget(const struct hutch__call *call, const char *digest)
{
    HUTCH_AUTO_LISTING struct hutch__listing images = { 0 };
    if (hutch__listing_read(&images, hutch__image_path(call, "", "").text, NULL) == 0 &&
        images.count == 0) {
        hutch__build_cache_prune(call, NULL, NULL);
        return;
    }
    HUTCH_AUTO_BUILDER(builder);
    if (!hutch__builder_take_alone(&builder, call))
        return;
    delete_leftovers(&builder);
    hutch__buildah_call(&builder, NULL, NULL, "rmi " HUTCH_BUILDER_TAG_FORMAT,
                        hutch__image_directory_name(digest));
}

int hutch__build_cache_prune(const struct hutch__call *call, hutch_pruned_fn visit,
                             hutch_error **err)
{
    HUTCH_AUTO_BUILDER(builder);
    if (!hutch__builder_take_alone(&builder, call))
        return 0;
    struct hutch__path path = hutch__builder_path(call, "");
    hutch_pruned pruned = { .kind = "leftover", .name = path.text };
    if (visit)
        pruned.size_bytes = hutch__scratch_measure(call, path.text);
    HUTCH_TRY(hutch__scratch_delete_atomically(call, path.text, err));
    if (visit)
        visit(call->user_data, &pruned);
    return 0;
}
