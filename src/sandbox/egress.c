#include "sandbox/egress.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/words.h"
#include "state/programs.h"

enum { PROXY_EXIT_MS = 2000 };

const json_t *hutch__egress_rules(const json_t *options)
{
    const json_t *rules = json_object_get(options, "allowHosts");
    return json_array_size(rules) ? rules : NULL;
}

int hutch__egress_check(const json_t *options, hutch_error **err)
{
    if (json_object_get(options, "allowHosts") && !hutch__egress_rules(options))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'allowHosts' is an empty list; to allow no host, set `network` "
                           "to none instead");
    static const char *const other_ways[] = { "network", "publishedPorts", "ssh", "dns",
                                              "dnsSearch" };
    for (size_t i = 0; hutch__egress_rules(options) && i < HUTCH_COUNT(other_ways); i++) {
        const json_t *value = json_object_get(options, other_ways[i]);
        if (json_is_string(value) || json_is_true(value) || json_array_size(value))
            return hutch__fail(
                err, HUTCH_EINVALID,
                "option 'allowHosts' gives the sandbox a proxy and no network, so it "
                "cannot go with '%s'; remove one of them",
                other_ways[i]);
    }
    return 0;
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

static struct hutch__path egress_file(const struct hutch__call *call, const char *name,
                                      const char *ending)
{
    return hutch__path("%s/egress/%s/%s%s", call->home.text, call->engine->name, name, ending);
}

struct hutch__path hutch__egress_log(const struct hutch__call *call, const char *container_name)
{
    return egress_file(call, container_name, ".log");
}

void hutch__egress_forget(const struct hutch__call *call, const char *container_name)
{
    static const char *const endings[] = { ".log", ".log.old", ".lock" };
    for (size_t i = 0; i < HUTCH_COUNT(endings); i++)
        unlink(egress_file(call, container_name, endings[i]).text);
}

static int launch_proxy(const struct hutch__call *call, const struct hutch__container *container,
                        int lock, hutch_error **err)
{
    struct hutch__path directory;
    HUTCH_TRY(hutch__program_write_out(&hutch__program_proxy, call->home.text, &directory, err));
    struct hutch__path program = hutch__path("%s/%s", directory.text, hutch__program_proxy.name);
    struct hutch__call detached = *call;
    detached.detacher = program.text;
    struct hutch__transport transport = { HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->connect(&detached, container, 0, &transport, err));
    HUTCH_AUTO_CHILD(relay);
    relay = transport.relay;
    /* It keeps the relay's stderr open, and the lock. */
    const int fds[] = { relay.out, relay.in >= 0 ? relay.in : relay.out, lock, relay.errors };
    size_t fd_count = HUTCH_COUNT(fds) - (relay.errors < 0);

    HUTCH_AUTO_WORDS(words);
    hutch__words_add(&words, "%s", program.text);
    hutch__words_add(&words, "detach");
    hutch__words_add(&words, "%zu", fd_count);
    hutch__words_add(&words, "%s", program.text);
    hutch__words_add(&words, "serve");
    hutch__words_add(&words, "%u", transport.window);
    hutch__words_add(&words, "%s", hutch__egress_log(call, container->name).text);
    const json_t *rules = hutch__egress_rules(call->options);
    for (size_t i = 0; i < json_array_size(rules); i++)
        hutch__words_add(&words, "%s", json_string_value(json_array_get(rules, i)));
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    if (!argv)
        return hutch__fail_memory(err);
    return hutch__subprocess_run(
        &(struct hutch__subprocess){ "hutch-proxy", argv, NULL, fds, fd_count, call->timeout_ms },
        err);
}

int hutch__egress_ensure_proxy(const struct hutch__call *call,
                               const struct hutch__container *container, bool booted,
                               hutch_error **err)
{
    struct hutch__path path = egress_file(call, container->name, ".lock");
    HUTCH_TRY(hutch__directory_make_all(egress_file(call, "", "").text, err));
    HUTCH_AUTO_CLOSE int lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return hutch__fail_errno(err, "cannot open '%s'", path.text);
    /* After a boot, the holder is the last one's proxy on its way out, or a quicker client's. */
    for (int ms = 0; flock(lock, LOCK_EX | LOCK_NB) < 0; ms++) {
        if (!booted || ms == PROXY_EXIT_MS)
            return 0;
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, 1, err));
    }
    return launch_proxy(call, container, lock, err);
}
