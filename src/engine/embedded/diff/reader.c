#include "engine/embedded/diff/reader.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cancel.h"
#include "wire/layer_reader.h"

/* A large directory may take this many times the timeout of an ordinary call. */
enum { ANSWER_TIMEOUT_FACTOR = 4 };

/* Handles the result of a send() or a recv() that has moved no bytes. */
static int wait_for_socket(const struct hutch__call *call, struct pollfd socket, ssize_t result,
                           hutch_error **err)
{
    if (result == 0 || (errno != EAGAIN && errno != EINTR))
        return hutch__fail(err, HUTCH_EENGINE_FAILED, "hutch-shim ended without an answer");
    struct pollfd fds[] = { socket, { .fd = hutch__cancel_fd(call->cancel), .events = POLLIN } };
    int timeout_ms = (int)HUTCH_MIN(call->timeout_ms * ANSWER_TIMEOUT_FACTOR, INT_MAX);
    if (poll(fds, HUTCH_COUNT(fds), timeout_ms) == 0)
        return hutch__fail(err, HUTCH_EDEADLINE,
                           "reading the sandbox's files takes too long; on a slow machine, raise "
                           "HUTCH_ENGINE_TIMEOUT");
    return hutch__cancel_check(call->cancel, err);
}

static int send_request(const struct hutch__layer_reader *reader, uint32_t kind, const char *path,
                        hutch_error **err)
{
    struct hutch__layer_request header = { .kind = kind, .path_length = (uint32_t)strlen(path) };
    HUTCH_AUTO_BUF struct hutch__buf unsent = { 0 };
    hutch__buf_append(&unsent, &header, sizeof(header));
    hutch__buf_append(&unsent, path, header.path_length);
    if (unsent.failed)
        return hutch__fail_memory(err);
    struct pollfd socket = { .fd = reader->shim->in, .events = POLLOUT };
    while (unsent.length) {
        ssize_t count = send(socket.fd, unsent.data, unsent.length, MSG_NOSIGNAL);
        if (count > 0)
            hutch__buf_consume(&unsent, (size_t)count);
        else
            HUTCH_TRY(wait_for_socket(reader->call, socket, count, err));
    }
    return 0;
}

/* Fills `part`, and sets *fd if a descriptor comes with its bytes. */
static int receive(const struct hutch__layer_reader *reader, struct iovec part, int *fd,
                   hutch_error **err)
{
    struct pollfd socket = { .fd = reader->shim->out, .events = POLLIN };
    while (part.iov_len) {
        union {
            struct cmsghdr header;
            char bytes[CMSG_SPACE(sizeof(int))];
        } control;
        struct msghdr message = { .msg_iov = &part,
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = sizeof(control) };
        ssize_t count = recvmsg(socket.fd, &message, MSG_CMSG_CLOEXEC);
        if (count <= 0) {
            HUTCH_TRY(wait_for_socket(reader->call, socket, count, err));
            continue;
        }
        if (message.msg_flags & MSG_CTRUNC)
            return hutch__fail(err, HUTCH_ELIMIT,
                               "this process has too many open files; raise `ulimit -n`");
        if (CMSG_FIRSTHDR(&message))
            memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
        part.iov_base = (char *)part.iov_base + count;
        part.iov_len -= (size_t)count;
    }
    return 0;
}

/* The answer's body goes to the `target` of `out`. */
static int exchange(const struct hutch__layer_reader *reader, uint32_t kind, const char *path,
                    struct hutch__root_file *out, hutch_error **err)
{
    HUTCH_TRY(send_request(reader, kind, path, err));
    struct hutch__layer_answer header = { 0 };
    HUTCH_TRY(receive(reader, (struct iovec){ &header, sizeof(header) }, &out->fd, err));
    out->mode = header.mode;
    if (!header.body_length)
        return 0;
    char *room = hutch__buf_reserve(&out->target, header.body_length);
    if (!room)
        return hutch__fail_memory(err);
    HUTCH_TRY(receive(reader, (struct iovec){ room, header.body_length }, &out->fd, err));
    hutch__buf_commit(&out->target, header.body_length);
    return 0;
}

static int ask(struct hutch__layer_reader *reader, uint32_t kind, const char *path,
               struct hutch__root_file *out, hutch_error **err)
{
    if (!reader->failure && exchange(reader, kind, path, out, &reader->failure) == 0)
        return 0;
    return hutch__error_copy(err, reader->failure);
}

int hutch__layer_reader_open(void *context, enum hutch__root_tree tree, const char *path,
                             struct hutch__root_file *out, hutch_error **err)
{
    uint32_t kind = tree == HUTCH_ROOT_OLD ? HUTCH_LAYERS_OPEN_OLD : HUTCH_LAYERS_OPEN_NEW;
    return ask(context, kind, path, out, err);
}

int hutch__layer_reader_list(void *context, const char *path, struct hutch__buf *out,
                             hutch_error **err)
{
    HUTCH_AUTO_ROOT_FILE(answer);
    HUTCH_TRY(ask(context, HUTCH_LAYERS_LIST, path, &answer, err));
    *out = answer.target;
    answer.target = (struct hutch__buf){ 0 };
    return 0;
}
