#include "engine/embedded/run/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/file.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/ports.h"
#include "engine/embedded/net/resolver.h"
#include "engine/embedded/net/sockets.h"
#include "engine/embedded/net/unix_socket.h"
#include "engine/embedded/run/mounts.h"
#include "engine/embedded/run/oci_spec.h"
#include "engine/embedded/run/runtime.h"
#include "engine/embedded/run/setup.h"
#include "engine/embedded/store/fork_layer.h"
#include "engine/embedded/store/layout.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/reviews.h"
#include "engine/embedded/store/scratch.h"
#include "wire/setup.h"

struct start {
    const struct hutch__call *call;
    const struct hutch__container *container;
    const json_t *config;
    struct hutch__path directory;
    uint32_t flags;
    bool has_network;
};

/* The guest's in the order of wire/setup.h, and then the network's two. */
struct descriptors {
    int fds[HUTCH_CHILD_FDS_MAX];
    size_t count;
    size_t guest_count;
    int link;
    int network; /* a copy of the guest's end */
};

static void close_inherited(struct descriptors *descriptors)
{
    while (descriptors->count)
        hutch__close(&descriptors->fds[--descriptors->count]);
}

static void descriptors_clear(struct descriptors *descriptors)
{
    close_inherited(descriptors);
    hutch__close(&descriptors->link);
    hutch__close(&descriptors->network);
}

static int *next_slot(struct descriptors *descriptors)
{
    descriptors->fds[descriptors->count] = -1;
    return &descriptors->fds[descriptors->count++];
}

int hutch__launch_check(const struct hutch__call *call, const json_t *config, hutch_error **err)
{
    struct hutch__cgroup cgroup = hutch__cgroup_place("");
    HUTCH_TRY(hutch__cgroup_check(call, &cgroup, config, err));
    HUTCH_TRY(hutch__network_check(call, config, err));
    HUTCH_TRY(hutch__ports_check(call, config, err));
    return hutch__sockets_check(call, config, err);
}

/* Relative paths keep HUTCH_HOME, with any commas and colons in it, out of the options. */
static int add_root_overlay(const struct hutch__call *call,
                            const struct hutch__container *container, bool is_volatile,
                            struct hutch__words *steps, hutch_error **err)
{
    const char *image = hutch__json_string(container->document, "image");
    const char *layer = hutch__json_string(container->document, "layer");
    struct hutch__path work = hutch__container_path(call, container->name, "work");
    if (image && access(hutch__image_path(call, image, "rootfs").text, F_OK) < 0)
        return hutch__fail(err, HUTCH_EIMAGE,
                           "its image %s is gone; pull that image again, or destroy the sandbox",
                           image);
    /* Unmounting an ordinary overlay syncs the whole file system below it. A volatile one does
     * not, and leaves a mark in its work directory that bars the next mount. Any container that was
     * created as ephemeral may have that mark. */
    if (json_object_get(container->labels, HUTCH_EPHEMERAL_LABEL))
        HUTCH_TRY(hutch__scratch_discard(call, work.text, err));
    hutch__words_add(steps, "overlay");
    hutch__words_add(
        steps, "upperdir=upper,workdir=work,lowerdir=%s%sbase%s,%s%s",
        hutch__fork_layer_exists(call, container->name) ? HUTCH_FORK_LAYER ":" : "",
        layer ? hutch__path("../../layers/%s:", layer).text : "",
        image ? hutch__path(":../../images/%s/rootfs", hutch__image_directory_name(image)).text
              : "",
        hutch__overlay_features(), is_volatile ? ",volatile" : "");
    hutch__words_add(steps, "rootfs");
    return hutch__directory_make(work.text, 0700, err);
}

/* A new file, since a process that is still dying may hold the old one's lock. */
static int new_log(const struct start *start, const char *name, int *out, hutch_error **err)
{
    struct hutch__path path = hutch__path("%s/%s", start->directory.text, name);
    unlink(path.text);
    *out = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (*out < 0 || fcntl(*out, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return hutch__fail_errno(err, "cannot make '%s'", path.text);
    return 0;
}

static int open_descriptors(const struct start *start, struct descriptors *out, hutch_error **err)
{
    const char *directory = start->directory.text;
    int *listener = next_slot(out);
    HUTCH_TRY(hutch__setup_write(start->container, start->flags, next_slot(out), err));
    HUTCH_TRY(new_log(start, HUTCH_LOG_FILE, next_slot(out), err));
    /* Connected before the guest exists: ours is its first link, and our death is seen at once. */
    *listener = hutch__socket_listen(directory, HUTCH_DRAFT_SOCKET);
    out->link = *listener < 0 ? -1 : hutch__socket_connect(directory, HUTCH_DRAFT_SOCKET);
    int pair[2] = { -1, -1 };
    if (out->link < 0 ||
        (start->has_network && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0))
        return hutch__fail_errno(err, "cannot make a socket in '%s'", directory);
    HUTCH_AUTO_CLOSE int far_end = pair[1];
    out->network = pair[0];
    if (start->has_network && (*next_slot(out) = fcntl(pair[0], F_DUPFD_CLOEXEC, 0)) < 0)
        return hutch__fail_errno(err, "cannot make a socket in '%s'", directory);
    const json_t *sockets = json_object_get(start->config, "publishedSockets");
    for (size_t i = 0; i < json_array_size(sockets); i++)
        HUTCH_TRY(hutch__sockets_listen(json_array_get(sockets, i), next_slot(out), err));
    out->guest_count = out->count;
    if (!start->has_network)
        return 0;
    *next_slot(out) = hutch__take_fd(&far_end);
    return new_log(start, HUTCH_NETWORK_LOG, next_slot(out), err);
}

static int run_guest(const struct start *start, const json_t *launch,
                     struct descriptors *descriptors, hutch_error **err)
{
    const struct hutch__call *call = start->call;
    HUTCH_AUTO_WORDS(overlays);
    /* Only a boot that ends with its owner may skip syncs. */
    bool is_volatile = start->flags & HUTCH_SETUP_OWNED;
    HUTCH_TRY(add_root_overlay(call, start->container, is_volatile, &overlays, err));
    HUTCH_TRY(hutch__reviews_prepare(call, start->container, err));
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_TRY(hutch__container_spec(start->container, &spec, err));
    struct hutch__identity identity = hutch__identity_current();
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const char *target = spec->mounts.items[i].target;
        if (spec->mounts.items[i].kind != HUTCH_MOUNT_REVIEW)
            continue;
        HUTCH_AUTO_FREE char *options = hutch__reviews_overlay_options(&identity, target);
        if (!options)
            return hutch__fail_memory(err);
        hutch__words_add(&overlays, "review");
        hutch__words_add(&overlays, "%s", options);
        hutch__words_add(&overlays, "%s/merged", hutch__reviews_directory(target).text);
    }
    HUTCH_TRY(hutch__mounts_add_steps(start->container, &overlays, err));
    json_auto_t *network = start->has_network ? hutch__network_command(start->config) : NULL;
    if (start->has_network && !network)
        return hutch__fail_memory(err);
    struct hutch__path preserved = hutch__path("--preserve-fds=%zu", descriptors->guest_count);
    const char *const words[] = { "run",        "--detach",     preserved.text,
                                  "--pid-file", HUTCH_PID_FILE, NULL };
    struct hutch__shim_job job = {
        .process = { .fds = descriptors->fds,
                     .fd_count = descriptors->count,
                     .cancel = call->cancel },
        .as_root = true,
        .network = network,
        .steps = &overlays,
    };
    return hutch__runtime_run(call, start->container->name, launch, words, job, err);
}

static int launch_with(const struct start *start, const char *runtime,
                       const struct hutch__cgroup *cgroup, struct hutch__transport *out,
                       hutch_error **err)
{
    const struct hutch__call *call = start->call;
    const struct hutch__container *container = start->container;
    const char *directory = start->directory.text;
    HUTCH_TRY(hutch__runtime_stop(call, container, 0, err));
    HUTCH_TRY(hutch__launch_check(call, start->config, err));
    const char *top = hutch__fork_layer_exists(call, container->name) ? HUTCH_FORK_LAYER : "base";
    HUTCH_TRY(hutch__resolver_write(hutch__path("%s/%s/etc/resolv.conf", directory, top).text,
                                    start->config, err));
    HUTCH_TRY(hutch__oci_spec_write(call, container, cgroup, err));
    json_auto_t *launch =
        json_pack("{sssssbso}", "runtime", runtime, "id", container->id, "systemd",
                  cgroup->by_systemd, "cgroups", hutch__cgroup_directories(container->id));
    HUTCH_TRY(hutch__json_save(hutch__path("%s/" HUTCH_LAUNCH_FILE, directory).text, launch, err));

    HUTCH_CLEANUP(descriptors_clear) struct descriptors descriptors = { .link = -1, .network = -1 };
    HUTCH_TRY(open_descriptors(start, &descriptors, err));
    HUTCH_TRY(run_guest(start, launch, &descriptors, err));
    close_inherited(&descriptors);
    if (start->has_network) {
        HUTCH_TRY(hutch__network_await(call, directory, descriptors.network, err));
        HUTCH_TRY(hutch__ports_publish(call, directory, start->config, err));
    }
    if (rename(hutch__path("%s/" HUTCH_DRAFT_SOCKET, directory).text,
               hutch__path("%s/" HUTCH_SOCKET, directory).text) < 0)
        return hutch__fail_errno(err, "cannot rename the socket in '%s'", directory);
    out->relay.out = hutch__take_fd(&descriptors.link);
    return 0;
}

int hutch__launch_container(const struct hutch__call *call,
                            const struct hutch__container *container, bool owned,
                            struct hutch__transport *out, hutch_error **err)
{
    struct hutch__runtimes runtimes;
    HUTCH_TRY(hutch__runtimes_find(call, &runtimes, err));
    bool has_run =
        access(hutch__container_path(call, container->name, HUTCH_LOG_FILE).text, F_OK) == 0;
    if (has_run)
        hutch__reserve_release_if_full(call);
    hutch__reserve_keep(call);
    const json_t *config = json_object_get(container->manifest, "config");
    struct start start = { call,
                           container,
                           config,
                           hutch__container_path(call, container->name, ""),
                           (owned ? HUTCH_SETUP_OWNED : 0U) | (has_run ? HUTCH_SETUP_RESTART : 0U),
                           hutch__network_mode(config) == HUTCH_NETWORK_OUTBOUND };
    const struct hutch__cgroup cgroups[] = { hutch__cgroup_place(container->id),
                                             { .by_systemd = false } };
    /* Being installed does not mean that a runtime can start a container, nor that a user's systemd
     * takes it. Only the default limit is lost without that. */
    bool may_do_without =
        geteuid() != 0 && cgroups[0].by_systemd && !hutch__cgroup_is_needed(config);
    int r = HUTCH_EENGINE_FAILED;
    for (size_t i = 0; i < runtimes.count * (may_do_without ? 2 : 1) && r == HUTCH_EENGINE_FAILED;
         i++) {
        hutch__error_clear(err);
        r = launch_with(&start, runtimes.paths[i % runtimes.count].text,
                        &cgroups[i / runtimes.count], out, err);
    }
    return hutch__error_add_remedy(
        err, r, "`hutch doctor` checks the runtime, and --runtime picks another");
}
