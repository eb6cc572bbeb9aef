#include "egress/proxy_control.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/cancel.h"
#include "base/file.h"
#include "base/process/subprocess.h"
#include "base/process/words.h"
#include "base/text.h"
#include "state/programs.h"

enum { PROXY_EXIT_MS = 2000 };

static struct hutch__path egress_file(const struct hutch__call *call, const char *name,
                                      const char *ending)
{
    return hutch__path("%s/egress/%s/%s%s", call->home.text, call->engine->name, name, ending);
}

struct hutch__path hutch__egress_log(const struct hutch__call *call, const char *container_name)
{
    return egress_file(call, container_name, ".log");
}

void hutch__egress_remove_files(const struct hutch__call *call, const char *container_name)
{
    static const char *const endings[] = { ".log", ".log.old", ".lock" };
    for (size_t i = 0; i < HUTCH_COUNT(endings); i++)
        unlink(egress_file(call, container_name, endings[i]).text);
}

static int find_proxy_program(const struct hutch__call *call, char **out, hutch_error **err)
{
    struct hutch__path directory;
    HUTCH_TRY(hutch__program_write_out(&hutch__program_proxy, call->home.text, &directory, err));
    *out = hutch__text_format("%s/%s", directory.text, hutch__program_proxy.name);
    return *out ? 0 : hutch__fail_memory(err);
}

static int launch_proxy(const struct hutch__call *call, const struct hutch__container *container,
                        const char *program, int lock, hutch_error **err)
{
    /* The proxy gets a link of its own, whose relay has to outlive this process. */
    struct hutch__call detached = *call;
    detached.detach_program = program;
    struct hutch__transport transport = { .relay = HUTCH_NO_CHILD };
    HUTCH_TRY(call->engine->connect(&detached, container, 0, &transport, err));
    HUTCH_AUTO_CHILD(relay);
    relay = transport.relay;
    /* The proxy inherits the descriptors for reading and writing its link, and `lock`, which it
     * holds for as long as it runs. If a relay (the engine's `exec` process) carries the link, the
     * proxy also keeps that relay's stderr open. */
    const int fds[] = { relay.out, relay.in >= 0 ? relay.in : relay.out, lock, relay.errors };
    size_t fd_count = relay.errors < 0 ? HUTCH_COUNT(fds) - 1 : HUTCH_COUNT(fds);

    /* The first run of the program only starts the second one, detached, and exits. See
     * programs/proxy/main.c for both command lines. */
    HUTCH_AUTO_WORDS(words);
    hutch__words_add(&words, "%s", program);
    hutch__words_add(&words, "detach");
    hutch__words_add(&words, "%zu", fd_count);
    hutch__words_add(&words, "%s", program);
    hutch__words_add(&words, "serve");
    hutch__words_add(&words, "%u", transport.window);
    hutch__words_add(&words, "%s", hutch__egress_log(call, container->name).text);
    const struct hutch__text_list *rules = &call->spec->network.allowed_hosts;
    for (size_t i = 0; i < rules->count; i++)
        hutch__words_add(&words, "%s", rules->items[i]);
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    if (!argv)
        return hutch__fail_memory(err);
    struct hutch__subprocess proxy = { .name = "hutch-proxy",
                                       .argv = argv,
                                       .fds = fds,
                                       .fd_count = fd_count,
                                       .timeout_ms = call->timeout_ms };
    return hutch__subprocess_run(&proxy, err);
}

static int open_lock_file(const struct hutch__call *call, const char *container_name, int *out,
                          hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(egress_file(call, "", "").text, err));
    struct hutch__path path = egress_file(call, container_name, ".lock");
    *out = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return *out < 0 ? hutch__fail_errno(err, "cannot open '%s'", path.text) : 0;
}

int hutch__egress_ensure_proxy(const struct hutch__call *call,
                               const struct hutch__container *container, bool booted,
                               hutch_error **err)
{
    HUTCH_AUTO_CLOSE int lock = -1;
    HUTCH_TRY(open_lock_file(call, container->name, &lock, err));
    /* A running proxy holds the lock. Just after a boot, that may be the proxy of the previous
     * boot, which is about to exit, so it is worth waiting for. */
    for (int waited_ms = 0; flock(lock, LOCK_EX | LOCK_NB) < 0; waited_ms++) {
        if (!booted || waited_ms == PROXY_EXIT_MS)
            return 0;
        HUTCH_TRY(hutch__cancel_sleep(call->cancel, 1, err));
    }
    HUTCH_AUTO_FREE char *program = NULL;
    HUTCH_TRY(find_proxy_program(call, &program, err));
    return launch_proxy(call, container, program, lock, err);
}
