#include "programs/gateway/front/supervisor.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/process/child.h"
#include "base/process/words.h"

/* A server may still echo a value that has been replaced, so the worker gets the last few. */
enum { KEPT_VALUES = 4 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t policy_arrived = PTHREAD_COND_INITIALIZER;
static const char *program_path;
static json_t *policy;
static json_t *values;
static struct hutch__child worker = { .in = -1, .out = -1, .errors = -1 };
static int channel = -1;

void supervisor_init(const char *program)
{
    program_path = program;
    values = json_object();
}

static struct job_sockets send_job(enum job_kind kind)
{
    struct job_sockets sockets = NO_JOB_SOCKETS;
    if (channel >= 0 && !job_send(channel, kind, &sockets) &&
        (errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN))
        hutch__close(&channel);
    return sockets;
}

/* A worker that has not taken the new settings must not go on with the old ones, so it is ended. */
static void send_settings(void)
{
    json_auto_t *settings = json_pack("{sO sO}", "policy", policy, "values", values);
    AUTO_JOB_SOCKETS sockets = send_job(JOB_SETTINGS);
    int socket = sockets.data;
    char byte;
    if (socket < 0 || json_dumpfd(settings, socket, JSON_COMPACT) < 0 ||
        shutdown(socket, SHUT_WR) < 0 || read(socket, &byte, 1) != 0)
        hutch__close(&channel);
}

/* The worker's environment has only what the policy gives it. */
static void start_worker(void)
{
    hutch__child_clear(&worker);
    HUTCH_AUTO_WORDS(variables);
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(policy, "environment"), name, value)
        hutch__words_add(&variables, "%s=%s", name, json_string_value(value));
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&variables);
    int ends[2];
    if (!env || hutch__socket_pair(ends) < 0)
        return;
    channel = ends[0];
    struct hutch__launch launch = { .argv = (const char *[]){ program_path, "work", NULL },
                                    .env = env,
                                    .fds = &ends[1],
                                    .fd_count = 1 };
    hutch__child_start(&worker, &launch, NULL);
    close(ends[1]);
    send_settings();
}

struct job_sockets supervisor_start_job(enum job_kind kind)
{
    pthread_mutex_lock(&mutex);
    while (!policy)
        pthread_cond_wait(&policy_arrived, &mutex);
    struct job_sockets sockets = send_job(kind);
    if (channel < 0) {
        start_worker();
        sockets = send_job(kind);
    }
    pthread_mutex_unlock(&mutex);
    return sockets;
}

static bool set_value(const char *name, json_t *value, bool *changed)
{
    if (!json_object_get(values, name))
        json_object_set_new(values, name, json_array());
    json_t *history = json_object_get(values, name);
    if (json_equal(json_array_get(history, json_array_size(history) - 1), value))
        return true;
    *changed = true;
    if (json_array_size(history) == KEPT_VALUES)
        json_array_remove(history, 0);
    return json_array_append(history, value) == 0;
}

bool supervisor_update(const json_t *message)
{
    pthread_mutex_lock(&mutex);
    bool succeeded = true;
    bool changed = false;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(message, "values"), name, value)
        succeeded = set_value(name, value, &changed) && succeeded;
    json_object_foreach(json_object_get(message, "defaults"), name, value) {
        if (!json_array_size(json_object_get(values, name)))
            succeeded = set_value(name, value, &changed) && succeeded;
    }
    if (!policy) {
        policy = json_incref(json_object_get(message, "policy"));
        pthread_cond_broadcast(&policy_arrived);
    }
    if (changed && channel >= 0)
        send_settings();
    pthread_mutex_unlock(&mutex);
    return succeeded;
}
