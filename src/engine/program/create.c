/* `run --detach`, with every option. */
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/program/environment.h"
#include "engine/program/images.h"
#include "engine/program/labels.h"
#include "engine/program/program.h"
#include "engine/program/warnings.h"
#include "state/programs.h"
#include "wire/attach.h"

enum {
    /* In ordinary deadlines: a first boot may fetch a kernel or an init. */
    RUN_PATIENCE = 4,
    LABEL_MAX = 100000,
};

static const char *const same_in_all[][2] = {
    { "mounts", "mount" },   { "network", "network" },      { "publishedPorts", "publish" },
    { "capAdd", "cap-add" }, { "capDrop", "cap-drop" },     { "init", "init" },
    { "dns", "dns" },        { "dnsSearch", "dns-search" }, { "readonlyRootfs", "read-only" },
};

struct attempt {
    struct hutch__creation creation;
    struct hutch__path guest; /* its directory; empty if it is not to be mounted */
    struct hutch__hex mark;
    struct hutch__environment environment;
    struct hutch__buf output;
    struct hutch__buf errors;
};

static void attempt_clear(struct attempt *attempt)
{
    json_decref(HUTCH_TAKE(attempt->creation.labels));
    hutch__words_clear(&attempt->creation.words);
    hutch__environment_clear(&attempt->environment);
    hutch__buf_clear(&attempt->output);
    hutch__buf_clear(&attempt->errors);
}

static int check(const struct hutch__call *call, hutch_error **err)
{
    const json_t *options = call->options;
    HUTCH_TRY(hutch__cli_check_image(call, hutch__json_string(options, "image"), err));
    HUTCH_TRY(hutch__environment_check(call, err));
    return call->engine->dialect->check(call, err);
}

static int add_volumes(struct hutch__creation *creation, hutch_error **err)
{
    const struct hutch__call *call = creation->call;
    const json_t *sources = json_object_get(creation->blueprint->manifest, "sources");
    const char *source;
    json_t *value;
    json_object_foreach(json_object_get(call->options, "volumes"), source, value) {
        struct hutch__volume_target target = hutch__volume_target(json_string_value(value));
        const char *real = hutch__json_string(sources, source);
        if (!call->engine->dialect->add_bind(&creation->words, real, target.path.text,
                                             target.read_only))
            return hutch__refuse(
                call, "volumes",
                hutch__path(
                    "a path with ':' must be a directory's, and have no ',' or '='; rename '%s'",
                    real)
                    .text,
                err);
    }
    return 0;
}

static int add_labels(struct hutch__creation *creation, hutch_error **err)
{
    const char *key;
    json_t *value;
    json_object_foreach(creation->labels, key, value) {
        if (json_string_length(value) > LABEL_MAX)
            return hutch__fail(
                err, HUTCH_ELIMIT,
                "the options take over %d bytes as a label; shorten `command` or `labels`",
                LABEL_MAX);
        hutch__words_add(&creation->words, "--label=%s%s%s", key,
                         json_string_length(value) ? "=" : "", json_string_value(value));
    }
    return 0;
}

static int compose(struct attempt *attempt, hutch_error **err)
{
    struct hutch__creation *creation = &attempt->creation;
    const struct hutch__call *call = creation->call;
    const struct hutch__dialect *dialect = call->engine->dialect;
    struct hutch__words *words = &creation->words;
    HUTCH_TRY(hutch__cli_begin(call, "run --detach", words, err));
    hutch__words_add(words, "--name=%s", creation->blueprint->name);
    for (size_t i = 0; i < HUTCH_COUNT(same_in_all); i++)
        hutch__words_add_option(words, call->options, same_in_all[i][0], same_in_all[i][1]);
    const char *user = hutch__json_string(call->options, "user");
    if (user)
        hutch__words_add(words, "--user=%s", hutch__engine_user(call->engine, user).text);
    HUTCH_TRY(add_volumes(creation, err));
    bool mounted = *attempt->guest.text &&
                   dialect->add_bind(words, attempt->guest.text, HUTCH_GUEST_MOUNT, true);

    /* Apple's own time is in whole seconds, which would leave the order of a listing to chance. */
    json_auto_t *manifest = hutch__json_copy(creation->blueprint->manifest);
    creation->labels = hutch__json_copy(creation->blueprint->labels);
    if (json_object_set_new(manifest, "createdAt", json_string(hutch__timestamp_now().text)) < 0 ||
        json_object_update_new(creation->labels,
                               json_pack("{sssoss}", HUTCH_ATTEMPT_LABEL, attempt->mark.text,
                                         HUTCH_MANIFEST_LABEL, hutch__label_encode(manifest),
                                         HUTCH_GUEST_LABEL, mounted ? "true" : "false")) < 0)
        return hutch__fail_memory(err);
    HUTCH_TRY(dialect->add_options(creation, err));
    HUTCH_TRY(add_labels(creation, err));
    HUTCH_TRY(hutch__environment_prepare(&attempt->environment, call, words, err));

    hutch__words_add(words, "--");
    hutch__words_add(words, "%s", hutch__json_string(call->options, "image"));
    const json_t *command = json_object_get(call->options, "command");
    for (size_t i = 0; i < json_array_size(command); i++)
        hutch__words_add(words, "%s", json_string_value(json_array_get(command, i)));
    return 0;
}

/* Whether `run` failed because the daemon cannot see our files. */
static bool lacks_guest(const struct attempt *attempt)
{
    return *attempt->guest.text &&
           strstr(hutch__buf_text(&attempt->errors), hutch__guests[0]->hash);
}

static bool cannot_limit(const struct attempt *attempt)
{
    return attempt->creation.tries_default_limit &&
           hutch__run_blames_limits(hutch__buf_text(&attempt->errors));
}

/* A `run` that fails to start its container leaves it. Not cancellable: it cleans up after a
 * cancel. */
static void remove_leftover(const struct attempt *attempt, int failure)
{
    struct hutch__call call = *attempt->creation.call;
    call.cancel = NULL;
    bool useless = failure == HUTCH_EIMAGE || failure == HUTCH_EUNSUPPORTED ||
                   lacks_guest(attempt) || cannot_limit(attempt);
    HUTCH_AUTO_CONTAINER(container);
    if (hutch__cli_find(&call, attempt->creation.blueprint->name, &container, NULL) == 0 &&
        strcmp(hutch__json_string_or(container.labels, HUTCH_ATTEMPT_LABEL, ""),
               attempt->mark.text) == 0 &&
        hutch__cli_stop(&call, &container, 0, NULL) == 0 &&
        (useless || hutch__json_flag(call.options, "deleteOnDestroy")))
        hutch__cli_remove(&call, &container, NULL);
}

static int run(struct attempt *attempt, hutch_error **err)
{
    const struct hutch__call *call = attempt->creation.call;
    attempt_clear(attempt);
    hutch__error_clear(err);
    HUTCH_TRY(compose(attempt, err));
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&attempt->environment.program);
    if (!env)
        return hutch__fail_memory(err);
    struct hutch__subprocess process = { .env = env,
                                         .fds = &attempt->environment.file,
                                         .fd_count = attempt->environment.file >= 0,
                                         .timeout_ms = call->timeout_ms * RUN_PATIENCE,
                                         .output = &attempt->output,
                                         .errors = &attempt->errors };
    int r = hutch__cli_run(call, &attempt->creation.words, process, err);
    const char *warning = hutch__buf_text(&attempt->errors);
    if (r == 0 && hutch__run_dropped_option(call->options, warning))
        r = hutch__fail(err, strstr(warning, "platform") ? HUTCH_EIMAGE : HUTCH_EUNSUPPORTED,
                        "the %s engine did not honour an option, so remove that one: %.*s",
                        call->engine->name, (int)attempt->errors.length - 1, warning);
    if (r < 0 && r != HUTCH_EIN_USE && r != HUTCH_EENGINE_UNAVAILABLE)
        remove_leftover(attempt, r);
    return r;
}

static int run_with_remedies(struct attempt *attempt, hutch_error **err)
{
    const struct hutch__call *call = attempt->creation.call;
    bool pulled = call->engine->dialect->run_pulls;
    for (;;) {
        int r = run(attempt, err);
        if (r == HUTCH_EIMAGE && !pulled) {
            pulled = true;
            hutch__error_clear(err);
            HUTCH_TRY(hutch__cli_pull(call, hutch__json_string(call->options, "image"), NULL, err));
        } else if (r == HUTCH_EENGINE_FAILED && lacks_guest(attempt)) {
            attempt->guest.text[0] = '\0';
        } else if (r == HUTCH_EENGINE_FAILED && cannot_limit(attempt)) {
            attempt->creation.tries_default_limit = false;
        } else if (r == HUTCH_EIMAGE) {
            return hutch__wrap(err, r, "the image lacks the platform asked for; choose another");
        } else {
            return hutch__error_add_remedy(
                err, r,
                "check the sandbox's options, above all `image`, `memory` and `workingDir`");
        }
    }
}

int hutch__cli_create(const struct hutch__call *call, const struct hutch__create_request *blueprint,
                      struct hutch__container *out, hutch_error **err)
{
    const struct hutch__dialect *dialect = call->engine->dialect;
    HUTCH_CLEANUP(attempt_clear)
    struct attempt attempt = { { call, blueprint }, .environment.file = -1 };
    HUTCH_TRY(check(call, err));
    attempt.creation.tries_default_limit =
        !json_object_get(call->options, "pidsLimit") &&
        !hutch__engine_support(call->engine, "pidsLimit")->refusal;
    HUTCH_TRY(hutch__random_hex(&attempt.mark, 16, err));
    json_auto_t *image = NULL;
    if (dialect->run_pulls) {
        /* Composed once beforehand, so that no refusal comes after a pull. */
        HUTCH_TRY(compose(&attempt, err));
        HUTCH_TRY(
            hutch__cli_ensure_image(call, hutch__json_string(call->options, "image"), &image, err));
        attempt.creation.image_user = dialect->read_image_user(image);
    }
    HUTCH_TRY(hutch__program_write_out(hutch__guests[0], call->home.text, &attempt.guest, err));
    HUTCH_TRY(run_with_remedies(&attempt, err));

    /* All that an inspect would tell is known. */
    const char *printed = hutch__buf_text(&attempt.output);
    struct hutch__path id = hutch__path("%.*s", (int)strcspn(printed, "\n"), printed);
    struct hutch__timestamp now = hutch__timestamp_now();
    bool is_id = hutch__text_matches(id.text, "[A-Za-z0-9][A-Za-z0-9_.-]{0,127}");
    struct hutch__inspect_result made = { blueprint->name, is_id ? id.text : blueprint->name,
                                          now.text, .labels = attempt.creation.labels,
                                          .running = true };
    return hutch__container_from(&made, out, err);
}
