#include "programs/gateway/front/control.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "link/exchange.h"
#include "programs/gateway/front/supervisor.h"
#include "wire/gateway.h"

enum { READ_BYTES = 4096, RETRY_PAUSE_US = 20000 };

static struct hutch__link *guest_link;

/* Returns the length of the first line of `input`, or 0 if the client has gone. */
static size_t read_line(int client, struct hutch__buf *input)
{
    size_t searched = 0;
    for (;;) {
        const char *text = hutch__buf_text(input);
        const char *end = memchr(text + searched, '\n', input->length - searched);
        if (end)
            return (size_t)(end - text) + 1;
        searched = input->length;
        char *room = hutch__buf_reserve(input, READ_BYTES);
        ssize_t got = room ? read(client, room, READ_BYTES) : -1;
        if (got <= 0 || input->length > HUTCH_GATEWAY_LINE_MAX)
            return 0;
        hutch__buf_commit(input, (size_t)got);
    }
}

static void *serve_client(void *argument)
{
    HUTCH_AUTO_FREE int *own_argument = argument;
    HUTCH_AUTO_CLOSE int client = *own_argument;
    HUTCH_AUTO_BUF struct hutch__buf input = { 0 };
    for (size_t length; (length = read_line(client, &input)); hutch__buf_consume(&input, length)) {
        /* A relay learns late that its container has stopped. The client must not take the gateway
         * of an earlier boot for the current one. */
        if (!hutch__link_answers(guest_link))
            _exit(0);
        json_auto_t *message = json_loadb(input.data, length, 0, NULL);
        const char *answer =
            message && supervisor_update(message) ? "\n" : "the gateway ran out of memory\n";
        if (hutch__write_all(client, answer, strlen(answer)) < 0)
            break;
    }
    return NULL;
}

static bool start_client(int listener)
{
    HUTCH_AUTO_CLOSE int client = hutch__accept(listener);
    int *argument = client >= 0 ? malloc(sizeof(*argument)) : NULL;
    if (!argument)
        return false;
    *argument = client;
    if (!job_start_thread(serve_client, argument)) {
        free(argument);
        return false;
    }
    hutch__take_fd(&client);
    return true;
}

void control_serve(int listener, struct hutch__link *link)
{
    guest_link = link;
    /* The library made it non-blocking. */
    fcntl(listener, F_SETFL, 0);
    for (;;)
        if (!start_client(listener))
            usleep(RETRY_PAUSE_US);
}
