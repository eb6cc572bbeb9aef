#include "transport/guest_delivery.h"

#include <poll.h>
#include <string.h>

#include "base/cancel.h"
#include "base/digest.h"
#include "base/text.h"
#include "state/programs.h"
#include "wire/attach.h"

enum {
    /* With the charge per frame, this fits the buffers on our side of the relay. */
    RELAY_WINDOW = 128 << 10,
    LINE_MAX_BYTES = 1024,
    SLICE_MS = 200,
};

#define ROOT "0:0"

/* Takes the size and the name. Prints the CPU, then if it can the guest's path and its bytes as
 * stored. A directory must allow both writing and running. It always takes its input, or Podman
 * may lose its output. */
static const char installer[] =
    "uname -m\n"
    "for d in /tmp /var/tmp /run /dev \"$HOME\"; do\n"
    "  f=$d/$2\n"
    "  (set -C; echo exit >\"$f.$$\") 2>/dev/null || continue\n"
    "  if chmod 755 \"$f.$$\" && \"$f.$$\" 2>/dev/null; then\n"
    "    head -c \"$1\" >\"$f.$$\" && \"$f.$$\" check && mv -f \"$f.$$\" \"$f\" &&\n"
    "      echo \"$f\" && exec cat \"$f\"\n"
    "    rm -f \"$f.$$\"; exit 1\n"
    "  fi\n"
    "  rm -f \"$f.$$\"\n"
    "done\n"
    "head -c \"$1\" >/dev/null\n"
    "echo 'no directory can both store and run a program' >&2; exit 1\n";

int hutch__run_inside(const struct hutch__call *call, const struct hutch__container *container,
                      const char *user, struct hutch__subprocess process, hutch_error **err)
{
    HUTCH_AUTO_CHILD(child);
    struct hutch__call awaited = *call;
    awaited.detacher = NULL;
    HUTCH_TRY(call->engine->exec(&awaited, container, user, process.argv, &child, err));
    process.timeout_ms = call->timeout_ms;
    process.cancel = call->cancel;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    process.output = process.output ? process.output : &output;
    int r = hutch__subprocess_finish(&child, &process, err);
    /* Docker reports on stdout. */
    const char *text = hutch__buf_text(process.output);
    if (r == HUTCH_EENGINE_FAILED && hutch__text_starts_with(text, "OCI runtime"))
        return hutch__fail(err, r, "%s failed: %.*s", process.name, (int)strcspn(text, "\r\n"),
                           text);
    return r;
}

struct delivery {
    const struct hutch__call *call;
    const struct hutch__container *container;
    struct hutch__path cpu; /* as the container reports it */
    struct hutch__path path;
    const char *verb;
};

static int install(struct delivery *delivery, const struct hutch__program *guest, const char *user,
                   hutch_error **err)
{
    struct hutch__path size = hutch__path("%zu", guest->size);
    struct hutch__path name = hutch__path(".hutch-guest-%s", guest->hash);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__subprocess process = {
        .name = "streaming it in",
        .argv = (const char *[]){ "sh", "-c", installer, "sh", size.text, name.text, NULL },
        .input = (const char *)guest->bytes,
        .input_length = guest->size,
        .output = &output,
    };
    int r = hutch__run_inside(delivery->call, delivery->container, user, process, err);
    const char *cpu = hutch__buf_text(&output);
    size_t cpu_length = strcspn(cpu, "\n");
    delivery->cpu = hutch__path("%.*s", (int)HUTCH_MIN(cpu_length, 64), cpu);
    HUTCH_TRY(r);
    const char *path = cpu + cpu_length + (cpu[cpu_length] ? 1 : 0);
    size_t path_length = strcspn(path, "\n");
    size_t header = (size_t)(path - cpu) + path_length + 1;
    if (*path != '/' || output.length != header + guest->size ||
        !hutch__text_starts_with(hutch__sha256(cpu + header, guest->size).text, guest->hash))
        return hutch__fail(err, HUTCH_EENGINE_FAILED,
                           "the copy that was streamed in has the wrong hash");
    delivery->path = hutch__path("%.*s", (int)path_length, path);
    return 0;
}

/* The host's own CPU comes first: a kernel runs that guest even in an image that it emulates. */
static int stream_in(struct delivery *delivery, hutch_error **err)
{
    const struct hutch__program *guest = hutch__guests[0];
    int r = install(delivery, guest, NULL, err);
    if (r != HUTCH_EENGINE_FAILED || !hutch__text_matches(delivery->cpu.text, "[a-z0-9_]+"))
        return r;
    const struct hutch__program *fitting = hutch__guest_for(delivery->cpu.text);
    if (!fitting)
        return hutch__fail(err, r,
                           "this hutch carries no guest for the container's CPU, %s; a build with "
                           "zig carries those for x86_64 and aarch64",
                           delivery->cpu.text);
    if (fitting != guest)
        r = install(delivery, fitting, NULL, err);
    /* On a read-only root, only root can write to /dev. */
    if (r == HUTCH_EENGINE_FAILED)
        r = install(delivery, fitting, ROOT, err);
    if (r == 0)
        hutch__error_clear(err);
    return r;
}

/* A byte at a time, since what follows belongs to the link. Ends early if the program does. */
static int read_line(const struct hutch__call *call, int fd, struct hutch__buf *line,
                     hutch_error **err)
{
    for (uint64_t waited_ms = 0; line->length < LINE_MAX_BYTES && !line->failed;) {
        char byte;
        ssize_t got = read(fd, &byte, 1);
        if (got == 0 || (got < 0 && errno != EAGAIN) || (got > 0 && byte == '\n'))
            break;
        if (got > 0) {
            hutch__buf_append(line, &byte, 1);
            continue;
        }
        struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
                                { .fd = hutch__cancel_fd(call->cancel), .events = POLLIN } };
        waited_ms += poll(fds, HUTCH_COUNT(fds), SLICE_MS) == 0 ? SLICE_MS : 0;
        HUTCH_TRY(hutch__cancel_check(call->cancel, err));
        if (waited_ms >= call->timeout_ms)
            return hutch__fail(err, HUTCH_EDEADLINE, "it did not answer in time");
    }
    return 0;
}

/* Gives the first line of the guest, or fails with why there is none. */
static int try_attach(const struct delivery *delivery, unsigned flags, struct hutch__child *child,
                      struct hutch__buf *line, hutch_error **err)
{
    const struct hutch__call *call = delivery->call;
    struct hutch__path letters =
        hutch__path("x%s%s%s", flags & HUTCH_CONNECT_BOOT ? HUTCH_ATTACH_BOOT : "",
                    flags & HUTCH_CONNECT_CREATED ? HUTCH_ATTACH_CREATED : "",
                    flags & HUTCH_CONNECT_OWNED ? HUTCH_ATTACH_OWNED : "");
    const char *argv[] = { delivery->path.text, delivery->verb,
                           hutch__json_string(call->options, "workingDir"), letters.text, NULL };
    hutch__child_clear(child);
    hutch__buf_clear(line);
    HUTCH_TRY(call->engine->exec(call, delivery->container, NULL, argv, child, err));
    HUTCH_TRY(read_line(call, child->out, line, err));
    const char *text = hutch__buf_text(line);
    if (strcmp(text, HUTCH_ATTACH_READY) == 0 ||
        hutch__text_starts_with(text, HUTCH_ATTACH_NEEDS_OWNER))
        return 0;
    /* Docker reports on stdout. */
    if (!line->length)
        HUTCH_TRY(read_line(call, child->errors, line, err));
    text = hutch__buf_text(line);
    return hutch__fail(err,
                       hutch__text_starts_with(text, HUTCH_ATTACH_NO_WORKDIR)
                           ? HUTCH_EINVALID
                           : HUTCH_EENGINE_FAILED,
                       "%.*s", (int)strcspn(text, "\r"), *text ? text : "it ended without a word");
}

static int give_workdir(const struct delivery *delivery, const char *owner, hutch_error **err)
{
    const char *argv[] = { delivery->path.text, "own",
                           hutch__json_string(delivery->call->options, "workingDir"), owner, NULL };
    int r = hutch__run_inside(delivery->call, delivery->container, ROOT,
                              (struct hutch__subprocess){ "making workingDir", argv }, err);
    return r == HUTCH_EENGINE_FAILED ? hutch__wrap(err, HUTCH_EINVALID, "for user %.30s", owner)
                                     : r;
}

struct hutch__path hutch__guest_file_name(size_t index)
{
    return index ? hutch__path("guest-%zu", index) : hutch__path("guest");
}

/* Only one of the mounted guests is for the container's CPU. */
static int try_mounted(struct delivery *delivery, unsigned flags, struct hutch__child *child,
                       struct hutch__buf *line, hutch_error **err)
{
    int r = HUTCH_EENGINE_FAILED;
    for (size_t i = 0; r == HUTCH_EENGINE_FAILED && i < delivery->container->mounted_guests; i++) {
        hutch__error_clear(err);
        delivery->path = hutch__path(HUTCH_GUEST_MOUNT "/%s", hutch__guest_file_name(i).text);
        r = try_attach(delivery, flags, child, line, err);
    }
    return r;
}

static int try_streamed(struct delivery *delivery, unsigned flags, struct hutch__child *child,
                        struct hutch__buf *line, hutch_error **err)
{
    hutch__error_clear(err);
    HUTCH_TRY(stream_in(delivery, err));
    return try_attach(delivery, flags, child, line, err);
}

/* A container's mount is fixed, and may hold the guest of an earlier hutch. A restart is the moment
 * to start this one's instead. Where it cannot be streamed in, the older guest is better than none.
 */
static int try_each_guest(struct delivery *delivery, unsigned flags, struct hutch__child *child,
                          struct hutch__buf *line, hutch_error **err)
{
    bool is_restart = flags & HUTCH_CONNECT_BOOT && !(flags & HUTCH_CONNECT_CREATED);
    delivery->verb = is_restart ? HUTCH_ATTACH_CURRENT : "attach";
    int r = try_mounted(delivery, flags, child, line, err);
    if (r == HUTCH_EENGINE_FAILED)
        r = try_streamed(delivery, flags, child, line, err);
    if (r != HUTCH_EENGINE_FAILED || !is_restart)
        return r;
    delivery->verb = "attach";
    if (try_mounted(delivery, flags, child, line, NULL) < 0)
        return r;
    hutch__error_clear(err);
    return 0;
}

int hutch__attach(const struct hutch__call *call, const struct hutch__container *container,
                  unsigned flags, struct hutch__transport *out, hutch_error **err)
{
    struct delivery delivery = { call, container };
    HUTCH_AUTO_CHILD(relay);
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    HUTCH_TRY(try_each_guest(&delivery, flags, &relay, &line, err));
    if (strcmp(line.data, HUTCH_ATTACH_READY) != 0) {
        HUTCH_TRY(give_workdir(&delivery, line.data + strlen(HUTCH_ATTACH_NEEDS_OWNER), err));
        HUTCH_TRY(try_attach(&delivery, flags & HUTCH_CONNECT_OWNED, &relay, &line, err));
    }
    *out = (struct hutch__transport){ hutch__child_take(&relay), RELAY_WINDOW };
    return 0;
}
