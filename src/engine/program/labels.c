#include "engine/program/labels.h"

#include <string.h>

#include "base/clock.h"
#include "config/stored.h"

json_t *hutch__label_encode(const json_t *value)
{
    static const char escaped_equals[] = "\\u003d";
    HUTCH_AUTO_FREE char *text = hutch__json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        return NULL;
    HUTCH_AUTO_BUF struct hutch__buf encoded = { 0 };
    for (const char *c = text; *c; c++) {
        if (*c == '=')
            hutch__buf_append(&encoded, escaped_equals, strlen(escaped_equals));
        else
            hutch__buf_append(&encoded, c, 1);
    }
    return encoded.failed ? NULL : json_string(encoded.data);
}

json_t *hutch__label_encode_manifest(const json_t *manifest)
{
    json_auto_t *copy = hutch__json_copy(manifest);
    if (!json_object_get(copy, "createdAt") &&
        json_object_set_new(copy, "createdAt", json_string(hutch__timestamp_now().text)) < 0)
        return NULL;
    return hutch__label_encode(copy);
}

/* Leaves *out NULL if the label is missing or is not JSON. */
static int decode_label(const json_t *labels, const char *key, json_t **out, hutch_error **err)
{
    const char *text = hutch__json_string_or(labels, key, "");
    return hutch__json_parse(text, strlen(text), JSON_DECODE_ANY, out, NULL, err);
}

/* An image can forge the manifest's label. So this leaves *out NULL unless the manifest's options
 * are ones that a user could have given. */
static int decode_manifest(const json_t *labels, json_t **out, hutch_error **err)
{
    json_auto_t *manifest = NULL;
    HUTCH_TRY(decode_label(labels, HUTCH_MANIFEST_LABEL, &manifest, err));
    int r = hutch__manifest_options_check(json_object_get(manifest, "config"), NULL);
    if (r == 0)
        *out = HUTCH_TAKE(manifest);
    return r == HUTCH_ENOMEM ? hutch__fail_memory(err) : 0;
}

/* hutch encodes only an id that contains '=', and then gives HUTCH_ID_LABEL and
 * HUTCH_ENCODED_ID_LABEL the same value. Anything else is left alone, so that an image's label
 * cannot change which sandbox owns a container. */
static int decode_id(json_t *labels, hutch_error **err)
{
    json_auto_t *id = NULL;
    HUTCH_TRY(decode_label(labels, HUTCH_ENCODED_ID_LABEL, &id, err));
    bool labels_agree = json_equal(json_object_get(labels, HUTCH_ENCODED_ID_LABEL),
                                   json_object_get(labels, HUTCH_ID_LABEL));
    if (!labels_agree || !json_is_string(id) || !strchr(json_string_value(id), '='))
        return 0;
    return json_object_set(labels, HUTCH_ID_LABEL, id) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch__container_from_inspect(const struct hutch__inspect_result *result,
                                  struct hutch__container *out, hutch_error **err)
{
    json_auto_t *labels =
        json_is_object(result->labels) ? hutch__json_copy(result->labels) : json_object();
    json_auto_t *manifest = NULL;
    HUTCH_TRY(decode_id(labels, err));
    HUTCH_TRY(decode_manifest(labels, &manifest, err));
    const char *created_at = hutch__json_string_or(manifest, "createdAt", result->created_at);
    json_t *document =
        json_pack("{ss ss ss sO* sO}", "name", result->name, "id", result->id, "createdAt",
                  hutch__timestamp_in_utc(created_at).text, "manifest", manifest, "labels", labels);
    hutch__json_set_text(&document, "image", result->image);
    hutch__json_set_text(&document, "imageId", result->image_id);
    hutch__json_set_text(&document, "workingDir", result->working_dir);
    if (result->paused)
        hutch__json_merge(&document, json_pack("{sb}", "paused", true));
    if (result->is_being_deleted)
        hutch__json_merge(&document, json_pack("{sb}", "isBeingDeleted", true));
    if (!document)
        return hutch__fail_memory(err);
    bool has_guest = strcmp(hutch__json_string_or(labels, HUTCH_GUEST_LABEL, ""), "true") == 0;
    *out = (struct hutch__container){
        .document = document,
        .name = hutch__json_string(document, "name"),
        .id = hutch__json_string(document, "id"),
        .created_at = hutch__json_string(document, "createdAt"),
        .labels = json_object_get(document, "labels"),
        .manifest = json_object_get(document, "manifest"),
        .image = hutch__json_string(document, "image"),
        .working_dir = hutch__json_string(document, "workingDir"),
        .running = result->running,
        .has_never_run = result->has_never_run && hutch__json_flag(manifest, HUTCH_RESET_MEMBER),
        .mounted_guests = has_guest ? 1 : 0,
    };
    return 0;
}
