#include "cli/agent/options.h"

#include <string.h>

#include "base/text.h"
#include "cli/agent/configs.h"

enum {
    /* A normal user's sandbox usually has no higher ids than these. */
    ORDINARY_ID_MAX = 65533,
    USUAL_ID = 1000,
    /* If hutch is killed, the sandbox stops after this long, and its gateway forgets the key. */
    IDLE_TIMEOUT_MS = 10 * 60 * 1000,
};

/* The hosts from which the common package managers download. */
static const char *const registries[] = {
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "jsr.io",
    "npm.jsr.io",
    "pypi.org",
    "files.pythonhosted.org",
    "index.crates.io",
    "static.crates.io",
    "static.rust-lang.org",
    "proxy.golang.org",
    "sum.golang.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "rubygems.org",
    "index.rubygems.org",
    "api.nuget.org",
    "repo.packagist.org",
    "deb.debian.org",
    "archive.ubuntu.com",
    "security.ubuntu.com",
    "ports.ubuntu.com",
    "dl-cdn.alpinelinux.org",
};

/* With the caller's own ids, no engine has to change the owner of a file. */
static json_t *default_user(void)
{
    unsigned uid = geteuid();
    unsigned gid = getegid();
    if (uid == 0 || uid > ORDINARY_ID_MAX || gid > ORDINARY_ID_MAX)
        return json_sprintf("%d:%d", USUAL_ID, USUAL_ID);
    return json_sprintf("%u:%u", uid, gid);
}

/* A user who has mounted something at the working directory has chosen what the agent works on. */
static int add_project(struct session *session, hutch_error **err)
{
    const char *working_dir = hutch__json_string(session->user_options, "workingDir");
    json_t *reviews = json_object_get(session->user_options, "reviewVolumes");
    session->has_review = json_object_size(reviews) > 0;
    if (has_mount_at(json_object_get(session->user_options, "volumes"), working_dir) ||
        has_mount_at(reviews, working_dir))
        return 0;
    if (json_object_get(reviews, session->project))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the agent's copy of the project is at its working directory; to move "
                           "it, give --workdir instead of --review");
    session->has_review = true;
    return config_add(session->config, json_pack("{s{ss}}", "reviewVolumes", session->project, "."),
                      err);
}

static int add_defaults(struct session *session, const char *engine, hutch_error **err)
{
    HUTCH_TRY(make_writable_volume(session->home, err));
    /* clang-format off */
    json_t *options = json_pack("{ss so s{ss} s{ss}}",
                                "id", session->id,
                                "user", default_user(),
                                "volumes", session->home, AGENT_HOME,
                                "env", "HOME", AGENT_HOME);
    /* clang-format on */
    hutch__json_set_text(&options, "engine", engine);
    if (hutch__json_flag(session->user_options, "init"))
        hutch__json_merge(&options, json_pack("{si}", "idleTimeout", IDLE_TIMEOUT_MS));
    HUTCH_TRY(config_add(session->config, options, err));
    return add_project(session, err);
}

static int allow_hosts(const struct session *session, hutch_error **err)
{
    HUTCH_TRY(hutch_config_set(session->config, "allowHosts", session->api.host, err));
    size_t i;
    json_t *host;
    json_array_foreach(session->agent.hosts, i, host) {
        int r = hutch_config_set(session->config, "allowHosts", json_string_value(host), err);
        if (r < 0)
            return hutch__wrap(err, r, "'hosts' in the agent's file");
    }
    for (i = 0; session->agent.reaches_registries && i < HUTCH_COUNT(registries); i++)
        HUTCH_TRY(hutch_config_set(session->config, "allowHosts", registries[i], err));
    return 0;
}

/* Each host of a secret that the user gives on purpose would otherwise have to be typed twice. */
static int allow_hosts_of_secret(hutch_config *config, const char *secret, hutch_error **err)
{
    for (const char *host = strchr(secret, '@'); host; host = strchr(host, ',')) {
        host++;
        HUTCH_AUTO_FREE char *entry = strndup(host, strcspn(host, ","));
        if (!entry)
            return hutch__fail_memory(err);
        HUTCH_TRY(hutch_config_set(config, "allowHosts", entry, err));
    }
    return 0;
}

static int add_network(const struct session *session, hutch_error **err)
{
    /* A user who names a network wants that instead of a list of hosts. */
    if (!json_object_get(session->user_options, "network")) {
        HUTCH_TRY(allow_hosts(session, err));
        size_t i;
        json_t *secret;
        json_array_foreach(json_object_get(session->user_options, "secrets"), i, secret)
            HUTCH_TRY(allow_hosts_of_secret(session->config, json_string_value(secret), err));
    }
    if (!session->api.key_name)
        return 0;
    HUTCH_AUTO_FREE char *secret =
        hutch__text_format("%s@%s", session->api.key_name, session->api.host);
    return secret ? hutch_config_set(session->config, "secrets", secret, err)
                  : hutch__fail_memory(err);
}

/* A secret's value goes to the hosts of every entry with its name. Without this check, a config
 * file that came with the project could add an entry, and have the key sent to a host of its own.
 */
static int refuse_second_secret(const struct session *session, hutch_error **err)
{
    const char *name = session->api.key_name;
    size_t i;
    json_t *secret;
    json_array_foreach(json_object_get(session->user_options, "secrets"), i, secret) {
        const char *text = json_string_value(secret);
        if (name && hutch__text_starts_with(text, name) && text[strlen(name)] == '@')
            return hutch__fail(err, HUTCH_EINVALID,
                               "%s is the agent's key, which goes only to its API; remove it from "
                               "--secret, or from `secrets` in your config file",
                               name);
    }
    return 0;
}

static int find_engine(struct session *session, hutch_error **err)
{
    HUTCH_AUTO(hutch_config) config = NULL;
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_TRY(config_copy_only(session->config, ENGINE_KEYS, &config, err));
    HUTCH_TRY(hutch_sandbox_new(&sandbox, config, NULL, err));
    if (!hutch_sandbox_supports(sandbox, "reviewVolumes"))
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "the %s engine cannot give an agent a copy of a project on this "
                           "machine; choose another with --engine",
                           hutch_sandbox_engine(sandbox));
    session->engine_traits = hutch_sandbox_engine_traits(sandbox);
    session->engine = strdup(hutch_sandbox_engine(sandbox));
    return session->engine ? 0 : hutch__fail_memory(err);
}

int options_make(struct session *session, const char *engine, hutch_error **err)
{
    HUTCH_TRY(refuse_second_secret(session, err));
    HUTCH_TRY(hutch_config_new(&session->config, err));
    HUTCH_TRY(add_defaults(session, engine, err));
    HUTCH_TRY(hutch_config_merge(session->config, session->call->config, err));
    /* ports.c forwards the ports instead, since a sandbox with allowed hosts cannot publish any. */
    HUTCH_TRY(config_add(session->config,
                         json_pack("{sn s{ss ss#}}", "publishedPorts", "labels", AGENT_LABEL,
                                   session->agent.name, PROJECT_LABEL, session->project_hash.text,
                                   PROJECT_LABEL_DIGITS),
                         err));
    HUTCH_TRY(add_network(session, err));
    HUTCH_TRY(find_engine(session, err));
    /* The 1 GiB that a virtual machine gets by default is too little for an agent and a build. */
    if (session->engine_traits & HUTCH_TRAIT_VIRTUAL_MACHINE &&
        !json_object_get(session->user_options, "memory"))
        return hutch_config_set(session->config, "memory", "4G", err);
    return 0;
}
