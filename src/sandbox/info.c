/* What is known about one sandbox, or about all of an engine's. */
#include <string.h>

#include "base/cancel.h"
#include "link/exchange.h"
#include "sandbox/egress.h"
#include "sandbox/instructions.h"
#include "sandbox/open.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"

enum { CPU_SAMPLE_MS = 100 };

struct hutch_info {
    json_t *fields;
};

static json_t *describe(const struct hutch__call *call, const json_t *options,
                        const struct hutch__container *container, hutch_status status)
{
    const struct hutch__engine *engine = call->engine;
    return json_pack("{ss ss ss ss ss ss ss ss ss ss sb so s{}}", "id",
                     hutch__json_string(options, "id"), "name", engine->sandbox_name, "provider",
                     engine->provider, "status", hutch_status_name(status), "createdAt",
                     container->created_at ? container->created_at : "", "containerId",
                     container->id ? container->id : container->name, "containerName",
                     container->name, "engine", engine->name, "transport",
                     hutch__wants_plain(options) ? "exec" : "link", "network",
                     hutch__network_summary(engine, options), "ephemeral",
                     hutch__record_says_ephemeral(call, container), "config",
                     hutch__options_redact(options), "resources");
}

static int sample(struct hutch__link *link, const hutch_cancel *cancel, struct hutch__usage *out,
                  hutch_error **err)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_USAGE,
                                                         .limit_ms =
                                                             hutch__link_patience_ms(link) };
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    HUTCH_TRY(hutch__exchange(link, &request, err));
    struct hutch__reader answer = hutch__request_answer(&request);
    if (!hutch__usage_read(&answer, out))
        return hutch__fail(err, HUTCH_ELINK_LOST, "the guest's figures are incomplete");
    return 0;
}

static double tenths(double value)
{
    return (double)(uint64_t)(HUTCH_MIN(value, 1e15) * 10 + 0.5) / 10;
}

static int measure(hutch_sandbox *sandbox, const struct hutch__call *call,
                   const struct hutch__container *container, json_t *fields, hutch_error **err)
{
    HUTCH_AUTO_ROUTE route = { 0 };
    struct hutch__usage before;
    struct hutch__usage after;
    HUTCH_TRY(hutch__sandbox_reach(sandbox, call, container, &route, err));
    struct hutch__link *link = route.link;
    if (!link)
        return json_object_set_new(fields, "transport", json_string("exec")) < 0
                   ? hutch__fail_memory(err)
                   : 0;
    HUTCH_TRY(sample(link, call->cancel, &before, err));
    HUTCH_TRY(hutch__cancel_sleep(call->cancel, CPU_SAMPLE_MS, err));
    HUTCH_TRY(sample(link, call->cancel, &after, err));
    bool advanced = after.clock_us > before.clock_us && after.cpu_us > before.cpu_us;
    double busy = advanced ? (double)(after.cpu_us - before.cpu_us) /
                                 (double)(after.clock_us - before.clock_us)
                           : 0;
    json_t *figures =
        json_pack("{sI sf sf sf}", "memoryMB", (json_int_t)(after.memory_limit_bytes >> 20),
                  "memoryUsedMB", tenths((double)after.memory_used_bytes / (1 << 20)), "cpuCores",
                  after.cpu_limit_millicores / 1000.0, "cpuPercent", tenths(busy * 100));
    return json_object_set_new(fields, "resources", figures) < 0 ? hutch__fail_memory(err) : 0;
}

static hutch_status status_of(hutch_status seen, const struct hutch__container *container)
{
    bool changing = seen == HUTCH_STATUS_STARTING || seen == HUTCH_STATUS_STOPPING ||
                    seen == HUTCH_STATUS_DESTROYING;
    if (changing || seen == HUTCH_STATUS_DESTROYED)
        return seen;
    if (container->running)
        return HUTCH_STATUS_RUNNING;
    if (seen == HUTCH_STATUS_ERROR || (seen == HUTCH_STATUS_PENDING && !container->document))
        return seen;
    return HUTCH_STATUS_STOPPED;
}

/* The object's options, with the idle timeout that the sandbox has now. */
static json_t *current_options(const struct hutch__call *call,
                               const struct hutch__container *container)
{
    json_auto_t *options = hutch__json_copy(call->options);
    if (!container->document)
        return HUTCH_TAKE(options);
    json_int_t stored_ms = (json_int_t)hutch__record_idle_timeout(call, container->name);
    if (stored_ms == json_integer_value(json_object_get(options, "idleTimeout")))
        return HUTCH_TAKE(options);
    json_object_del(options, "idleTimeout");
    if (stored_ms && json_object_set_new(options, "idleTimeout", json_integer(stored_ms)) < 0)
        return NULL;
    return HUTCH_TAKE(options);
}

int hutch_sandbox_info(hutch_sandbox *sandbox, hutch_info **out, hutch_cancel *cancel,
                       hutch_error **err)
{
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    HUTCH_TRY(hutch__find_owned(sandbox, &call, &container, err));
    container.name = sandbox->container_name;
    struct hutch__timestamp made_at = hutch__timestamp(sandbox->made_at_us);
    container.created_at = container.created_at ? container.created_at : made_at.text;
    hutch_status status = status_of(hutch_sandbox_status(sandbox), &container);
    json_auto_t *options = current_options(&call, &container);
    json_auto_t *fields = describe(&call, options, &container, status);
    struct hutch__path log = hutch__egress_log(&call, container.name);
    if (!fields || (json_array_size(json_object_get(sandbox->options, "allowHosts")) &&
                    json_object_set_new(fields, "egressLog",
                                        hutch__json_text(log.text, strlen(log.text))) < 0))
        return hutch__fail_memory(err);
    int r = status == HUTCH_STATUS_RUNNING ? measure(sandbox, &call, &container, fields, err) : 0;
    /* A sandbox that stops meanwhile has no figures. */
    if (r < 0 && r != HUTCH_ELINK_LOST)
        return hutch__wrap(err, r, "cannot measure sandbox '%.200s'", hutch_sandbox_id(sandbox));
    hutch__error_clear(err);
    *out = malloc(sizeof(**out));
    if (!*out)
        return hutch__fail_memory(err);
    (*out)->fields = HUTCH_TAKE(fields);
    return 0;
}

struct listing {
    struct hutch__call call;
    json_t *found;
};

static int add_in_order(void *context, const struct hutch__container *container, hutch_error **err)
{
    const struct listing *listing = context;
    const char *id = container->document ? hutch__container_owner(container) : container->name;
    if (!id)
        return 0;
    hutch_status status = container->running   ? HUTCH_STATUS_RUNNING
                          : container->pending ? HUTCH_STATUS_STARTING
                                               : HUTCH_STATUS_STOPPED;
    json_auto_t *options = hutch__options_of(&listing->call, container, id);
    if (!container->document)
        json_object_del(options, "image");
    json_t *fields = describe(&listing->call, options, container,
                              container->document ? status : HUTCH_STATUS_ERROR);
    const char *problem = hutch_error_message(container->error);
    if (*problem &&
        json_object_set_new(fields, "error", hutch__json_text(problem, strlen(problem))) < 0) {
        json_decref(fields);
        return hutch__fail_memory(err);
    }
    size_t place = json_array_size(listing->found);
    while (fields && place &&
           strcmp(hutch__json_string(json_array_get(listing->found, place - 1), "createdAt"),
                  hutch__json_string(fields, "createdAt")) > 0)
        place--;
    return json_array_insert_new(listing->found, place, fields) < 0 ? hutch__fail_memory(err) : 0;
}

int hutch_sandbox_list(const hutch_config *config,
                       void (*visit)(void *user_data, const hutch_info *info), void *user_data,
                       hutch_error **err)
{
    json_auto_t *options = NULL;
    json_auto_t *found = json_array();
    struct listing listing = { .found = found };
    HUTCH_TRY(hutch__config_call(config, &options, &listing.call, err));
    HUTCH_TRY(listing.call.engine->list(&listing.call, add_in_order, &listing, err));
    for (size_t i = 0; i < json_array_size(found); i++)
        visit(user_data, &(hutch_info){ json_array_get(found, i) });
    return 0;
}

const char *hutch_info_id(const hutch_info *info)
{
    return hutch__json_string(info->fields, "id");
}

hutch_status hutch_info_status(const hutch_info *info)
{
    hutch_status status = HUTCH_STATUS_PENDING;
    while (strcmp(hutch_status_name(status), hutch__json_string(info->fields, "status")) != 0)
        status++;
    return status;
}

const char *hutch_info_image(const hutch_info *info)
{
    return hutch__json_string_or(json_object_get(info->fields, "config"), "image", "");
}

const char *hutch_info_container_id(const hutch_info *info)
{
    return hutch__json_string(info->fields, "containerId");
}

const char *hutch_info_created_at(const hutch_info *info)
{
    return hutch__json_string(info->fields, "createdAt");
}

static double resource(const hutch_info *info, const char *key)
{
    const json_t *value = json_object_get(json_object_get(info->fields, "resources"), key);
    return value ? json_number_value(value) : -1;
}

double hutch_info_memory_mb(const hutch_info *info)
{
    return resource(info, "memoryMB");
}

double hutch_info_memory_used_mb(const hutch_info *info)
{
    return resource(info, "memoryUsedMB");
}

double hutch_info_cpu_cores(const hutch_info *info)
{
    return resource(info, "cpuCores");
}

double hutch_info_cpu_percent(const hutch_info *info)
{
    return resource(info, "cpuPercent");
}

int hutch_info_to_json(const hutch_info *info, char **out, hutch_error **err)
{
    return hutch__json_dump(info->fields, out, err);
}

void hutch_info_free(hutch_info *info)
{
    if (info)
        json_decref(info->fields);
    free(info);
}
