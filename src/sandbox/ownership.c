#include "sandbox/ownership.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "config/stored.h"

#define SANDBOX_LABEL "mastra.sandbox"
#define HASH_LABEL "mastra.sandbox.config-hash"

enum { NAME_HASH_DIGITS = 12 };

struct hutch__container_name hutch__container_name(const struct hutch__engine *engine,
                                                   const char *wanted)
{
    if (engine->name_container)
        return engine->name_container(wanted);
    struct hutch__container_name name = { "" };
    size_t length = 0;
    if (strspn(wanted, HUTCH_ALPHANUMERIC) == 0)
        length = (size_t)snprintf(name.text, sizeof(name.text), "c-");
    for (const char *c = wanted; *c && length + 2 < sizeof(name.text); c++) {
        unsigned char byte = (unsigned char)*c;
        bool continues_character = byte >= 0x80 && byte < 0xc0;
        if (continues_character)
            continue;
        name.text[length++] = (char)(strchr(HUTCH_ALPHANUMERIC "_.", *c) ? *c : '-');
        /* Mastra's JavaScript writes a dash for each UTF-16 unit, and a four-byte character is two
         * such units. */
        if (byte >= 0xf0)
            name.text[length++] = '-';
    }
    if (length > engine->container_name_max || length < engine->container_name_min) {
        size_t kept = HUTCH_MIN(length, engine->container_name_max - NAME_HASH_DIGITS - 1);
        snprintf(name.text + kept, sizeof(name.text) - kept, "-%.*s", NAME_HASH_DIGITS,
                 hutch__sha256(wanted, strlen(wanted)).text);
    }
    return name;
}

json_t *hutch__ownership_labels(const hutch_sandbox *sandbox)
{
    const struct hutch__spec *spec = sandbox->spec;
    char hash[HUTCH_CONFIG_HASH_SIZE];
    if (hutch__spec_hash(spec, hash, NULL) < 0)
        return NULL;
    bool ephemeral = sandbox->callbacks.flags & HUTCH_SANDBOX_EPHEMERAL;
    json_auto_t *labels =
        json_pack("{ssssss}", SANDBOX_LABEL, "true", HUTCH_ID_LABEL, spec->id, HASH_LABEL, hash);
    if (ephemeral)
        hutch__json_set_text(&labels, HUTCH_EPHEMERAL_LABEL, "true");
    for (size_t i = 0; i < spec->labels.count; i++) {
        const struct hutch__pair *label = &spec->labels.items[i];
        if (json_object_get(labels, label->name) || strcmp(label->name, HUTCH_EPHEMERAL_LABEL) == 0)
            continue;
        if (json_object_set_new(labels, label->name, json_string(label->value)) < 0)
            return NULL;
    }
    return HUTCH_TAKE(labels);
}

static bool label_is_true(const struct hutch__container *container, const char *label)
{
    return strcmp(hutch__json_string_or(container->labels, label, ""), "true") == 0;
}

const char *hutch__container_sandbox_id(const struct hutch__container *container)
{
    return label_is_true(container, SANDBOX_LABEL)
               ? hutch__json_string(container->labels, HUTCH_ID_LABEL)
               : NULL;
}

bool hutch__container_has_ephemeral_label(const struct hutch__container *container)
{
    return label_is_true(container, HUTCH_EPHEMERAL_LABEL);
}

int hutch__sandbox_find_container(const hutch_sandbox *sandbox, const struct hutch__call *call,
                                  struct hutch__container *out, hutch_error **err)
{
    hutch__container_clear(out);
    HUTCH_TRY(call->engine->find(call, sandbox->container_name, out, err));
    const char *labelled_id = hutch__container_sandbox_id(out);
    if (!hutch__container_exists(out) ||
        (labelled_id && strcmp(labelled_id, hutch_sandbox_id(sandbox)) == 0))
        return 0;
    if (labelled_id)
        return hutch__fail(err, HUTCH_ENOT_OWNED,
                           "the container '%s' belongs to sandbox '%.200s'; choose another id or "
                           "name",
                           sandbox->container_name, labelled_id);
    return hutch__fail(err, HUTCH_ENOT_OWNED,
                       "the container '%s' lacks a sandbox's labels, so hutch leaves it alone; "
                       "choose another id or name",
                       sandbox->container_name);
}

int hutch__sandbox_require_container(const hutch_sandbox *sandbox, const struct hutch__call *call,
                                     struct hutch__container *out, hutch_error **err)
{
    HUTCH_TRY(hutch__sandbox_find_container(sandbox, call, out, err));
    if (!hutch__container_exists(out))
        return hutch__fail_because(err, HUTCH_ENOT_FOUND, HUTCH_REASON_NO_SUCH_SANDBOX,
                                   "sandbox '%.200s' does not exist; create it with `hutch start`",
                                   hutch_sandbox_id(sandbox));
    return 0;
}

static int has_hash(const struct hutch__spec *spec, const char *hash, bool *out, hutch_error **err)
{
    char actual[HUTCH_CONFIG_HASH_SIZE];
    HUTCH_TRY(hutch__spec_hash(spec, actual, err));
    *out = strcmp(actual, hash) == 0;
    return 0;
}

/* A fork has its checkpoint's image, whether its caller names that image or leaves the default. The
 * two spellings have different hashes, so this tries the one that the spec does not use. */
static int has_hash_with_other_image(const struct hutch__spec *spec,
                                     const struct hutch__container *container, const char *hash,
                                     bool *out, hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) stored = NULL;
    HUTCH_AUTO(hutch__spec) defaults = NULL;
    HUTCH_TRY(hutch__container_spec(container, &stored, err));
    HUTCH_TRY(hutch__spec_new(NULL, &defaults, err));
    const char *other_image = stored->image.reference;
    if (strcmp(spec->image.reference, stored->image.reference) == 0)
        other_image = defaults->image.reference;
    else if (!spec->image.is_default)
        return 0;
    HUTCH_AUTO(hutch__spec) other = NULL;
    HUTCH_TRY(hutch__spec_with_text(spec, &spec->image.reference, other_image, &other, err));
    return has_hash(other, hash, out, err);
}

const char *hutch__container_config_hash(const struct hutch__container *container)
{
    return hutch__json_string_or(container->labels, HASH_LABEL, "");
}

/* An opened object follows its sandbox when that is created anew. But the fence and the gateway
 * take what they allow from the object, which must not lend its grants or its secrets to another
 * config. */
static int check_same_as_when_opened(const hutch_sandbox *sandbox, const char *hash,
                                     hutch_error **err)
{
    const struct hutch__spec *spec = sandbox->spec;
    bool has_grants = hutch__spec_has_gateway(spec) || spec->network.allowed_private.count ||
                      spec->network.kind == HUTCH_NETWORK_KIND_NAMED;
    if (!has_grants || strncmp(hash, sandbox->opened_hash, sizeof(sandbox->opened_hash) - 1) == 0)
        return 0;
    return hutch__fail(
        err, HUTCH_ECONFIG_MISMATCH,
        "it has been created anew with other options since it was opened; open it again");
}

int hutch__check_same_config(const hutch_sandbox *sandbox, const struct hutch__container *container,
                             hutch_error **err)
{
    const struct hutch__spec *spec = sandbox->spec;
    const char *hash = hutch__json_string(container->labels, HASH_LABEL);
    if (!hash)
        return 0;
    if (sandbox->opened)
        return check_same_as_when_opened(sandbox, hash, err);
    bool is_same;
    HUTCH_TRY(has_hash(spec, hash, &is_same, err));
    if (!is_same && hutch__spec_names_checkpoint(spec))
        HUTCH_TRY(has_hash_with_other_image(spec, container, hash, &is_same, err));
    if (is_same)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf keys = { 0 };
    if (container->manifest)
        hutch__spec_list_differences(spec, json_object_get(container->manifest, "config"), &keys);
    return hutch__fail(
        err, HUTCH_ECONFIG_MISMATCH,
        "it exists with other options%s%s%s; `hutch start %s` starts it as it is, and to "
        "change them you must destroy it and create it again",
        keys.length ? " (" : "", hutch__buf_text(&keys), keys.length ? ")" : "",
        sandbox->container_name);
}
