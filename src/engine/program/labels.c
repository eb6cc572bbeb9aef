#include "engine/program/labels.h"

#include <string.h>

#include "base/clock.h"
#include "config/stored.h"

json_t *hutch__label_encode(const json_t *value)
{
    HUTCH_AUTO_FREE char *text = hutch__json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    HUTCH_AUTO_BUF struct hutch__buf out = { .failed = !text };
    for (const char *c = text; c && *c; c++)
        hutch__buf_append(&out, *c == '=' ? "\\u003d" : c, *c == '=' ? 6 : 1);
    return out.failed ? NULL : json_string(out.data);
}

static json_t *decode(const json_t *labels, const char *key)
{
    return json_loads(hutch__json_string_or(labels, key, ""), JSON_DECODE_ANY, NULL);
}

/* NULL unless its options are ones that a user could have given. */
static json_t *read_manifest(const json_t *labels)
{
    json_auto_t *manifest = decode(labels, HUTCH_MANIFEST_LABEL);
    bool valid = hutch__manifest_options_are_valid(json_object_get(manifest, "config"));
    return valid ? HUTCH_TAKE(manifest) : NULL;
}

int hutch__container_from(const struct hutch__inspect_result *sighting,
                          struct hutch__container *out, hutch_error **err)
{
    json_t *labels =
        json_is_object(sighting->labels) ? hutch__json_copy(sighting->labels) : json_object();
    json_auto_t *exact_id = decode(labels, HUTCH_EXACT_ID_LABEL);
    if (json_is_string(exact_id) &&
        json_equal(json_object_get(labels, HUTCH_EXACT_ID_LABEL),
                   json_object_get(labels, HUTCH_ID_LABEL)) &&
        strchr(json_string_value(exact_id), '='))
        json_object_set(labels, HUTCH_ID_LABEL, exact_id);
    json_t *manifest = read_manifest(labels);
    const char *created_at = hutch__json_string_or(manifest, "createdAt", sighting->created_at);
    json_t *document =
        json_pack("{ss ss ss ss* ss* so* so}", "name", sighting->name, "id", sighting->id,
                  "createdAt", hutch__timestamp_in_utc(created_at).text, "image", sighting->image,
                  "workingDir", sighting->working_dir, "manifest", manifest, "labels", labels);
    if (!document)
        return hutch__fail_memory(err);
    *out = (struct hutch__container){
        .document = document,
        .name = hutch__json_string(document, "name"),
        .id = hutch__json_string(document, "id"),
        .created_at = hutch__json_string(document, "createdAt"),
        .labels = labels,
        .manifest = json_object_get(document, "manifest"),
        .image = hutch__json_string(document, "image"),
        .working_dir = hutch__json_string(document, "workingDir"),
        .running = sighting->running,
        .mounted_guests = strcmp(hutch__json_string_or(labels, HUTCH_GUEST_LABEL, ""), "true") == 0,
    };
    return 0;
}
