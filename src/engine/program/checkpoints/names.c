#include "engine/program/checkpoints/names.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define SNAPSHOT_PREFIX HUTCH_SNAPSHOT_REPOSITORY ":"
#define DRAFT_SUFFIX "-draft"
#define SPARE_PREFIX "hutch-reset-"

enum {
    DIGITS = HUTCH_NAME_PART_DIGITS,
    SEED_DIGITS = 32,
    SEED_MAX_BYTES = 1024,
};

static struct hutch__path seed_path(const struct hutch__call *call)
{
    return hutch__path("%s/%s/key", call->home.text, call->engine->name);
}

/* The random seed tells apart two machines that share a daemon and have the same path. The path
 * tells a state directory from its copy. */
int hutch__home_key_read(const struct hutch__call *call, struct hutch__hex *out, hutch_error **err)
{
    *out = (struct hutch__hex){ 0 };
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    int r = hutch__file_read(seed_path(call).text, SEED_MAX_BYTES, &text, err);
    if (r == HUTCH_ENOT_FOUND) {
        hutch__error_clear(err);
        return 0;
    }
    HUTCH_TRY(r);
    hutch__buf_printf(&text, "%s", call->home.text);
    if (text.failed)
        return hutch__fail_memory(err);
    *out = hutch__sha256(text.data, text.length);
    out->text[DIGITS] = '\0';
    return 0;
}

static int write_seed(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__hex seed;
    HUTCH_TRY(hutch__random_hex(&seed, SEED_DIGITS, err));
    struct hutch__path path = hutch__path("%s/%s", call->home.text, call->engine->name);
    HUTCH_TRY(hutch__directory_make_all(path.text, err));
    path = seed_path(call);
    HUTCH_TRY(hutch__file_replace(path.text, seed.text, SEED_DIGITS, 0600, err));
    return hutch__file_sync(path.text, err);
}

int hutch__home_key_ensure(const struct hutch__call *call, struct hutch__hex *out,
                           hutch_error **err)
{
    HUTCH_TRY(hutch__home_key_read(call, out, err));
    if (*out->text)
        return 0;
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, "_key", err));
    HUTCH_TRY(hutch__home_key_read(call, out, err));
    if (*out->text)
        return 0;
    HUTCH_TRY(write_seed(call, err));
    return hutch__home_key_read(call, out, err);
}

/* Every name is a prefix, the key, a hyphen, a second part of the key's length, and a suffix. */
static struct hutch__own_name make_name(const char *prefix, const struct hutch__hex *key,
                                        const char *part, const char *suffix)
{
    struct hutch__own_name name;
    snprintf(name.text, sizeof(name.text), "%s%.*s-%.*s%s", prefix, DIGITS, key->text, DIGITS, part,
             suffix);
    return name;
}

/* Returns the second part with the suffix, or NULL if the name has another form or another key. */
static const char *find_part(const char *name, const char *prefix, const struct hutch__hex *key)
{
    if (!name || !hutch__text_starts_with(name, prefix))
        return NULL;
    const char *own_key = name + strlen(prefix);
    if (strspn(own_key, HUTCH_HEX_DIGITS) != DIGITS || own_key[DIGITS] != '-')
        return NULL;
    if (key && strncmp(own_key, key->text, DIGITS) != 0)
        return NULL;
    const char *part = own_key + DIGITS + 1;
    return strspn(part, HUTCH_HEX_DIGITS) == DIGITS ? part : NULL;
}

struct hutch__own_name hutch__snapshot_name(const struct hutch__hex *key, const char *id)
{
    return make_name(SNAPSHOT_PREFIX, key, id, "");
}

struct hutch__own_name hutch__draft_name(const struct hutch__hex *key, const char *id)
{
    return make_name(SNAPSHOT_PREFIX, key, id, DRAFT_SUFFIX);
}

static const char *find_snapshot_id(const struct hutch__hex *key, const char *name)
{
    const char *id = find_part(name, SNAPSHOT_PREFIX, key);
    return id && hutch__text_is_one_of(id + DIGITS, "", DRAFT_SUFFIX, NULL) ? id : NULL;
}

bool hutch__is_snapshot_name(const char *name)
{
    return find_snapshot_id(NULL, name) != NULL;
}

bool hutch__snapshot_id(const struct hutch__hex *key, const char *name, struct hutch__hex *out)
{
    const char *id = find_snapshot_id(key, name);
    if (id)
        snprintf(out->text, sizeof(out->text), "%.*s", DIGITS, id);
    return id != NULL;
}

struct hutch__own_name hutch__spare_name(const struct hutch__hex *key, const char *container_name)
{
    struct hutch__hex digest = hutch__sha256(container_name, strlen(container_name));
    return make_name(SPARE_PREFIX, key, digest.text, "");
}

bool hutch__is_spare_name(const struct hutch__hex *key, const char *name)
{
    const char *part = find_part(name, SPARE_PREFIX, key);
    return part && part[DIGITS] == '\0';
}
