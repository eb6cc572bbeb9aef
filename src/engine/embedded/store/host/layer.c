#include "engine/embedded/store/host/layer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/store/generated_layers.h"
#include "engine/embedded/store/host/settings.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/scratch.h"
#include "wire/attach.h"

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"
/* A hardened service may not see that file. Its layers outlast a reboot, and so are synced. */
#define UNKNOWN_BOOT_ID "ffffffff-ffff-ffff-ffff-ffffffffffff"

enum { BOOT_ID_LENGTH = 36 };

/* What a layer is made from. A mount point that ends in a slash is a directory. */
struct sources {
    struct hutch__host_settings settings;
    struct hutch__words mount_points;
};

static void sources_clear(struct sources *sources)
{
    hutch__host_settings_clear(&sources->settings);
    hutch__words_clear(&sources->mount_points);
}

static int find_sources(struct sources *out, hutch_error **err)
{
    hutch__words_split(&out->mount_points, "/proc/ /dev/ /sys/ " HUTCH_GUEST_MOUNT "/");
    const char *paths[HUTCH_HOST_IMAGE_PATHS_MAX];
    size_t count = hutch__host_image_paths(paths);
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0)
            hutch__words_add(&out->mount_points, "%s%s", paths[i],
                             S_ISDIR(status.st_mode) ? "/" : "");
    }
    return hutch__host_settings_find(&out->settings, err);
}

static int name_layer(const struct sources *sources, struct hutch__host_layer *out,
                      hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf boot_id = { 0 };
    if (access(BOOT_ID_FILE, R_OK) == 0)
        HUTCH_TRY(hutch__file_read(BOOT_ID_FILE, BOOT_ID_LENGTH + 1, &boot_id, err));
    else
        hutch__buf_printf(&boot_id, UNKNOWN_BOOT_ID);
    const struct hutch__buf *parts[] = { &sources->mount_points.bytes,
                                         &sources->settings.paths.bytes,
                                         &sources->settings.stamps };
    HUTCH_AUTO_BUF struct hutch__buf all = { 0 };
    for (size_t i = 0; i < HUTCH_COUNT(parts); i++)
        hutch__buf_append(&all, hutch__buf_text(parts[i]), parts[i]->length);
    if (all.failed || boot_id.failed || sources->mount_points.bytes.failed)
        return hutch__fail_memory(err);
    snprintf(out->name, sizeof(out->name), "%.*s-%.32s", BOOT_ID_LENGTH, hutch__buf_text(&boot_id),
             hutch__sha256(all.data, all.length).text);
    return 0;
}

/* Makes the directories of `path` in the layer, and then its file unless it ends in a slash. All of
 * a sandbox's users must be able to read these. */
static int add_entry(const char *layer, const char *path, const struct hutch__buf *content,
                     hutch_error **err)
{
    struct hutch__path entry = hutch__path("%s%s", layer, path);
    char *slash = entry.text + strlen(layer);
    while ((slash = strchr(slash + 1, '/'))) {
        *slash = '\0';
        HUTCH_TRY(hutch__directory_make(entry.text, 0755, err));
        *slash = '/';
    }
    if (hutch__text_ends_with(path, "/"))
        return 0;
    return hutch__file_write(entry.text, hutch__buf_text(content), content->length, 0644, err);
}

static int fill_layer(const char *layer, const struct sources *sources, hutch_error **err)
{
    HUTCH_AUTO_FREE const char **points = hutch__words_array(&sources->mount_points);
    HUTCH_AUTO_FREE const char **settings = hutch__words_array(&sources->settings.paths);
    if (!points || !settings)
        return hutch__fail_memory(err);
    for (const char **path = points; *path; path++)
        HUTCH_TRY(add_entry(layer, *path, &(struct hutch__buf){ 0 }, err));
    for (const char **path = settings; *path; path++) {
        HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
        bool is_secret;
        HUTCH_TRY(hutch__host_settings_read(*path, &content, &is_secret, err));
        if (!is_secret)
            HUTCH_TRY(add_entry(layer, *path, &content, err));
    }
    return 0;
}

struct hutch__path hutch__host_layer_path(const struct hutch__call *call, const char *name)
{
    return hutch__path("%s/embedded/" HUTCH_HOST_LAYERS_DIRECTORY "/%s", call->home.text, name);
}

static void delete_layers_of_earlier_boots(const struct hutch__call *call, const char *layers_path,
                                           const char *current)
{
    HUTCH_AUTO_LISTING struct hutch__listing layers = { 0 };
    hutch__listing_read(&layers, layers_path, NULL);
    for (int i = 0; i < layers.count; i++) {
        const char *name = layers.entries[i]->d_name;
        if (strncmp(name, current, BOOT_ID_LENGTH) != 0 && !strstr(name, UNKNOWN_BOOT_ID))
            hutch__scratch_delete_atomically(call, hutch__host_layer_path(call, name).text, NULL);
    }
}

static int make_layer(const struct hutch__call *call, const struct sources *sources,
                      const char *path, hutch_error **err)
{
    HUTCH_AUTO_SCRATCH(scratch);
    HUTCH_TRY(hutch__scratch_make(&scratch, call, err));
    HUTCH_TRY(fill_layer(scratch.path.text, sources, err));
    HUTCH_TRY(hutch__layout_make_directory(call, HUTCH_HOST_LAYERS_DIRECTORY, err));
    if (strstr(path, UNKNOWN_BOOT_ID) && syncfs(scratch.lock) < 0)
        return hutch__fail_errno(err, "cannot store '%s'", path);
    /* Another start may have made the same layer meanwhile. */
    if (hutch__scratch_keep(&scratch, path) < 0 && errno != ENOTEMPTY && errno != EEXIST)
        return hutch__fail_errno(err, "cannot store '%s'", path);
    return 0;
}

int hutch__host_layer_ensure(const struct hutch__call *call, struct hutch__host_layer *out,
                             hutch_error **err)
{
    HUTCH_CLEANUP(sources_clear) struct sources sources = { 0 };
    HUTCH_TRY(find_sources(&sources, err));
    HUTCH_TRY(name_layer(&sources, out, err));
    HUTCH_AUTO_FREE char *layers = strdup(hutch__host_layer_path(call, "").text);
    HUTCH_AUTO_FREE char *path = layers ? hutch__text_format("%s%s", layers, out->name) : NULL;
    if (!path)
        return hutch__fail_memory(err);
    /* This waits for a prune that is under way. A later one will see the caller's container. */
    HUTCH_AUTO_CLOSE int lock = open(layers, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (lock >= 0 && flock(lock, LOCK_SH) < 0 && errno == EINTR)
        continue;
    if (access(path, F_OK) == 0)
        return 0;
    if (!strstr(out->name, UNKNOWN_BOOT_ID))
        delete_layers_of_earlier_boots(call, layers, out->name);
    return make_layer(call, &sources, path, err);
}
