/* The process of hutch-git: starting it, and exchanging messages with it under a deadline. */
#include "review/git/call.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/process/child.h"
#include "base/text.h"
#include "state/programs.h"
#include "wire/git.h"

enum { READ_BYTES = 64 << 10, STDERR_KEPT_BYTES = 400 };

struct hutch__git {
    const char *home;
    uint64_t timeout_ms;
    const hutch_cancel *cancel;
    struct hutch__child child;
};

struct exchange {
    struct hutch__buf unsent;
    struct hutch__buf received;
    struct hutch__buf errors; /* the end of the helper's stderr */
};

static void exchange_clear(struct exchange *exchange)
{
    hutch__buf_clear(&exchange->unsent);
    hutch__buf_clear(&exchange->received);
    hutch__buf_clear(&exchange->errors);
}

struct hutch__git *hutch__git_new(const char *home, uint64_t timeout_ms, const hutch_cancel *cancel)
{
    struct hutch__git *git = malloc(sizeof(*git));
    if (git)
        *git = (struct hutch__git){ home, timeout_ms, cancel, HUTCH_NO_CHILD };
    return git;
}

void hutch__git_free(struct hutch__git *git)
{
    if (!git)
        return;
    hutch__child_clear(&git->child);
    free(git);
}

uint64_t hutch__git_timeout_ms(const struct hutch__git *git)
{
    return git->timeout_ms;
}

const hutch_cancel *hutch__git_cancel(const struct hutch__git *git)
{
    return git->cancel;
}

int hutch__git_fail_answer(hutch_error **err)
{
    return hutch__fail(err, HUTCH_ESYSTEM, "hutch-git gave a malformed answer");
}

int hutch__git_install(const char *home, hutch_error **err)
{
    struct hutch__path directory;
    return hutch__program_write_out(&hutch__program_git, home, &directory, err);
}

static int start_from_disk(struct hutch__git *git, hutch_error **err)
{
    struct hutch__path directory;
    HUTCH_TRY(hutch__program_write_out(&hutch__program_git, git->home, &directory, err));
    HUTCH_AUTO_FREE char *path =
        hutch__text_format("%s/%s", directory.text, hutch__program_git.name);
    if (!path)
        return hutch__fail_memory(err);
    struct hutch__launch launch = { .argv = (const char *[]){ path, NULL }, .interactive = true };
    return hutch__child_start(&git->child, &launch, err);
}

/* A full disk is when a user needs a diff most, and after an upgrade the disk does not have this
 * version of the program yet. Only Linux can run a file that is in memory. */
static bool start_from_memory(struct hutch__git *git)
{
#ifdef __linux__
    HUTCH_AUTO_CLOSE int file = memfd_create(hutch__program_git.name, MFD_CLOEXEC);
    if (file < 0 || hutch__write_all(file, hutch__program_git.bytes, hutch__program_git.size) < 0)
        return false;
    struct hutch__launch launch = { .argv = (const char *[]){ "/proc/self/fd/3", NULL },
                                    .fds = &file,
                                    .fd_count = 1,
                                    .interactive = true };
    return hutch__child_start(&git->child, &launch, NULL) == 0;
#else
    (void)git;
    return false;
#endif
}

static int start(struct hutch__git *git, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (start_from_disk(git, &error) == 0 || start_from_memory(git))
        return 0;
    return hutch__error_copy(err, error);
}

static bool is_temporary(int errno_value)
{
    return errno_value == EAGAIN || errno_value == EINTR;
}

static void read_errors(struct hutch__child *child, struct hutch__buf *errors)
{
    char bytes[4096];
    ssize_t count = read(child->errors, bytes, sizeof(bytes));
    if (count > 0)
        hutch__buf_append_tail(errors, bytes, (size_t)count, STDERR_KEPT_BYTES);
    else if (count == 0 || !is_temporary(errno))
        hutch__close(&child->errors);
}

/* The helper's stdout has ended, so it has exited or is about to. */
static int fail_ended(struct hutch__child *child, struct hutch__buf *errors, hutch_error **err)
{
    if (child->errors >= 0)
        read_errors(child, errors);
    while (errors->length && errors->data[errors->length - 1] == '\n')
        errors->data[--errors->length] = '\0';
    if (errors->length)
        return hutch__fail(err, HUTCH_ESYSTEM, "hutch-git failed: %s", errors->data);
    return hutch__fail(err, HUTCH_ESYSTEM,
                       "hutch-git crashed or was killed; it may have run out of memory");
}

static void send_some(const struct hutch__child *child, struct hutch__buf *unsent)
{
    ssize_t count = send(child->in, unsent->data, unsent->length, MSG_NOSIGNAL);
    if (count >= 0)
        hutch__buf_consume(unsent, (size_t)count);
    else if (!is_temporary(errno))
        hutch__buf_clear(unsent); /* The helper has gone, which its stdout will show. */
}

static int receive_some(struct hutch__child *child, struct exchange *exchange, hutch_error **err)
{
    char *room = hutch__buf_reserve(&exchange->received, READ_BYTES);
    if (!room)
        return hutch__fail_memory(err);
    ssize_t count = read(child->out, room, READ_BYTES);
    if (count > 0)
        hutch__buf_commit(&exchange->received, (size_t)count);
    else if (count == 0 || !is_temporary(errno))
        return fail_ended(child, &exchange->errors, err);
    return 0;
}

/* Returns 1 once `received` is exactly one message, and 0 until then. */
static int is_complete(const struct hutch__buf *received, hutch_error **err)
{
    struct hutch__reader in = { .next = received->data, .left = received->length };
    uint32_t length = hutch__read_u32(&in);
    if (in.failed)
        return 0;
    if (length == 0 || length > HUTCH_GIT_MESSAGE_MAX || in.left > length)
        return hutch__git_fail_answer(err);
    return in.left == length;
}

static int run_exchange(struct hutch__git *git, struct exchange *exchange, uint64_t timeout_ms,
                        hutch_error **err)
{
    struct hutch__child *child = &git->child;
    uint64_t started_ms = hutch__now_ms();
    int r;
    while ((r = is_complete(&exchange->received, err)) == 0) {
        uint64_t elapsed_ms = hutch__now_ms() - started_ms;
        if (elapsed_ms >= timeout_ms)
            return hutch__fail(err, HUTCH_EDEADLINE, "hutch-git did not finish within %llu ms",
                               (unsigned long long)timeout_ms);
        struct pollfd fds[] = {
            { .fd = exchange->unsent.length ? child->in : -1, .events = POLLOUT },
            { .fd = child->errors, .events = POLLIN },
            { .fd = child->out, .events = POLLIN },
            { .fd = hutch__cancel_fd(git->cancel), .events = POLLIN },
        };
        int wait_ms = (int)HUTCH_MIN(timeout_ms - elapsed_ms, INT_MAX);
        if (poll(fds, HUTCH_COUNT(fds), wait_ms) < 0 && errno != EINTR)
            return hutch__fail_errno(err, "cannot wait for hutch-git");
        HUTCH_TRY(hutch__cancel_check(git->cancel, err));
        if (fds[0].revents)
            send_some(child, &exchange->unsent);
        if (fds[1].revents)
            read_errors(child, &exchange->errors);
        if (fds[2].revents)
            HUTCH_TRY(receive_some(child, exchange, err));
    }
    return r < 0 ? r : 0;
}

static int write_request(struct hutch__buf *out, const struct hutch__git_request *request,
                         uint64_t timeout_ms, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf head = { 0 };
    hutch__write_string(&head, request->name);
    hutch__write_u64(&head, timeout_ms);
    size_t length = head.length + request->fields->length;
    if (length > HUTCH_GIT_MESSAGE_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "the request to hutch-git is larger than %d MiB",
                           HUTCH_GIT_MESSAGE_MAX >> 20);
    hutch__write_u32(out, (uint32_t)length);
    hutch__buf_append(out, hutch__buf_text(&head), head.length);
    hutch__buf_append(out, hutch__buf_text(request->fields), request->fields->length);
    return head.failed || request->fields->failed || out->failed ? hutch__fail_memory(err) : 0;
}

static int read_answer(const struct hutch__buf *message, struct hutch__buf *answer,
                       hutch_error **err)
{
    struct hutch__reader in = { .next = message->data, .left = message->length };
    hutch__read_u32(&in);
    int code = -hutch__read_u8(&in);
    if (code < 0)
        return hutch__fail(err, code, "%s", hutch__read_string(&in));
    hutch__buf_append(answer, in.next, in.left);
    return answer->failed ? hutch__fail_memory(err) : 0;
}

int hutch__git_call(struct hutch__git *git, const struct hutch__git_request *request,
                    struct hutch__buf *answer, hutch_error **err)
{
    uint64_t timeout_ms = request->timeout_ms ? request->timeout_ms : git->timeout_ms;
    HUTCH_CLEANUP(exchange_clear) struct exchange exchange = { 0 };
    HUTCH_TRY(write_request(&exchange.unsent, request, timeout_ms, err));
    if (!git->child.pid)
        HUTCH_TRY(start(git, err));
    int r = run_exchange(git, &exchange, timeout_ms, err);
    if (r < 0) {
        hutch__child_clear(&git->child);
        return r;
    }
    return read_answer(&exchange.received, answer, err);
}
