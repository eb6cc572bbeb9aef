#include "programs/gateway/secrets/values.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static json_t *current;

void values_replace(json_t *values)
{
    pthread_mutex_lock(&mutex);
    json_decref(current);
    current = json_incref(values);
    pthread_mutex_unlock(&mutex);
}

json_t *values_get(void)
{
    pthread_mutex_lock(&mutex);
    json_t *values = json_incref(current);
    pthread_mutex_unlock(&mutex);
    return values;
}
