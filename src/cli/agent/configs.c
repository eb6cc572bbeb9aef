#include "cli/agent/configs.h"

#include <string.h>

#include "base/path.h"
#include "cli/sections.h"
#include "server/describe.h"

int config_add(hutch_config *config, json_t *options, hutch_error **err)
{
    json_auto_t *owned = options;
    HUTCH_AUTO_FREE char *text = NULL;
    HUTCH_TRY(hutch__json_dump(owned, &text, err));
    return hutch_config_load_json(config, text, strlen(text), HUTCH_CONFIG_TRUSTED, err);
}

int config_copy_only(const hutch_config *config, const char *keys, hutch_config **out,
                     hutch_error **err)
{
    HUTCH_TRY(hutch_config_new(out, err));
    HUTCH_TRY(hutch_config_merge(*out, config, err));
    json_t *removed = json_object();
    for (size_t i = 0; hutch_option_at(i); i++) {
        const char *key = hutch_option_at(i)->key;
        if (!names_include(keys, key))
            hutch__json_merge(&removed, json_pack("{sn}", key));
    }
    return config_add(*out, removed, err);
}

/* A config's JSON has the default image if none was chosen. So this merges the user's options
 * over a placeholder image, and checks whether the placeholder is still there. */
int config_read_given(const hutch_config *config, json_t **out, hutch_error **err)
{
    static const char no_image[] = "hutch.invalid/none";
    HUTCH_AUTO(hutch_config) merged = NULL;
    HUTCH_TRY(hutch_config_new(&merged, err));
    HUTCH_TRY(hutch_config_set(merged, "image", no_image, err));
    HUTCH_TRY(hutch_config_merge(merged, config, err));
    char *text;
    HUTCH_TRY(hutch_config_to_json(merged, &text, err));
    *out = parse_and_free_json(text);
    if (!*out)
        return hutch__fail_memory(err);
    if (strcmp(hutch__json_string(*out, "image"), no_image) == 0)
        json_object_del(*out, "image");
    return 0;
}

bool has_mount_at(json_t *volumes, const char *path)
{
    struct hutch__path wanted = hutch__path_normalize(path, strlen(path));
    const char *source;
    json_t *value;
    json_object_foreach(volumes, source, value) {
        const char *target = json_string_value(value);
        if (strcmp(hutch__path_normalize(target, strcspn(target, ":")).text, wanted.text) == 0)
            return true;
    }
    return false;
}

int read_info(hutch_sandbox *sandbox, hutch_cancel *cancel, json_t **out, hutch_error **err)
{
    HUTCH_AUTO(hutch_info) info = NULL;
    HUTCH_TRY(hutch_sandbox_info(sandbox, &info, cancel, err));
    *out = info_json(info);
    return *out ? 0 : hutch__fail_memory(err);
}
