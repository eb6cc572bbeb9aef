#include "cli/agent/configs.h"

#include <string.h>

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

/* A config's JSON has the default image if none was chosen. So the user's options are laid over an
 * image that nobody can mean, to see whether they replace it. */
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
