/* The gateway's handling of sockets, in the ways in which macOS differs from Linux. */
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "programs/gateway/job.h"
#include "programs/gateway/net/peer.h"
#include "support/test.h"

static void *close_when_readable(void *fd)
{
    poll(&(struct pollfd){ .fd = *(int *)fd, .events = POLLIN }, 1, -1);
    hutch__close(fd);
    return NULL;
}

/* The sender may close its copies of the sockets only after the worker has received them. */
TEST(gateway_job_is_not_sent_until_the_worker_has_received_it)
{
    int channel[2];
    assert_int_equal(hutch__socket_pair(channel), 0);
    pthread_t worker;
    assert_int_equal(pthread_create(&worker, NULL, close_when_readable, &channel[1]), 0);
    AUTO_JOB_SOCKETS sockets = NO_JOB_SOCKETS;
    bool was_sent = job_send(channel[0], JOB_QUERY, &sockets);
    int cause = errno;
    pthread_join(worker, NULL);
    close(channel[0]);
    assert_false(was_sent);
    assert_true(cause == EPIPE || cause == ECONNRESET);
}

TEST(gateway_tells_a_peer_that_has_gone_from_one_that_only_stopped_sending)
{
    int ends[2];
    assert_int_equal(hutch__socket_pair(ends), 0);
    HUTCH_CLEANUP(peer_clear) struct peer peer = peer_of_socket(ends[0]);
    shutdown(ends[1], SHUT_WR);
    peer_receive(&peer);
    peer_wait(&peer, NULL, hutch__now_ms() + 20);
    assert_true(peer.has_ended && !peer.cannot_send);
    close(ends[1]);
    peer_wait(&peer, NULL, hutch__now_ms() + 10000);
    assert_true(peer.cannot_send);
}
