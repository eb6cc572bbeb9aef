#include "programs/gateway/worker/log.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"

enum { LOG_MAX_BYTES = 1 << 20 };

static void append_line(const struct policy *policy, struct hutch__buf *line)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    hutch__buf_printf(line, "\n");
    pthread_mutex_lock(&mutex);
    HUTCH_AUTO_CLOSE int log =
        open(policy->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (hutch__write_all(log, line->data, line->length) == 0 &&
        lseek(log, 0, SEEK_CUR) > LOG_MAX_BYTES)
        rename(policy->log_path, hutch__path("%s.old", policy->log_path).text);
    pthread_mutex_unlock(&mutex);
}

void log_allowed(const struct policy *policy, const struct hutch__host *host, const char *detail)
{
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    hutch__buf_printf(&line, "%s allowed %s port %u%s", hutch__timestamp_now().text, host->name,
                      host->port, detail);
    append_line(policy, &line);
}

void log_refused(const struct policy *policy, const struct hutch__host *host,
                 const struct refusal *refusal)
{
    HUTCH_AUTO_BUF struct hutch__buf line = { 0 };
    hutch__buf_printf(&line, "%s ", hutch__timestamp_now().text);
    refusal_describe(refusal, host, &line);
    append_line(policy, &line);
}
