#include "egress/gateway.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/net/unix_socket.h"
#include "base/process/subprocess.h"
#include "base/process/words.h"
#include "base/text.h"
#include "config/secrets.h"
#include "egress/files.h"
#include "state/programs.h"
#include "wire/gateway.h"

enum { ANSWER_MAX_BYTES = 512 };

/* The gateway outlives its caller and parses what strangers send, so it gets none of the caller's
 * variables, which may hold other credentials. */
static const char *const no_variables[] = { NULL };

static int find_program(const struct hutch__call *call, char **out, hutch_error **err)
{
    struct hutch__path directory;
    HUTCH_TRY(hutch__program_write_out(&hutch__program_gateway, call->home.text, &directory, err));
    *out = hutch__text_format("%s/%s", directory.text, hutch__program_gateway.name);
    return *out ? 0 : hutch__fail_memory(err);
}

static int run_program(const struct hutch__call *call, struct hutch__words *words, const int *fds,
                       size_t fd_count, hutch_error **err)
{
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(words);
    if (!argv)
        return hutch__fail_memory(err);
    struct hutch__subprocess process = { .name = hutch__program_gateway.name,
                                         .argv = argv,
                                         .env = no_variables,
                                         .fds = fds,
                                         .fd_count = fd_count,
                                         .timeout_ms = call->timeout_ms };
    return hutch__subprocess_run(&process, err);
}

int hutch__gateway_write_trust(const struct hutch__call *call, const char *container_name,
                               hutch_error **err)
{
    HUTCH_AUTO_FREE char *program = NULL;
    HUTCH_TRY(find_program(call, &program, err));
    HUTCH_TRY(hutch__egress_make_directory(call, err));
    HUTCH_AUTO_WORDS(words);
    hutch__words_add(&words, "%s", program);
    hutch__words_add(&words, "trust");
    hutch__words_add(&words, "%s", hutch__egress_path(call, container_name, HUTCH_EGRESS_KEY).text);
    hutch__words_add(&words, "%s",
                     hutch__egress_path(call, container_name, HUTCH_EGRESS_TRUST).text);
    const char *own_roots = getenv("SSL_CERT_FILE");
    if (own_roots && *own_roots)
        hutch__words_add(&words, "%s", own_roots);
    return run_program(call, &words, NULL, 0, err);
}

/* ---- The policy ---- */

static json_t *describe_secrets(const struct hutch__spec *spec, const char *salt)
{
    json_t *secrets = json_array();
    for (size_t i = 0; i < spec->secrets.host_count; i++) {
        const struct hutch__secret_host *entry = &spec->secrets.hosts[i];
        struct hutch__range_text stand_in;
        bool has_stand_in = hutch__secret_stand_in_address(spec, i, &stand_in);
        /* clang-format off */
        hutch__json_append(&secrets, json_pack("{ss ss so sb ss*}",
            "name", entry->secret_name,
            "placeholder", hutch__secret_placeholder(salt, entry->secret_name).text,
            "host", json_sprintf("%s:%u", entry->host.name, entry->host.port),
            "plainHttp", entry->allows_plain_http,
            "standIn", has_stand_in ? stand_in.text : NULL));
        /* clang-format on */
    }
    return secrets;
}

static json_t *describe_environment(void)
{
    static const char *const names[] = { "https_proxy", "HTTPS_PROXY", "http_proxy",  "HTTP_PROXY",
                                         "no_proxy",    "NO_PROXY",    "SSL_CERT_DIR" };
    json_t *environment = json_object();
    for (size_t i = 0; i < HUTCH_COUNT(names); i++)
        hutch__json_set_text(&environment, names[i], getenv(names[i]));
    /* The gateway runs in another directory. */
    const char *roots = getenv("SSL_CERT_FILE");
    HUTCH_AUTO_FREE char *real_path = roots ? realpath(roots, NULL) : NULL;
    if (roots && *roots)
        hutch__json_set_text(&environment, "SSL_CERT_FILE", real_path ? real_path : roots);
    return environment;
}

static json_t *describe_policy(const struct hutch__call *call,
                               const struct hutch__container *container)
{
    const json_t *options = call->spec->options;
    const char *salt = hutch__json_string_or(container->manifest, "secretSalt", "");
    /* clang-format off */
    json_t *policy = json_pack("{sO* sO* sO* so so}",
        "allowHosts", json_object_get(options, "allowHosts"),
        "allowPrivate", json_object_get(options, "allowPrivate"),
        "secretHeaders", json_object_get(options, "secretHeaders"),
        "secrets", describe_secrets(call->spec, salt),
        "environment", describe_environment());
    /* clang-format on */
    static const struct hutch__pair files[] = { { "log", HUTCH_EGRESS_LOG },
                                                { "keyFile", HUTCH_EGRESS_KEY } };
    for (size_t i = 0; i < HUTCH_COUNT(files); i++)
        hutch__json_set_text(&policy, files[i].name,
                             hutch__egress_path(call, container->name, files[i].value).text);
    return policy;
}

/* ---- The control socket ---- */

static int await_socket(const struct hutch__call *call, int control, short events,
                        uint64_t deadline_ms, hutch_error **err)
{
    uint64_t now = hutch__now_ms();
    if (now >= deadline_ms)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "its gateway does not answer; stop the sandbox, and start it again");
    struct pollfd fds[] = { { .fd = control, .events = events },
                            { .fd = hutch__cancel_fd(call->cancel), .events = POLLIN } };
    poll(fds, HUTCH_COUNT(fds), (int)HUTCH_MIN(deadline_ms - now, 1000));
    return hutch__cancel_check(call->cancel, err);
}

/* Fails with HUTCH_ECLOSED if the gateway has ended. */
static int send_line(const struct hutch__call *call, int control, const char *line,
                     hutch_error **err)
{
    uint64_t deadline_ms = hutch__now_ms() + call->timeout_ms;
    char answer[ANSWER_MAX_BYTES];
    for (size_t left = strlen(line);;) {
        HUTCH_TRY(await_socket(call, control, left ? POLLOUT : POLLIN, deadline_ms, err));
        ssize_t moved = left ? send(control, line, left, MSG_NOSIGNAL)
                             : recv(control, answer, sizeof(answer), 0);
        if (moved < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (moved <= 0)
            return hutch__fail(err, HUTCH_ECLOSED, "its gateway has ended");
        if (!left && answer[0] == '\n')
            return 0;
        if (!left)
            return hutch__fail(err, HUTCH_EENGINE_FAILED, "%.*s", (int)moved - 1, answer);
        line += moved;
        left -= (size_t)moved;
    }
}

/* Fails with HUTCH_ECLOSED if there is no gateway. */
static int tell_gateway(const struct hutch__call *call, const char *container_name,
                        const char *line, int *out, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int control = hutch__socket_connect(
        hutch__egress_directory(call).text, hutch__egress_socket_name(container_name).text);
    if (control < 0 && (errno == ENOENT || errno == ECONNREFUSED))
        return hutch__fail(err, HUTCH_ECLOSED, "its gateway has ended");
    if (control < 0)
        return hutch__fail_errno(err, "cannot connect to its gateway");
    HUTCH_TRY(send_line(call, control, line, err));
    *out = hutch__take_fd(&control);
    return 0;
}

/* ---- Launching ---- */

static int listen_for_control(const struct hutch__call *call, const char *container_name, int *out,
                              hutch_error **err)
{
    struct hutch__egress_socket_name name = hutch__egress_socket_name(container_name);
    HUTCH_TRY(hutch__egress_make_directory(call, err));
    hutch__egress_remove_socket(call, container_name);
    struct hutch__path directory = hutch__egress_directory(call);
    *out = hutch__socket_listen(directory.text, name.text);
    return *out < 0 ? hutch__fail_errno(err, "cannot make a socket in '%s'", directory.text) : 0;
}

static int launch(const struct hutch__call *call, const struct hutch__container *container,
                  const char *program, int listener, hutch_error **err)
{
    /* The gateway gets a link of its own, whose relay has to outlive this process. */
    struct hutch__call detached = *call;
    detached.detach_program = program;
    struct hutch__transport transport = { .relay = HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->connect(&detached, container, 0, &transport, err));
    HUTCH_AUTO_CHILD(relay);
    relay = transport.relay;
    const int fds[] = { relay.out, relay.in >= 0 ? relay.in : relay.out, listener, relay.errors };
    size_t fd_count = relay.errors < 0 ? HUTCH_COUNT(fds) - 1 : HUTCH_COUNT(fds);
    HUTCH_AUTO_WORDS(words);
    hutch__words_add(&words, "%s", program);
    hutch__words_add(&words, "detach");
    hutch__words_add(&words, "%zu", fd_count);
    hutch__words_add(&words, "%s", program);
    hutch__words_add(&words, "serve");
    hutch__words_add(&words, "%u", transport.window);
    return run_program(call, &words, fds, fd_count, err);
}

static int launch_and_tell(const struct hutch__call *call, const struct hutch__container *container,
                           const char *line, int *control, hutch_error **err)
{
    HUTCH_AUTO_FREE char *program = NULL;
    HUTCH_TRY(find_program(call, &program, err));
    HUTCH_AUTO_CLOSE int listener = -1;
    HUTCH_TRY(listen_for_control(call, container->name, &listener, err));
    HUTCH_TRY(launch(call, container, program, listener, err));
    /* While this copy is open, a gateway that dies would leave its clients waiting. */
    hutch__close(&listener);
    int r = tell_gateway(call, container->name, line, control, err);
    if (r != HUTCH_ECLOSED)
        return r;
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "its gateway ended as it began; check that '%s' runs on this machine",
                       program);
}

int hutch__gateway_ensure(const struct hutch__call *call, const struct hutch__container *container,
                          const struct hutch__secret_values *values, int *control,
                          bool *was_launched, hutch_error **err)
{
    json_auto_t *message = json_pack("{so sO* sO*}", "policy", describe_policy(call, container),
                                     "values", values->replacements, "defaults", values->defaults);
    HUTCH_AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    HUTCH_AUTO_FREE char *line = text ? hutch__text_format("%s\n", text) : NULL;
    if (!line)
        return hutch__fail_memory(err);
    int r = tell_gateway(call, container->name, line, control, err);
    if (r != HUTCH_ECLOSED)
        return r;
    hutch__error_clear(err);

    char lock_name[sizeof("_gateway-") + sizeof(struct hutch__egress_socket_name)];
    snprintf(lock_name, sizeof(lock_name), "_gateway-%s",
             hutch__egress_socket_name(container->name).text);
    HUTCH_AUTO_LOCK(lock);
    HUTCH_TRY(hutch__call_lock(call, &lock, lock_name, err));
    /* Whoever held the lock may have launched one. */
    r = tell_gateway(call, container->name, line, control, err);
    if (r != HUTCH_ECLOSED)
        return r;
    hutch__error_clear(err);
    if (was_launched)
        *was_launched = true;
    return launch_and_tell(call, container, line, control, err);
}
