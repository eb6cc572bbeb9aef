#include "transport/guest_delivery.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/cancel.h"
#include "base/digest.h"
#include "base/text.h"
#include "state/programs.h"
#include "wire/attach.h"

enum {
    /* The link's window: how many bytes may be in transit on it. Including the frames' headers,
     * this much fits in the socket buffers between us and the engine's `exec` process. */
    RELAY_WINDOW = 128 << 10,
    LINE_MAX_BYTES = 1024,
    POLL_INTERVAL_MS = 200,
    CPU_NAME_MAX = 64,
};

#define ROOT_USER "0:0"
/* The guest's subcommand that turns its stdin and stdout into a link. Guests of every version
 * accept it. */
#define ATTACH_COMMAND "attach"

/* The state of one call of hutch__guest_connect(). */
struct connection {
    const struct hutch__call *call;
    const struct hutch__container *container;
    unsigned flags;                /* HUTCH_CONNECT_* */
    bool has_run_own;              /* `guest own` has prepared the container */
    const char *guest_command;     /* ATTACH_COMMAND or HUTCH_ATTACH_CURRENT */
    struct hutch__path guest_path; /* in the container */
    char cpu[CPU_NAME_MAX + 1];    /* what uname printed in the container, once that has run */
    struct hutch__child relay;     /* the engine's `exec` process that runs the guest */
    struct hutch__buf answer;      /* the first line that the guest printed */
};

static void connection_clear(struct connection *connection)
{
    hutch__child_clear(&connection->relay);
    hutch__buf_clear(&connection->answer);
}

struct hutch__guest_file_name hutch__guest_file_name(size_t index)
{
    struct hutch__guest_file_name name = { .text = "guest" };
    if (index)
        snprintf(name.text, sizeof(name.text), "guest-%zu", index);
    return name;
}

int hutch__run_inside(const struct hutch__call *call, const struct hutch__container *container,
                      const char *user, struct hutch__subprocess process, hutch_error **err)
{
    /* A detached process would not be our child, and we could not wait for it. */
    struct hutch__call undetached = *call;
    undetached.detach_program = NULL;
    HUTCH_AUTO_CHILD(child);
    HUTCH_TRY(call->engine->exec(&undetached, container, user, process.argv, &child, err));
    process.timeout_ms = call->timeout_ms;
    process.cancel = call->cancel;
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    if (!process.output)
        process.output = &output;
    int r = hutch__subprocess_finish(&child, &process, err);
    /* When Docker cannot start the program, it prints the reason on stdout. */
    const char *printed = hutch__buf_text(process.output);
    if (r == HUTCH_EENGINE_FAILED && hutch__text_starts_with(printed, "OCI runtime"))
        return hutch__fail(err, r, "%s failed: %.*s", process.name, (int)strcspn(printed, "\r\n"),
                           printed);
    return r;
}

/* ---- Copying a guest into the container ---- */

/* The script's arguments are the guest's size and file name, and its stdin is the guest. It looks
 * for a directory that allows both writing and running a file, and stores the guest there. `GUEST
 * check` tests that the guest can run on this CPU.
 *
 * It prints a line with the CPU type. If it succeeds, it then prints a line with the guest's path,
 * followed by the bytes that it stored. It reads all of its input even when it finds no such
 * directory, because Podman may otherwise lose the script's output. */
static const char install_script[] =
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

/* `printed` is what install_script printed after its first line. This sets the guest's path if the
 * stored bytes are intact. */
static int verify_copy(struct connection *connection, const struct hutch__program *guest,
                       const char *printed, size_t printed_length, hutch_error **err)
{
    size_t path_length = strcspn(printed, "\n");
    bool is_complete = *printed == '/' && printed_length == path_length + 1 + guest->size;
    if (is_complete) {
        struct hutch__hex hash = hutch__sha256(printed + path_length + 1, guest->size);
        if (hutch__text_starts_with(hash.text, guest->hash)) {
            connection->guest_path = hutch__path("%.*s", (int)path_length, printed);
            return 0;
        }
    }
    return hutch__fail(err, HUTCH_EENGINE_FAILED,
                       "the copy that was streamed in has the wrong hash");
}

/* Copies `guest` into the container, as `user`. It sets connection->cpu even if the copy fails. */
static int run_install_script(struct connection *connection, const struct hutch__program *guest,
                              const char *user, hutch_error **err)
{
    char size[sizeof("18446744073709551615")];
    snprintf(size, sizeof(size), "%zu", guest->size);
    HUTCH_AUTO_FREE char *file_name = hutch__text_format(".hutch-guest-%s", guest->hash);
    if (!file_name)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    struct hutch__subprocess process = {
        .name = "streaming the guest in",
        .argv = (const char *[]){ "sh", "-c", install_script, "sh", size, file_name, NULL },
        .input = (const char *)guest->bytes,
        .input_length = guest->size,
        .output = &output,
    };
    int r = hutch__run_inside(connection->call, connection->container, user, process, err);

    const char *printed = hutch__buf_text(&output);
    size_t cpu_length = strcspn(printed, "\n");
    snprintf(connection->cpu, sizeof(connection->cpu), "%.*s", (int)cpu_length, printed);
    HUTCH_TRY(r);
    size_t skipped = printed[cpu_length] ? cpu_length + 1 : cpu_length;
    return verify_copy(connection, guest, printed + skipped, output.length - skipped, err);
}

static int copy_guest_in(struct connection *connection, hutch_error **err)
{
    /* The guest for the host's CPU is tried first. The kernel can run it even in an image for
     * another CPU, where uname reports the emulated one. */
    const struct hutch__program *native = hutch__guests[0];
    int r = run_install_script(connection, native, NULL, err);
    bool knows_cpu = hutch__text_consists_of(connection->cpu, HUTCH_LOWER_CASE HUTCH_DIGITS "_", 1,
                                             CPU_NAME_MAX);
    if (r != HUTCH_EENGINE_FAILED || !knows_cpu)
        return r;
    const struct hutch__program *guest = hutch__guest_for(connection->cpu);
    if (!guest)
        return hutch__fail(err, r,
                           "this hutch carries no guest for the container's CPU, %s; a build with "
                           "zig carries those for x86_64 and aarch64",
                           connection->cpu);
    if (guest != native)
        r = run_install_script(connection, guest, NULL, err);
    /* With a read-only root, /dev may be the only writable directory. Only root can write there, so
     * the last attempt runs as root. */
    if (r == HUTCH_EENGINE_FAILED)
        r = run_install_script(connection, guest, ROOT_USER, err);
    if (r == 0)
        hutch__error_clear(err);
    return r;
}

/* ---- Starting the guest ---- */

/* Reads a line one byte at a time, because the bytes after it belong to the link. If the program
 * exits first, the line is incomplete or empty. */
static int read_line(const struct hutch__call *call, int fd, struct hutch__buf *line,
                     hutch_error **err)
{
    uint64_t waited_ms = 0;
    while (line->length < LINE_MAX_BYTES && !line->failed) {
        char byte;
        ssize_t got = read(fd, &byte, 1);
        if (got > 0 && byte == '\n')
            break;
        if (got > 0) {
            hutch__buf_append(line, &byte, 1);
            continue;
        }
        if (got == 0 || errno != EAGAIN)
            break;
        struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
                                { .fd = hutch__cancel_fd(call->cancel), .events = POLLIN } };
        if (poll(fds, HUTCH_COUNT(fds), POLL_INTERVAL_MS) == 0)
            waited_ms += POLL_INTERVAL_MS;
        HUTCH_TRY(hutch__cancel_check(call->cancel, err));
        if (waited_ms >= call->timeout_ms)
            return hutch__fail(err, HUTCH_EDEADLINE, "the guest did not answer in time");
    }
    return 0;
}

static int fail_to_start(struct connection *connection, hutch_error **err)
{
    /* Docker prints its own errors on stdout, so those are already in `answer`. Other errors are on
     * stderr. */
    if (!connection->answer.length)
        HUTCH_TRY(read_line(connection->call, connection->relay.errors, &connection->answer, err));
    const char *message = hutch__buf_text(&connection->answer);
    if (!*message)
        return hutch__fail(err, HUTCH_EENGINE_FAILED, "the guest exited without printing anything");
    bool is_working_dir_error = hutch__text_starts_with(message, HUTCH_ATTACH_NO_WORKDIR);
    return hutch__fail(err, is_working_dir_error ? HUTCH_EINVALID : HUTCH_EENGINE_FAILED, "%.*s",
                       (int)strcspn(message, "\r"), message);
}

struct flag_letters {
    char text[16];
};

static struct flag_letters write_flag_letters(const struct connection *connection)
{
    const struct hutch__spec *spec = connection->call->spec;
    bool is_new = connection->flags & HUTCH_CONNECT_CREATED;
    bool offers_root = connection->call->engine->exec_can_choose_user && !connection->has_run_own;
    struct flag_letters letters;
    /* The guest skips the "x", which only keeps the argument from being empty. */
    snprintf(letters.text, sizeof(letters.text), "x%s%s%s%s%s%s%s",
             hutch__spec_has_gateway(spec) ? HUTCH_ATTACH_GATEWAY : "",
             connection->flags & HUTCH_CONNECT_BOOT ? HUTCH_ATTACH_BOOT : "",
             is_new ? HUTCH_ATTACH_CREATED : "",
             connection->flags & HUTCH_CONNECT_OWNED ? HUTCH_ATTACH_OWNED : "",
             is_new && spec->command_is_default ? HUTCH_ATTACH_ENTRYPOINT : "",
             offers_root ? HUTCH_ATTACH_HAS_ROOT : "",
             hutch__pair_find(&spec->env, "HOME") ? HUTCH_ATTACH_KEEP_HOME : "");
    return letters;
}

/* Runs the guest at the connection's path. After a success, the connection's `answer` says either
 * that the guest is ready, or that it needs root to prepare the container. */
static int start_guest(struct connection *connection, hutch_error **err)
{
    const struct hutch__call *call = connection->call;
    struct flag_letters letters = write_flag_letters(connection);
    const char *argv[] = { connection->guest_path.text, connection->guest_command,
                           call->spec->working_dir, letters.text, NULL };
    connection_clear(connection);
    HUTCH_TRY(call->engine->exec(call, connection->container, NULL, argv, &connection->relay, err));
    HUTCH_TRY(read_line(call, connection->relay.out, &connection->answer, err));
    const char *answer = hutch__buf_text(&connection->answer);
    if (strcmp(answer, HUTCH_ATTACH_READY) == 0 ||
        hutch__text_starts_with(answer, HUTCH_ATTACH_NEEDS_ROOT))
        return 0;
    return fail_to_start(connection, err);
}

/* Only one of the mounted guests is for the container's CPU, so each is tried in turn. */
static int start_mounted_guest(struct connection *connection, hutch_error **err)
{
    for (size_t i = 0; i < connection->container->mounted_guests; i++) {
        hutch__error_clear(err);
        snprintf(connection->guest_path.text, sizeof(connection->guest_path.text), "%s/%s",
                 HUTCH_GUEST_MOUNT, hutch__guest_file_name(i).text);
        int r = start_guest(connection, err);
        if (r != HUTCH_EENGINE_FAILED)
            return r;
    }
    return HUTCH_EENGINE_FAILED;
}

static int start_copied_guest(struct connection *connection, hutch_error **err)
{
    hutch__error_clear(err);
    HUTCH_TRY(copy_guest_in(connection, err));
    return start_guest(connection, err);
}

/* A container's mounts never change, so it may have the guest of an earlier hutch. A restart is the
 * chance to replace that guest. An outdated guest does not know the subcommand HUTCH_ATTACH_CURRENT
 * and fails, so the current guest is copied in. If the copy fails, the older guest is still better
 * than none. */
static int start_best_guest(struct connection *connection, hutch_error **err)
{
    bool is_restart =
        (connection->flags & HUTCH_CONNECT_BOOT) && !(connection->flags & HUTCH_CONNECT_CREATED);
    connection->guest_command = is_restart ? HUTCH_ATTACH_CURRENT : ATTACH_COMMAND;
    int r = start_mounted_guest(connection, err);
    if (r == HUTCH_EENGINE_FAILED)
        r = start_copied_guest(connection, err);
    if (r != HUTCH_EENGINE_FAILED || !is_restart)
        return r;
    connection->guest_command = ATTACH_COMMAND;
    if (start_mounted_guest(connection, NULL) < 0)
        return r;
    hutch__error_clear(err);
    return 0;
}

/* Runs the guest as root, to prepare the container for the user that its answer names. */
static int run_own_verb(const struct connection *connection, hutch_error **err)
{
    const char *owner = connection->answer.data + strlen(HUTCH_ATTACH_NEEDS_ROOT);
    const char *argv[] = { connection->guest_path.text, "own", connection->call->spec->working_dir,
                           owner, NULL };
    struct hutch__subprocess process = { .name = "making workingDir", .argv = argv };
    int r = hutch__run_inside(connection->call, connection->container, ROOT_USER, process, err);
    if (r == HUTCH_EENGINE_FAILED)
        return hutch__wrap(err, HUTCH_EINVALID, "for user %.30s", owner);
    return r;
}

int hutch__guest_connect(const struct hutch__call *call, const struct hutch__container *container,
                         unsigned flags, struct hutch__transport *out, hutch_error **err)
{
    HUTCH_CLEANUP(connection_clear)
    struct connection connection = {
        .call = call, .container = container, .flags = flags, .relay = HUTCH_NO_CHILD
    };
    HUTCH_TRY(start_best_guest(&connection, err));
    if (strcmp(hutch__buf_text(&connection.answer), HUTCH_ATTACH_READY) != 0) {
        HUTCH_TRY(run_own_verb(&connection, err));
        connection.has_run_own = true;
        HUTCH_TRY(start_guest(&connection, err));
    }
    *out = (struct hutch__transport){ .relay = hutch__child_take(&connection.relay),
                                      .window = RELAY_WINDOW };
    return 0;
}
