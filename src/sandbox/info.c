/* The public calls that describe one sandbox, or list all the sandboxes of an engine. */
#include <string.h>

#include "base/cancel.h"
#include "base/text.h"
#include "egress/fence.h"
#include "egress/files.h"
#include "egress/summary.h"
#include "link/exchange.h"
#include "sandbox/open.h"
#include "sandbox/ownership.h"
#include "sandbox/record.h"

enum { CPU_SAMPLE_MS = 100 };

struct hutch_info {
    json_t *fields;
    struct hutch__spec *spec;
};

static void info_clear(hutch_info *info)
{
    json_decref(info->fields);
    hutch__spec_free(info->spec);
}

void hutch_info_free(hutch_info *info)
{
    if (info)
        info_clear(info);
    free(info);
}

HUTCH_DEFINE_AUTO(hutch_info)

/* A container that Mastra's class created has no manifest, so the option `labels` is read back from
 * the container's labels, without those that mark a sandbox. */
static json_t *describe_config(const struct hutch__spec *spec,
                               const struct hutch__container *container)
{
    json_auto_t *config = hutch__spec_to_json(spec);
    if (container->manifest || !container->labels || spec->labels.count)
        return HUTCH_TAKE(config);
    json_auto_t *labels = json_object();
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)container->labels, key, value) {
        if (!hutch__text_starts_with(key, "mastra.sandbox") &&
            !hutch__text_starts_with(key, "hutch.") && json_object_set(labels, key, value) < 0)
            return NULL;
    }
    if (!labels || (json_object_size(labels) && json_object_set(config, "labels", labels) < 0))
        return NULL;
    return HUTCH_TAKE(config);
}

static json_t *describe(const struct hutch__call *call, const struct hutch__spec *spec,
                        const struct hutch__container *container, hutch_status status)
{
    const struct hutch__engine *engine = call->engine;
    HUTCH_AUTO_BUF struct hutch__buf network = { 0 };
    hutch__network_summarize(engine, spec, hutch__container_lacks_fence(container), &network);
    /* clang-format off */
    return json_pack("{ss ss ss ss ss ss ss ss ss ss sb so s{}}",
                     "id", spec->id,
                     "name", engine->sandbox_name,
                     "provider", engine->provider,
                     "status", hutch_status_name(status),
                     "createdAt", container->created_at ? container->created_at : "",
                     "containerId", container->id ? container->id : container->name,
                     "containerName", container->name,
                     "engine", engine->name,
                     "transport", spec->wants_exec_transport ? "exec" : "link",
                     "network", hutch__buf_text(&network),
                     "ephemeral", hutch__record_says_ephemeral(call, container),
                     "config", describe_config(spec, container),
                     "resources");
    /* clang-format on */
}

static int set_text(json_t *fields, const char *key, const char *text, hutch_error **err)
{
    if (json_object_set_new(fields, key, hutch__json_text(text, strlen(text))) < 0)
        return hutch__fail_memory(err);
    return 0;
}

static int read_usage(struct hutch__link *link, const hutch_cancel *cancel,
                      struct hutch__usage *out, hutch_error **err)
{
    HUTCH_AUTO_REQUEST struct hutch__request request = { .kind = HUTCH_REQUEST_USAGE,
                                                         .limit_ms = hutch__link_timeout_ms(link) };
    HUTCH_TRY(hutch__cancel_check(cancel, err));
    HUTCH_TRY(hutch__exchange(link, &request, err));
    struct hutch__reader answer = hutch__request_answer(&request);
    if (!hutch__usage_read(&answer, out))
        return hutch__fail(err, HUTCH_ELINK_LOST, "the guest's usage report is incomplete");
    return 0;
}

static double round_to_tenths(double value)
{
    return (double)(uint64_t)(HUTCH_MIN(value, 1e15) * 10 + 0.5) / 10;
}

static int add_resource_usage(hutch_sandbox *sandbox, const struct hutch__call *call,
                              const struct hutch__container *container, json_t *fields,
                              hutch_error **err)
{
    HUTCH_AUTO_ROUTE route = { 0 };
    struct hutch__usage before;
    struct hutch__usage after;
    HUTCH_TRY(hutch__sandbox_connect(sandbox, call, container, &route, err));
    struct hutch__link *link = route.link;
    if (!link)
        return set_text(fields, "transport", "exec", err);
    HUTCH_TRY(read_usage(link, call->cancel, &before, err));
    HUTCH_TRY(hutch__cancel_sleep(call->cancel, CPU_SAMPLE_MS, err));
    HUTCH_TRY(read_usage(link, call->cancel, &after, err));
    bool advanced = after.clock_us > before.clock_us && after.cpu_us > before.cpu_us;
    double busy = advanced ? (double)(after.cpu_us - before.cpu_us) /
                                 (double)(after.clock_us - before.clock_us)
                           : 0;
    json_t *figures = json_pack(
        "{sI sf sf sf}", "memoryMB", (json_int_t)(after.memory_limit_bytes >> 20), "memoryUsedMB",
        round_to_tenths((double)after.memory_used_bytes / (1 << 20)), "cpuCores",
        after.cpu_limit_millicores / 1000.0, "cpuPercent", round_to_tenths(busy * 100));
    return json_object_set_new(fields, "resources", figures) < 0 ? hutch__fail_memory(err) : 0;
}

/* Combines the status that the object last had with what the engine says about the container
 * now. */
static hutch_status status_of(hutch_status object_status, const struct hutch__container *container)
{
    bool changing = object_status == HUTCH_STATUS_STARTING ||
                    object_status == HUTCH_STATUS_STOPPING ||
                    object_status == HUTCH_STATUS_DESTROYING;
    if (changing || object_status == HUTCH_STATUS_DESTROYED)
        return object_status;
    if (container->running)
        return HUTCH_STATUS_RUNNING;
    if (object_status == HUTCH_STATUS_ERROR ||
        (object_status == HUTCH_STATUS_PENDING && !hutch__container_exists(container)))
        return object_status;
    return HUTCH_STATUS_STOPPED;
}

/* Makes a copy of the object's spec with the idle timeout that the sandbox has now. */
static int current_spec(const struct hutch__call *call, const struct hutch__container *container,
                        struct hutch__spec **out, hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    uint64_t timeout_ms = spec->idle_timeout_ms;
    if (hutch__container_exists(container))
        HUTCH_TRY(hutch__record_idle_timeout_ms(call, container->name, &timeout_ms, err));
    if (timeout_ms == spec->idle_timeout_ms)
        return hutch__spec_copy(spec, out, err);
    return hutch__spec_with_number(spec, &spec->idle_timeout_ms, timeout_ms, out, err);
}

int hutch_sandbox_info(hutch_sandbox *sandbox, hutch_info **out, hutch_cancel *cancel,
                       hutch_error **err)
{
    struct hutch__call call;
    HUTCH_AUTO_CONTAINER(container);
    HUTCH_TRY(hutch__sandbox_call(sandbox, cancel, &call, err));
    HUTCH_TRY(hutch__sandbox_find_container(sandbox, &call, &container, err));
    container.name = sandbox->container_name;
    struct hutch__timestamp made_at = hutch__timestamp(sandbox->made_at_us);
    if (!container.created_at)
        container.created_at = made_at.text;
    hutch_status status = status_of(hutch_sandbox_status(sandbox), &container);

    HUTCH_AUTO(hutch_info) info = calloc(1, sizeof(*info));
    if (!info)
        return hutch__fail_memory(err);
    HUTCH_TRY(current_spec(&call, &container, &info->spec, err));
    info->fields = describe(&call, info->spec, &container, status);
    if (!info->fields)
        return hutch__fail_memory(err);
    if (hutch__spec_has_gateway(call.spec))
        HUTCH_TRY(set_text(info->fields, "egressLog",
                           hutch__egress_path(&call, container.name, HUTCH_EGRESS_LOG).text, err));
    if (status == HUTCH_STATUS_RUNNING) {
        int r = add_resource_usage(sandbox, &call, &container, info->fields, err);
        /* If the sandbox has stopped meanwhile, the answer simply has no usage in it. */
        if (r < 0 && r != HUTCH_ELINK_LOST)
            return hutch__wrap(err, r, "cannot measure sandbox '%.200s'", call.spec->id);
        hutch__error_clear(err);
    }
    *out = HUTCH_TAKE(info);
    return 0;
}

struct sandbox_list {
    struct hutch__call call;
    hutch_info *items; /* from the oldest to the newest */
    size_t count;
    size_t capacity;
};

static void sandbox_list_clear(struct sandbox_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        info_clear(&list->items[i]);
    free(list->items);
}

/* On success the list owns what `info` held, and `info` is empty. */
static int insert_by_age(struct sandbox_list *list, hutch_info *info, hutch_error **err)
{
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        hutch_info *items = realloc(list->items, capacity * sizeof(*items));
        if (!items)
            return hutch__fail_memory(err);
        list->items = items;
        list->capacity = capacity;
    }
    size_t place = list->count++;
    const char *created_at = hutch_info_created_at(info);
    for (; place && strcmp(hutch_info_created_at(&list->items[place - 1]), created_at) > 0; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = *info;
    *info = (hutch_info){ 0 };
    return 0;
}

static hutch_status listed_status(const struct hutch__container *container)
{
    if (!hutch__container_exists(container))
        return HUTCH_STATUS_ERROR;
    if (container->running)
        return HUTCH_STATUS_RUNNING;
    return container->pending ? HUTCH_STATUS_STARTING : HUTCH_STATUS_STOPPED;
}

static int add_to_list(void *context, const struct hutch__container *container, hutch_error **err)
{
    struct sandbox_list *list = context;
    const char *id = hutch__container_exists(container) ? hutch__container_sandbox_id(container)
                                                        : container->name;
    if (!id)
        return 0;
    HUTCH_CLEANUP(info_clear) hutch_info info = { 0 };
    /* A record that cannot be read must not hide the other sandboxes, so its error is listed. */
    HUTCH_AUTO_RECORD(record);
    HUTCH_AUTO(hutch_error) record_error = NULL;
    if (hutch__record_read(list->call.home.text, id, &record, &record_error) == HUTCH_ENOMEM)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__spec_of_container(&list->call, container, id, &record, NULL, &info.spec, err));
    /* The engine could not describe the container, so its image is not known. The spec has the
     * default image, which is removed so that the list does not show a guess. */
    if (!hutch__container_exists(container)) {
        HUTCH_AUTO(hutch__spec) guessed = HUTCH_TAKE(info.spec);
        HUTCH_TRY(hutch__spec_with_text(guessed, &guessed->image.reference, NULL, &info.spec, err));
    }
    hutch_status status = record_error ? HUTCH_STATUS_ERROR : listed_status(container);
    info.fields = describe(&list->call, info.spec, container, status);
    if (!info.fields)
        return hutch__fail_memory(err);
    const hutch_error *error = container->error ? container->error : record_error;
    if (error)
        HUTCH_TRY(set_text(info.fields, "error", hutch_error_message(error), err));
    return insert_by_age(list, &info, err);
}

int hutch_sandbox_list(const hutch_config *config,
                       void (*visit)(void *user_data, const hutch_info *info), void *user_data,
                       hutch_error **err)
{
    HUTCH_AUTO(hutch__spec) spec = NULL;
    HUTCH_CLEANUP(sandbox_list_clear) struct sandbox_list list = { 0 };
    HUTCH_TRY(hutch__config_call(config, &spec, &list.call, err));
    HUTCH_TRY(list.call.engine->list(&list.call, add_to_list, &list, err));
    for (size_t i = 0; i < list.count; i++)
        visit(user_data, &list.items[i]);
    return 0;
}

const char *hutch_info_id(const hutch_info *info)
{
    return info->spec->id;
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
    return info->spec->image.reference ? info->spec->image.reference : "";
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
