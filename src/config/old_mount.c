#include "config/old_mount.h"

#include <string.h>

#include "base/text.h"
#include "config/values.h"

/* These return what is wrong, or NULL. */

static const char *read_tmpfs_field(const char *key, const char *value,
                                    struct hutch__old_mount *out)
{
    if (hutch__text_matches(key, "(tmpfs-)?mode")) {
        out->mode = (unsigned)strtoul(value, NULL, 8);
        return hutch__text_matches(value, "0?[01]?[0-7]{3}")
                   ? NULL
                   : "write the mode in octal, such as 1777";
    }
    json_auto_t *size = json_string(value);
    out->size_bytes = hutch__size_bytes(size);
    return hutch__text_matches(value, "[0-9]{1,15}([kmgtKMGT]i?)?[bB]?") && out->size_bytes
               ? NULL
               : "write the size as a number above zero, such as 64m";
}

static const char *read_fields(char *rest, struct hutch__old_mount *out)
{
    const char *type = "bind";
    bool for_tmpfs = false;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        const char *text = value ? value : "";
        const char *problem = NULL;
        if (strcmp(key, "type") == 0) {
            type = text;
        } else if (hutch__text_matches(key, "source|src")) {
            problem = *out->source.text ? "give one source" : NULL;
            out->source = hutch__path("%s", text);
        } else if (hutch__text_matches(key, "target|destination|dst")) {
            if (!hutch__is_tmpfs_path(text))
                return "the target must be an absolute path with no ':' or '..'";
            problem = *out->target.text ? "give one target" : NULL;
            out->target = hutch__path_tidy(text, strlen(text));
        } else if (hutch__text_matches(key, "readonly|ro")) {
            out->read_only = !value || hutch__text_matches(text, "true|1");
            problem = out->read_only || hutch__text_matches(text, "false|0")
                          ? NULL
                          : "readonly is true or false";
        } else if (hutch__text_matches(key, "(tmpfs-)?(size|mode)")) {
            for_tmpfs = true;
            problem = read_tmpfs_field(key, text, out);
        } else {
            problem = "its keys are type, source, target, readonly, and for a tmpfs size and mode";
        }
        if (problem)
            return problem;
    }
    if (!*out->target.text)
        return "give a target";
    if (strcmp(type, "tmpfs") == 0)
        return *out->source.text ? "a tmpfs has no source" : NULL;
    if (!hutch__text_matches(type, "bind|virtiofs"))
        return "the type is bind or tmpfs; in the place of a named volume, bind a directory";
    if (for_tmpfs)
        return "only a tmpfs has a size or a mode";
    return *out->source.text == '/' ? NULL : "give an absolute source, or use `volumes`";
}

int hutch__mount_parse(const char *spec, struct hutch__old_mount *out, hutch_error **err)
{
    HUTCH_AUTO_FREE char *fields = strdup(spec ? spec : "");
    if (!fields)
        return hutch__fail_memory(err);
    *out = (struct hutch__old_mount){ .mode = 01777 };
    const char *problem = read_fields(fields, out);
    return problem ? hutch__fail(err, HUTCH_EINVALID,
                                 "option 'mounts': '%.300s' cannot be used; %s", spec, problem)
                   : 0;
}

static const json_t *hutch__egress_rules(const json_t *options)
{
    const json_t *rules = json_object_get(options, "allowHosts");
    return json_array_size(rules) ? rules : NULL;
}

/* The sandbox's own loopback, less the names by which the list means the host's. */
static struct hutch__path unproxied(const json_t *rules)
{
    static const char *const names[][2] = { { "localhost", "localhost(:.*)?" },
                                            { "127.0.0.1", "127[.]0[.]0[.]1(:.*)?" },
                                            { "::1", "[[]::1](:.*)?" } };
    struct hutch__path list = { "" };
    for (size_t i = 0; i < HUTCH_COUNT(names); i++) {
        bool is_listed = false;
        for (size_t k = 0; k < json_array_size(rules); k++)
            is_listed |=
                hutch__text_matches(json_string_value(json_array_get(rules, k)), names[i][1]);
        if (!is_listed)
            list = hutch__path("%s%s%s", list.text, *list.text ? "," : "", names[i][0]);
    }
    return list;
}

json_t *hutch__egress_options(const json_t *options)
{
    json_auto_t *given = hutch__json_copy(options);
    if (!hutch__egress_rules(options))
        return HUTCH_TAKE(given);
    struct hutch__path url = hutch__path("http://127.0.0.1:%d", HUTCH_PROXY_PORT);
    struct hutch__path direct = unproxied(hutch__egress_rules(options));
    json_auto_t *env =
        json_pack("{ss ss ss ss ss ss ss}", "http_proxy", url.text, "https_proxy", url.text,
                  "HTTP_PROXY", url.text, "HTTPS_PROXY", url.text, "no_proxy", direct.text,
                  "NO_PROXY", direct.text, "NODE_USE_ENV_PROXY", "1");
    json_t *users = json_object_get(options, "env");
    if ((users && json_object_update(env, users) < 0) ||
        json_object_update_new(given, json_pack("{sOss}", "env", env, "network", "none")) < 0)
        return NULL;
    return HUTCH_TAKE(given);
}
