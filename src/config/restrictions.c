#include "config/restrictions.h"

#include <string.h>

#include "config/config.h"
#include "config/resolve.h"

static const struct restriction {
    const char *key;
    /* A caller who gives one of these options does not inherit `key`, just as if it gave `key`. */
    const char *overridden_by[2];
} table[] = {
    { "network", { "allowHosts" } },
    { "allowHosts", { "network" } },
    { "noDns", { "dns", "dnsSearch" } },
    { .key = "user" },
    { .key = "cpus" },
    { .key = "memory" },
    { .key = "pidsLimit" },
    { .key = "capDrop" },
    { .key = "readonlyRootfs" },
    { .key = "workingDir" },
};

static bool restricts(const struct hutch__option *option, const json_t *value)
{
    if (hutch__option_is_default(option, value))
        return false;
    /* Of the networks, only "none" is a restriction. Any other is the default, or grants access. */
    return strcmp(option->public.key, "network") != 0 ||
           (json_is_string(value) && strcmp(json_string_value(value), "none") == 0);
}

json_t *hutch__spec_restrictions(const struct hutch__spec *spec)
{
    json_auto_t *restrictions = json_object();
    for (size_t i = 0; i < HUTCH_COUNT(table); i++) {
        const struct hutch__option *option;
        json_t *value = json_object_get(spec->options, table[i].key);
        if (hutch__option_find(table[i].key, &option, NULL) < 0 ||
            (restricts(option, value) && json_object_set(restrictions, table[i].key, value) < 0))
            return NULL;
    }
    return HUTCH_TAKE(restrictions);
}

static bool is_callers_choice(const json_t *given, const struct restriction *restriction)
{
    for (size_t i = 0; i < HUTCH_COUNT(restriction->overridden_by); i++)
        if (restriction->overridden_by[i] && json_object_get(given, restriction->overridden_by[i]))
            return true;
    return json_object_get(given, restriction->key);
}

/* Adds the inherited `capDrop` to the caller's own. A caller who drops one more capability does not
 * mean to get the others back. */
static int add_inherited_drops(json_t *options, const json_t *restrictions, hutch_error **err)
{
    const json_t *own = json_object_get(options, "capDrop");
    const json_t *inherited = json_object_get(restrictions, "capDrop");
    if (!json_array_size(own) || !json_array_size(inherited))
        return 0;
    json_auto_t *all = hutch__json_copy(own);
    size_t i;
    json_t *capability;
    json_array_foreach(inherited, i, capability) {
        bool is_listed = false;
        for (size_t k = 0; k < json_array_size(own); k++)
            is_listed = is_listed || json_equal(capability, json_array_get(own, k));
        if (!is_listed && json_array_append(all, capability) < 0)
            return hutch__fail_memory(err);
    }
    return json_object_set(options, "capDrop", all) < 0 ? hutch__fail_memory(err) : 0;
}

static int add_inherited_options(json_t *options, const json_t *given, const json_t *restrictions,
                                 hutch_error **err)
{
    for (size_t i = 0; i < HUTCH_COUNT(table); i++) {
        const json_t *stored = json_object_get(restrictions, table[i].key);
        if (!stored || is_callers_choice(given, &table[i]))
            continue;
        const struct hutch__option *option;
        json_t *value = NULL;
        HUTCH_TRY(hutch__option_find(table[i].key, &option, err));
        HUTCH_TRY(hutch__option_normalize(option, stored, &value, err));
        if (json_object_set_new(options, table[i].key, value) < 0)
            return hutch__fail_memory(err);
    }
    return 0;
}

/* Refuses the caller's options that conflict with an inherited network restriction. The checks in
 * checks.c would refuse them too, but would blame an option that the caller never gave. */
static int refuse_options_that_need_a_network(const json_t *options, const json_t *given,
                                              hutch_error **err)
{
    static const char *const keys[] = { "publishedPorts", "dns", "dnsSearch", "ssh" };
    if (json_object_get(given, "network") || json_object_get(given, "allowHosts"))
        return 0;
    bool has_allowed_hosts = json_object_get(options, "allowHosts");
    if (!has_allowed_hosts && !json_object_get(options, "network"))
        return 0;
    for (size_t i = 0; i < HUTCH_COUNT(keys); i++) {
        const json_t *value = json_object_get(options, keys[i]);
        /* Only `ssh` is a boolean. The SSH agent needs no network, so it can go with the network
         * "none", but it would bypass `allowHosts`. */
        if (json_array_size(value) || (json_is_true(value) && has_allowed_hosts))
            return hutch__fail(err, HUTCH_EINVALID,
                               "it inherits %s from its checkpoint, which cannot go with option "
                               "'%s'; remove that, or set `network` to default",
                               has_allowed_hosts ? "`allowHosts`" : "the network 'none'", keys[i]);
    }
    return 0;
}

int hutch__spec_inherit(const struct hutch__spec *spec, const json_t *restrictions,
                        struct hutch__spec **out, hutch_error **err)
{
    json_auto_t *options = hutch__json_copy(spec->options);
    if (!options)
        return hutch__fail_memory(err);
    HUTCH_TRY(add_inherited_options(options, spec->given, restrictions, err));
    HUTCH_TRY(add_inherited_drops(options, restrictions, err));
    HUTCH_TRY(hutch__options_spell_out_working_dir(options, spec->given, err));
    HUTCH_TRY(refuse_options_that_need_a_network(options, spec->given, err));
    return hutch__spec_resolve(options, spec->given, out, err);
}
