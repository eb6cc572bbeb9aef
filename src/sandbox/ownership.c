#include "sandbox/ownership.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "config/specs.h"

#define SANDBOX_LABEL "mastra.sandbox"
#define HASH_LABEL "mastra.sandbox.config-hash"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum { NAME_HASH_DIGITS = 12 };

struct hutch__container_name hutch__container_name(const struct hutch__engine *engine,
                                                   const char *wanted)
{
    struct hutch__container_name name = { "" };
    if (engine->name_container) {
        snprintf(name.text, sizeof(name.text), "%.255s", engine->name_container(wanted).text);
        return name;
    }
    size_t length = strspn(wanted, ALPHANUMERIC) ? 0 : (size_t)sprintf(name.text, "c-");
    for (const char *c = wanted; *c && length + 2 < sizeof(name.text); c++) {
        /* Mastra replaces each UTF-16 unit, and a four-byte character is two of them. */
        unsigned char byte = (unsigned char)*c;
        if (byte >= 0xf0)
            name.text[length++] = '-';
        if (strchr(ALPHANUMERIC "_.", *c))
            name.text[length++] = *c;
        else if (byte < 0x80 || byte >= 0xc0)
            name.text[length++] = '-';
    }
    if (length > engine->container_name_max || length < engine->container_name_min)
        sprintf(name.text + HUTCH_MIN(length, engine->container_name_max - NAME_HASH_DIGITS - 1),
                "-%.*s", NAME_HASH_DIGITS, hutch__sha256(wanted, strlen(wanted)).text);
    return name;
}

json_t *hutch__ownership_labels(const hutch_sandbox *sandbox)
{
    bool ephemeral = sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL;
    json_auto_t *labels =
        json_pack("{ssssssss*}", SANDBOX_LABEL, "true", HUTCH_ID_LABEL, hutch_sandbox_id(sandbox),
                  HASH_LABEL, sandbox->hash, HUTCH_EPHEMERAL_LABEL, ephemeral ? "true" : NULL);
    json_t *users = json_object_get(sandbox->options, "labels");
    if (users && json_object_update_missing(labels, users) < 0)
        return NULL;
    if (!ephemeral)
        json_object_del(labels, HUTCH_EPHEMERAL_LABEL);
    return HUTCH_TAKE(labels);
}

static bool is_true(const struct hutch__container *container, const char *label)
{
    return strcmp(hutch__json_string_or(container->labels, label, ""), "true") == 0;
}

const char *hutch__container_owner(const struct hutch__container *container)
{
    return is_true(container, SANDBOX_LABEL) ? hutch__json_string(container->labels, HUTCH_ID_LABEL)
                                             : NULL;
}

bool hutch__container_has_ephemeral_label(const struct hutch__container *container)
{
    return is_true(container, HUTCH_EPHEMERAL_LABEL);
}

int hutch__find_owned(const hutch_sandbox *sandbox, const struct hutch__call *call,
                      struct hutch__container *out, hutch_error **err)
{
    hutch__container_clear(out);
    HUTCH_TRY(call->engine->find(call, sandbox->container_name, out, err));
    const char *owner = hutch__container_owner(out);
    if (!out->document || (owner && strcmp(owner, hutch_sandbox_id(sandbox)) == 0))
        return 0;
    if (owner)
        return hutch__fail(err, HUTCH_ENOT_OWNED,
                           "the container '%s' belongs to sandbox '%.200s'; choose another id or "
                           "name",
                           sandbox->container_name, owner);
    return hutch__fail(err, HUTCH_ENOT_OWNED,
                       "the container '%s' lacks a sandbox's labels, so hutch leaves it alone; "
                       "choose another id or name",
                       sandbox->container_name);
}

int hutch__find_existing(const hutch_sandbox *sandbox, const struct hutch__call *call,
                         struct hutch__container *out, hutch_error **err)
{
    HUTCH_TRY(hutch__find_owned(sandbox, call, out, err));
    return out->document
               ? 0
               : hutch__fail(err, HUTCH_ENOT_FOUND,
                             "sandbox '%.200s' does not exist; create it with `hutch start`",
                             hutch_sandbox_id(sandbox));
}

json_t *hutch__manifest_config(const json_t *options)
{
    json_auto_t *hashed = hutch__options_with(options, HUTCH_OPTION_HASHED);
    return hutch__options_redact(hashed);
}

static void name_differences(const hutch_sandbox *sandbox, const json_t *theirs,
                             struct hutch__buf *out)
{
    json_auto_t *ours = hutch__manifest_config(sandbox->options);
    HUTCH_EACH_OPTION(option) {
        const json_t *one = json_object_get(ours, option->public.key);
        const json_t *other = json_object_get(theirs, option->public.key);
        /* Such a caller takes whatever image its checkpoint has. */
        if (strcmp(option->public.key, "image") == 0 &&
            hutch__names_a_checkpoint(sandbox->options) && hutch__option_is_idle(option, one))
            continue;
        if ((one || other) && !json_equal(one, other))
            hutch__buf_printf(out, "%s%s", out->length ? ", " : " (", option->public.key);
    }
    /* Environment values are the one thing that the manifest leaves out. */
    if (!out->length && json_object_get(ours, "env"))
        hutch__buf_printf(out, " (a value in env");
    hutch__buf_printf(out, "%s", out->length ? ")" : "");
}

/* With a checkpoint, naming its image and naming none ask for the same. */
static bool differs_only_in_naming_its_image(const json_t *options,
                                             const struct hutch__container *container,
                                             const char *hash)
{
    const struct hutch__option *option;
    if (!hutch__names_a_checkpoint(options) || hutch__option_find("image", &option, NULL) < 0)
        return false;
    json_t *given = json_object_get(options, "image");
    json_t *actual = json_object_get(json_object_get(container->manifest, "config"), "image");
    json_auto_t *unnamed = hutch__option_default(option);
    json_auto_t *other = hutch__json_copy(options);
    char other_hash[HUTCH_CONFIG_HASH_SIZE];
    return json_object_set(other, "image",
                           json_equal(given, actual)    ? unnamed
                           : json_equal(given, unnamed) ? actual
                                                        : NULL) == 0 &&
           hutch__options_hash(other, other_hash, NULL) == 0 && strcmp(other_hash, hash) == 0;
}

int hutch__check_same_config(const hutch_sandbox *sandbox, const struct hutch__container *container,
                             hutch_error **err)
{
    const char *hash = hutch__json_string(container->labels, HASH_LABEL);
    if (sandbox->opened || !hash || strcmp(hash, sandbox->hash) == 0 ||
        differs_only_in_naming_its_image(sandbox->options, container, hash))
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf differences = { 0 };
    if (container->manifest)
        name_differences(sandbox, json_object_get(container->manifest, "config"), &differences);
    return hutch__fail(
        err, HUTCH_ECONFIG_MISMATCH,
        "it exists with other options%s; `hutch start %s` starts it as it is, and to "
        "change them you must destroy it and create it again",
        hutch__buf_text(&differences), sandbox->container_name);
}
