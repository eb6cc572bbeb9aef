#include "programs/gateway/worker/worker.h"

#include <sys/socket.h>

#include "base/fd.h"
#include "programs/gateway/job.h"
#include "programs/gateway/names.h"
#include "programs/gateway/secrets/values.h"
#include "programs/gateway/worker/connection.h"
#include "programs/gateway/worker/log.h"
#include "wire/requests.h"

static struct policy policy;

struct job {
    enum job_kind kind;
    struct job_sockets sockets;
};

static bool take_settings(int socket)
{
    json_auto_t *settings = json_loadfd(socket, 0, NULL);
    if (!settings)
        return false;
    values_replace(json_object_get(settings, "values"));
    if (policy.document)
        return true;
    if (!policy_read(json_object_get(settings, "policy"), &policy))
        return false;
    names_init(&policy);
    return true;
}

static void answer_query(int socket)
{
    unsigned char query[HUTCH_QUERY_MAX];
    ssize_t length = recv(socket, query, sizeof(query), MSG_WAITALL);
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    struct hutch__host refused = { 0 };
    names_answer(&policy, query, length > 0 ? (size_t)length : 0, &answer, &refused);
    if (refused.name[0])
        log_refused(&policy, &refused,
                    &(struct refusal){ STATUS_FORBIDDEN, HUTCH_PHRASE_NOT_ALLOWED });
    hutch__write_all(socket, answer.data, answer.length);
}

static void *run_job(void *argument)
{
    HUTCH_AUTO_FREE struct job *job = argument;
    AUTO_JOB_SOCKETS sockets = job->sockets;
    if (job->kind == JOB_QUERY) {
        answer_query(sockets.data);
        return NULL;
    }
    struct peer client = peer_of_socket(hutch__take_fd(&sockets.data));
    client.end_marker = sockets.end_marker;
    if (job->kind == JOB_CAPTURED_CONNECTION)
        connection_serve_captured(&policy, &client);
    else
        connection_serve_proxy(&policy, &client);
    peer_finish(&client);
    return NULL;
}

static void start_job(struct job *received)
{
    if (received->sockets.data < 0)
        return;
    struct job *job = malloc(sizeof(*job));
    if (job) {
        *job = *received;
        if (job_start_thread(run_job, job))
            return;
    }
    free(job);
    job_sockets_close(&received->sockets);
}

int worker_run(void)
{
    struct job job;
    while (job_receive(JOB_CHANNEL_FD, &job.kind, &job.sockets)) {
        if (job.kind != JOB_SETTINGS)
            start_job(&job);
        else if (take_settings(job.sockets.data))
            job_sockets_close(&job.sockets);
        else
            break;
    }
    /* Other threads still use OpenSSL, so its exit handlers must not run. */
    _exit(0);
}
