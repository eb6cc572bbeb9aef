/* hutch-git does the library's work with libgit2. It is a program of its own because libgit2 is
 * slow to load, and because it reads bytes from a sandbox: a crash or an endless comparison then
 * costs one request, and not the program that uses the library. wire/git.h has the protocol. */
#include <git2.h>
#include <limits.h>
#include <stdio.h>

#include "base/fd.h"
#include "programs/git/requests.h"
#include "wire/git.h"

enum { GRACE_SECONDS = 5 };

/* Returns false if stdin ends first. */
static bool read_exactly(struct hutch__buf *out, size_t length)
{
    while (length) {
        char *room = hutch__buf_reserve(out, length);
        if (!room)
            return false;
        ssize_t count = read(STDIN_FILENO, room, length);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return false;
        hutch__buf_commit(out, (size_t)count);
        length -= (size_t)count;
    }
    return true;
}

static bool read_request(struct hutch__buf *request)
{
    HUTCH_AUTO_BUF struct hutch__buf header = { 0 };
    if (!read_exactly(&header, HUTCH_GIT_LENGTH_BYTES))
        return false;
    uint32_t length = hutch__read_u32(&(struct hutch__reader){ header.data, header.length, false });
    return length <= HUTCH_GIT_MESSAGE_MAX && read_exactly(request, length);
}

static int handle(const struct hutch__buf *request, struct hutch__buf *fields, hutch_error **err)
{
    struct hutch__reader in = { .next = request->data, .left = request->length };
    const char *name = hutch__read_string(&in);
    uint64_t timeout_ms = hutch__read_u64(&in);
    hutch__git_handler *handler = hutch__git_find_handler(name);
    if (!handler)
        return hutch__fail(err, HUTCH_EUNSUPPORTED, "hutch-git has no request '%s'", name);
    /* The library kills this program at the deadline, unless it has been killed itself. */
    alarm((unsigned)HUTCH_MIN(timeout_ms / 1000 + GRACE_SECONDS, INT_MAX));
    int r = handler(&in, fields, err);
    alarm(0);
    HUTCH_TRY(r);
    if (fields->failed)
        return hutch__fail_memory(err);
    if (fields->length >= HUTCH_GIT_MESSAGE_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "the answer of hutch-git is larger than %d MiB",
                           HUTCH_GIT_MESSAGE_MAX >> 20);
    return 0;
}

static bool answer(const struct hutch__buf *request)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    int r = handle(request, &fields, &error);
    if (r < 0) {
        hutch__buf_clear(&fields);
        hutch__write_string(&fields, hutch_error_message(error));
    }
    HUTCH_AUTO_BUF struct hutch__buf message = { 0 };
    hutch__write_u32(&message, (uint32_t)fields.length + 1);
    hutch__write_u8(&message, (uint8_t)-r);
    hutch__buf_append(&message, hutch__buf_text(&fields), fields.length);
    return !message.failed && hutch__write_all(STDOUT_FILENO, message.data, message.length) == 0;
}

int main(void)
{
    if (git_libgit2_init() < 0) {
        const git_error *cause = git_error_last();
        fprintf(stderr, "cannot start libgit2: %s\n", cause ? cause->message : "unknown cause");
        return 1;
    }
    for (;;) {
        HUTCH_AUTO_BUF struct hutch__buf request = { 0 };
        if (!read_request(&request))
            return 0;
        if (!answer(&request))
            return 1;
    }
}
