#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include "support/background.h"

static int listen_on_loopback(unsigned *port)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
    *port = ntohs(address.sin_port);
    return listener;
}

/* Has the sandbox send its variable KEY, and returns the request as it arrives on the host. */
static const char *arriving_request(hutch_sandbox *box, int listener, unsigned port)
{
    spawn(box, text("wget -qO- --header \"X-Api-Key: $KEY\" http://127.0.0.1:%u", port));
    assert_int_equal(poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, 20000), 1);
    int client = accept(listener, NULL, NULL);
    char *head = repeated(0, 4096);
    assert_true(read(client, head, 4095) > 0);
    close(client);
    return head;
}

/* The gateway, like a volume, needs an engine on this machine. */
TEST_IF(secret_comes_from_code_and_rotates, has_guest() && has_volumes())
{
    unsigned port;
    int listener = listen_on_loopback(&port);
    const char *options = text("{'id': 'keyed', 'secrets': ['KEY@localhost:%u']}", port);
    hutch_sandbox *box = sandbox_from(options);
    assert_fails(hutch_sandbox_start(box, NULL, NULL, &error), HUTCH_EINVALID, "KEY has no value");
    assert_fails(hutch_sandbox_set_secret(box, "OTHER", "value", NULL, &error), HUTCH_EINVALID,
                 "does not have");
    assert_fails(hutch_sandbox_set_secret(box, "KEY", "a\r\nHost: b", NULL, &error), HUTCH_EINVALID,
                 "line break");
    assert_ok(hutch_sandbox_set_secret(box, "KEY", "first", NULL, &error));
    assert_contains(arriving_request(box, listener, port), "X-Api-Key: first\r\n");

    /* Another object rotates it, and the first does not undo that by connecting. */
    assert_ok(hutch_sandbox_set_secret(sandbox_from(options), "KEY", "second", NULL, &error));
    assert_ok(hutch_sandbox_start(box, NULL, NULL, &error));
    assert_contains(arriving_request(box, listener, port), "X-Api-Key: second\r\n");

    assert_ok(hutch_sandbox_set_secret(box, "KEY", "third", NULL, &error));
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    assert_contains(arriving_request(box, listener, port), "X-Api-Key: third\r\n");
    close(listener);
}

TEST_IF(secret_is_not_given_to_a_sandbox_that_was_created_anew_for_other_hosts,
        has_guest() && has_volumes())
{
    hutch_sandbox *first =
        sandbox_from("{'id': 'anew', 'secrets': ['KEY@a.test'], 'secretValues': {'KEY': 'a'}}");
    assert_ok(hutch_sandbox_start(first, NULL, NULL, &error));
    hutch_sandbox *opened;
    assert_ok(hutch_sandbox_open(&opened, "anew", NULL, NULL, &error));
    assert_ok(hutch_sandbox_destroy(first, HUTCH_DESTROY_NOW, NULL, &error));
    hutch_sandbox *second =
        sandbox_from("{'id': 'anew', 'secrets': ['KEY@b.test'], 'secretValues': {'KEY': 'b'}}");
    assert_ok(hutch_sandbox_start(second, NULL, NULL, &error));
    assert_fails(hutch_sandbox_set_secret(opened, "KEY", "a", NULL, &error), HUTCH_ECONFIG_MISMATCH,
                 "created anew");
    hutch_sandbox_free(opened);
}
