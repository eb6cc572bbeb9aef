#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "support/background.h"

static void release_connection(void *connection)
{
    hutch_connection_free(connection);
}

static hutch_connection *connected(hutch_sandbox *box, unsigned port, hutch_cancel *cancel)
{
    hutch_connection *connection;
    assert_ok(hutch_connection_open(&connection, box, port, cancel, &error));
    return after_test(release_connection, connection);
}

static uint64_t serve(hutch_sandbox *box, unsigned port, const char *line)
{
    uint64_t id = spawn(box, line);
    await(box, text("netstat -ltn | grep ':%u '", port));
    return id;
}

static const char *rest_of(hutch_connection *connection)
{
    char *answer = repeated(0, 4096);
    for (size_t got = 1; got;)
        assert_ok(hutch_connection_read(connection, strchr(answer, 0), 7, &got, &error));
    return answer;
}

GUEST_TEST(port_is_reached_with_no_network_and_closes_one_side_at_a_time)
{
    hutch_sandbox *box = sandbox_from("{'network': 'none'}");
    hutch_connection *connection;
    assert_fails(hutch_connection_open(&connection, box, 7001, NULL, &error), HUTCH_EREFUSED,
                 "not running");
    serve(box, 7001, "nc -ll -p 7001 -e wc -c");
    assert_fails(hutch_connection_open(&connection, box, 7002, NULL, &error), HUTCH_EREFUSED,
                 "nothing listens on port 7002");
    assert_fails(hutch_connection_open(&connection, box, 65536, NULL, &error), HUTCH_EINVALID,
                 "1 to 65535");
    connection = connected(box, 7001, NULL);
    assert_ok(hutch_connection_write(connection, random_bytes(1, 3000000), 3000000, 0, &error));
    assert_ok(hutch_connection_write(connection, "x", 1, HUTCH_WRITE_CLOSE, &error));
    assert_string_equal(rest_of(connection), "3000001\n");
    assert_fails(hutch_connection_write(connection, "x", 1, 0, &error), HUTCH_ECLOSED, "no more");

    serve(box, 7003, "nc -ll -p 7003 -e sh -c 'cat >got; echo $? >>ends'");
    hutch_cancel *cancel = new_cancel();
    connection = connected(box, 7003, cancel);
    assert_ok(hutch_connection_write(connection, "sent", 4, 0, &error));
    await(box, "grep sent got");
    hutch_cancel_trigger(cancel);
    assert_fails(hutch_connection_read(connection, (char[8]){ 0 }, 8, &(size_t){ 0 }, &error),
                 HUTCH_ECANCELLED, "cancelled");

    assert_ok(hutch_connection_open(&connection, box, 7003, NULL, &error));
    hutch_connection_free(connection);
    await(box, "grep -x 0 ends");
    cancel = new_cancel();
    assert_ok(hutch_connection_open(&connection, box, 7003, cancel, &error));
    hutch_cancel_trigger(cancel);
    hutch_connection_free(connection);
    await(box, "grep -x 1 ends");
}

TEST_IF(port_is_reached_on_the_ipv6_loopback, has_guest() && engine_has("ipv6-loopback"))
{
    hutch_sandbox *box = sandbox_from("{'network': 'none'}");
    serve(box, 7004, "echo six >page; httpd -f -p [::1]:7004");
    hutch_connection *connection = connected(box, 7004, NULL);
    assert_ok(hutch_connection_write(connection, "GET /page HTTP/1.0\r\n\r\n", 22, 0, &error));
    assert_contains(rest_of(connection), "\r\n\r\nsix\n");
}

GUEST_TEST(port_that_is_not_read_holds_up_nothing_else_and_a_stop_ends_it)
{
    hutch_sandbox *box = sandbox_from("{}");
    serve(box, 7005, "nc -ll -p 7005 -e yes");
    hutch_connection *connection = connected(box, 7005, NULL);
    for (int i = 0; i < 20; i++)
        assert_string_equal(output_of(box, "sleep 0.01; echo ok"), "ok\n");
    assert_ok(hutch_sandbox_stop(box, NULL, &error));
    static char sink[1 << 16];
    size_t total = 0;
    int r = 0;
    for (size_t got = 1; got && r == 0; total += got)
        r = hutch_connection_read(connection, sink, sizeof(sink), &got, &error);
    assert_fails(r, HUTCH_ELINK_LOST, "lost");
    assert_in_range(total, 1, 1 << 20);
}

enum { CLIENTS = 12, ECHOED = 1500000 };

struct forwarding {
    hutch_forward *forward;
    hutch_cancel *cancel;
    const char *bytes;
    atomic_int refusals;
    int outcome;
};

static int dial(const struct forwarding *forwarding)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(hutch_forward_host_port(forwarding->forward)),
                                   .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ? fd : (close(fd), -1);
}

struct sending {
    int fd;
    const char *bytes;
};

static void *send_all(void *argument)
{
    const struct sending *sending = argument;
    send(sending->fd, sending->bytes, ECHOED, MSG_NOSIGNAL);
    shutdown(sending->fd, SHUT_WR);
    return NULL;
}

static bool echo_through(void *context, int index)
{
    const struct forwarding *forwarding = context;
    struct sending sending = { dial(forwarding), forwarding->bytes + index };
    pthread_t thread;
    pthread_create(&thread, NULL, send_all, &sending);
    char *back = repeated(0, ECHOED + 1);
    bool same = recv(sending.fd, back, ECHOED + 1, MSG_WAITALL) == ECHOED &&
                memcmp(back, sending.bytes, ECHOED) == 0;
    pthread_join(thread, NULL);
    close(sending.fd);
    return same;
}

static void *serve_forward(void *argument)
{
    struct forwarding *forwarding = argument;
    forwarding->outcome = hutch_forward_serve(forwarding->forward, NULL);
    return NULL;
}

static void count_refusal(void *forwarding, const hutch_error *refusal)
{
    ((struct forwarding *)forwarding)->refusals += hutch_error_code(refusal) == HUTCH_EREFUSED;
}

GUEST_TEST(port_is_forwarded_for_many_clients_at_once)
{
    hutch_sandbox *box = sandbox_from("{'network': 'none'}");
    start(box);
    static struct forwarding forwarding;
    forwarding =
        (struct forwarding){ .cancel = new_cancel(), .bytes = random_bytes(2, ECHOED + CLIENTS) };
    hutch_forward_options options = { sizeof(options), 0, forwarding.cancel, count_refusal,
                                      &forwarding };
    assert_ok(hutch_forward_new(&forwarding.forward, box, 7006, &options, &error));
    options.host_port = hutch_forward_host_port(forwarding.forward);
    hutch_forward *second;
    assert_fails(hutch_forward_new(&second, box, 7006, &options, &error), HUTCH_EIN_USE, "taken");
    pthread_t thread;
    pthread_create(&thread, NULL, serve_forward, &forwarding);

    bool served_early = echo_through(&forwarding, 0);
    serve(box, 7006, "nc -ll -p 7006 -e cat");
    int idle = dial(&forwarding);
    int served = in_threads(CLIENTS, echo_through, &forwarding);
    hutch_cancel_trigger(forwarding.cancel);
    pthread_join(thread, NULL);
    hutch_forward_free(forwarding.forward);
    assert_false(served_early);
    assert_int_equal(forwarding.refusals, 1);
    assert_int_equal(served, CLIENTS);
    assert_int_equal(forwarding.outcome, 0);
    assert_true(recv(idle, (char[1]){ 0 }, 1, 0) < 0);
    close(idle);
    await(box, "! ps -o args | grep -x cat");
}
