#include "engine/program/build.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/program/driver/driver.h"
#include "engine/program/driver/environment.h"
#include "engine/program/driver/images.h"

enum { COPY_NAME_DIGITS = 16 };

int hutch__build_add_arguments(const struct hutch__build_plan *plan, bool may_set_proxies,
                               struct hutch__words *words, struct hutch__words *variables,
                               hutch_error **err)
{
    const char *name;
    json_t *value;
    json_object_foreach(plan->arguments, name, value) {
        bool steers_builder = false;
        bool is_proxy =
            hutch__text_ends_with(name, "_proxy") || hutch__text_ends_with(name, "_PROXY");
        if (!is_proxy || !may_set_proxies)
            HUTCH_TRY(hutch__variable_steers_program(name, &steers_builder, err));
        if (steers_builder || !variables) {
            hutch__words_add(words, "--build-arg=%s=%s", name, json_string_value(value));
        } else {
            hutch__words_add(words, "--build-arg=%s", name);
            hutch__words_add(variables, "%s=%s", name, json_string_value(value));
        }
    }
    return 0;
}

void hutch__build_add_common_flags(const struct hutch__build_plan *plan, struct hutch__words *words)
{
    const hutch_build_options *options = plan->request->options;
    if (options->target)
        hutch__words_add(words, "--target=%s", options->target);
    if (options->flags & HUTCH_BUILD_NO_CACHE)
        hutch__words_add(words, "--no-cache");
}

/* These builders make a step's network themselves, and start the step at once, so there is no
 * moment at which hutch could install the fence. */
static int check_network(const struct hutch__call *call, const struct hutch__build_dialect *builder,
                         hutch_error **err)
{
    const struct hutch__network_spec *network = &call->spec->network;
    if (!builder->has_network_flag && network->kind != HUTCH_NETWORK_KIND_DEFAULT)
        return hutch__engine_refuse(call, err, "network",
                                    "its builder always has the default network; leave it out of "
                                    "the build, and give it to the sandbox");
    if (network->allowed_private.count && !network->allows_all_private)
        return hutch__engine_refuse(call, err, "allowPrivate",
                                    "its builder cannot open only some private addresses; give "
                                    "`--allow-private all` if you trust the Dockerfile");
    if (!hutch__network_closes_private(network))
        return 0;
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "the %s engine's builder cannot keep a step from this machine, your LAN or "
                       "a cloud's metadata service; give `--allow-private all` (`allowPrivate`) if "
                       "you trust the Dockerfile and its base images%s",
                       call->engine->name,
                       builder->has_network_flag ? ", or `--network none` if it needs no network"
                                                 : "");
}

static int check_spec(const struct hutch__call *call, const struct hutch__build_dialect *builder,
                      hutch_error **err)
{
    HUTCH_TRY(check_network(call, builder, err));
    return hutch__build_refuse_options(
        call, (const char *[]){ "dns", "dnsSearch", "runtime", NULL }, err);
}

/* The builder would pull them too, but without hutch's retries and its rules for short names and
 * for registries on the loopback. An image for a platform of its own is left to the builder. */
static int pull_missing_images(const struct hutch__call *call,
                               const struct hutch__dockerfile *dockerfile, hutch_error **err)
{
    for (size_t i = 0; i < dockerfile->images.count; i++) {
        const struct hutch__dockerfile_source *image = &dockerfile->images.items[i];
        if (!image->reference || image->platform)
            continue;
        struct hutch__spec spec = *call->spec;
        spec.image = (struct hutch__image_spec){ .reference = image->reference };
        struct hutch__call image_call = *call;
        image_call.spec = &spec;
        HUTCH_TRY(hutch__driver_prefetch(&image_call, err));
    }
    return 0;
}

/* Appends our own environment, except the names that `variables` already has. */
static int add_own_environment(struct hutch__words *variables, hutch_error **err)
{
    HUTCH_AUTO_WORDS(own);
    HUTCH_AUTO_FREE const char **given = hutch__words_array(variables);
    if (!given)
        return hutch__fail_memory(err);
    for (char *const *entry = hutch__environment(); *entry; entry++) {
        bool is_given = false;
        for (size_t i = 0; given[i] && !is_given; i++)
            is_given = strncmp(given[i], *entry, strcspn(*entry, "=") + 1) == 0;
        if (!is_given)
            hutch__words_add(&own, "%s", *entry);
    }
    hutch__words_extend(variables, &own);
    return 0;
}

static const char *name_prefix(const struct hutch__build_dialect *builder, const char *reference)
{
    return builder->local_prefix && !hutch__image_names_registry(reference) ? builder->local_prefix
                                                                            : "";
}

static int write_command(const struct hutch__call *call, const struct hutch__build_dialect *builder,
                         const struct hutch__build_plan *plan, struct hutch__words *words,
                         struct hutch__words *variables, hutch_error **err)
{
    const struct hutch__network_spec *network = &call->spec->network;
    HUTCH_TRY(hutch__engine_program_begin(call, builder->verb, words, err));
    call->engine->dialect->add_pull_flags(words, call->spec);
    const char *network_name =
        network->kind == HUTCH_NETWORK_KIND_DEFAULT ? builder->default_network : network->name;
    if (network_name)
        hutch__words_add(words, "--network=%s", network_name);
    hutch__build_add_common_flags(plan, words);
    HUTCH_TRY(hutch__build_add_arguments(
        plan, false, words, builder->reads_arguments_from_environment ? variables : NULL, err));
    hutch__words_add(words, "--tag=%s%s", name_prefix(builder, plan->request->reference),
                     plan->request->reference);
    return add_own_environment(variables, err);
}

static int add_file_flag(const struct hutch__build_dialect *builder, const char *path,
                         struct hutch__words *words, hutch_error **err)
{
    if (!builder->reads_file_as_csv || !strpbrk(path, ",\"\n")) {
        hutch__words_add(words, "--file=%s", path);
        return 0;
    }
    HUTCH_AUTO_BUF struct hutch__buf field = { 0 };
    for (; *path; path++)
        hutch__buf_printf(&field, "%s%c", *path == '"' ? "\"" : "", *path);
    hutch__words_add(words, "--file=\"%s\"", hutch__buf_text(&field));
    return field.failed ? hutch__fail_memory(err) : 0;
}

static void remove_copy(char **path)
{
    if (*path)
        unlink(*path);
    free(*path);
}

/* *copy receives the path of a file that the caller removes, if the builder gets such a copy. */
static int add_files(const struct hutch__call *call, const struct hutch__build_dialect *builder,
                     const struct hutch__build_plan *plan, struct hutch__words *words, char **copy,
                     hutch_error **err)
{
    const struct hutch__dockerfile *dockerfile = &plan->dockerfile;
    if (builder->needs_argument_labels && dockerfile->has_argument_labels) {
        struct hutch__hex random;
        HUTCH_TRY(hutch__random_hex(&random, COPY_NAME_DIGITS, err));
        *copy = hutch__text_format("%s/Dockerfile-%s", call->home.text, random.text);
        HUTCH_AUTO_FREE char *ignore_file =
            hutch__text_format("%s.dockerignore", plan->request->file);
        if (!*copy || !ignore_file)
            return hutch__fail_memory(err);
        HUTCH_TRY(
            hutch__file_write(*copy, dockerfile->text.data, dockerfile->text.length, 0600, err));
        if (access(ignore_file, F_OK) == 0)
            hutch__words_add(words, "--ignorefile=%s", ignore_file);
    }
    HUTCH_TRY(add_file_flag(builder, *copy ? *copy : plan->request->file, words, err));
    hutch__words_add(words, "%s", plan->request->directory);
    return 0;
}

/* A builder without heredocs takes their lines for instructions. */
static bool is_syntax_error(const struct hutch__buf *tail)
{
    const char *text = hutch__buf_text(tail);
    return strstr(text, "nknown instruction") || strstr(text, "FROM requires ");
}

/* The program's known errors do not apply here, since a step may print the same words. */
static int run_builder(const struct hutch__call *call, const struct hutch__build_dialect *builder,
                       const struct hutch__build_plan *plan, hutch_error **err)
{
    HUTCH_AUTO_WORDS(words);
    HUTCH_AUTO_WORDS(variables);
    HUTCH_TRY(write_command(call, builder, plan, &words, &variables, err));
    HUTCH_CLEANUP(remove_copy) char *copy = NULL;
    HUTCH_TRY(add_files(call, builder, plan, &words, &copy, err));
    HUTCH_AUTO_FREE const char **argv = hutch__words_array(&words);
    HUTCH_AUTO_FREE const char **env = hutch__words_array(&variables);
    if (!argv || !env)
        return hutch__fail_memory(err);
    HUTCH_AUTO_BUF struct hutch__buf tail = { 0 };
    struct hutch__subprocess process = hutch__build_process(plan, &tail);
    process.argv = argv;
    process.env = env;
    process.cancel_signal = builder->cancel_signal;
    int r = hutch__subprocess_run(&process, err);

    HUTCH_AUTO_FREE char *hint = NULL;
    if (plan->dockerfile.heredoc_line && builder->heredoc_needs && is_syntax_error(&tail))
        hint = hutch__text_format("line %zu of the Dockerfile has a heredoc, which needs %s",
                                  plan->dockerfile.heredoc_line, builder->heredoc_needs);
    return hutch__build_explain_failure(r, &tail, hint, err);
}

/* Podman prefers a pulled image that has an alias, such as docker.io/library/python for "python",
 * to the one that was built under that name. */
static int check_not_hidden(const struct hutch__call *call,
                            const struct hutch__build_dialect *builder, const char *reference,
                            const json_t *found, hutch_error **err)
{
    const char *prefix = name_prefix(builder, reference);
    if (!*prefix)
        return 0;
    HUTCH_AUTO_FREE char *full_name = hutch__text_format("%s%s", prefix, reference);
    if (!full_name)
        return hutch__fail_memory(err);
    json_auto_t *built = NULL;
    HUTCH_TRY(hutch__driver_find_image(call, full_name, &built, err));
    if (json_equal(json_object_get(built, "Id"), json_object_get(found, "Id")))
        return 0;
    return hutch__fail(err, HUTCH_EIN_USE,
                       "that name leads to a pulled image; use the new one as '%s', or choose "
                       "another name",
                       full_name);
}

int hutch__program_build(const struct hutch__call *call, const struct hutch__build_request *request,
                         hutch_error **err)
{
    const struct hutch__build_dialect *builder = call->engine->dialect->build;
    HUTCH_AUTO_BUILD_PLAN(plan);
    HUTCH_TRY(hutch__build_plan_make(&plan, call, request, err));
    HUTCH_TRY(check_spec(call, builder, err));
    /* An engine that is not running is reported here, and not as a build that has failed. */
    HUTCH_TRY(hutch__engine_program_call(call, call->engine->dialect->status, NULL, NULL, err));
    HUTCH_TRY(pull_missing_images(call, &plan.dockerfile, err));
    HUTCH_TRY(run_builder(call, builder, &plan, err));

    json_auto_t *image = NULL;
    HUTCH_TRY(hutch__driver_find_image(call, request->reference, &image, err));
    if (!image)
        return hutch__fail(err, HUTCH_EIMAGE,
                           "the builder did not store the image in the engine; if BUILDX_BUILDER "
                           "chooses another builder, unset it");
    HUTCH_TRY(check_not_hidden(call, builder, request->reference, image, err));
    if (request->options->on_image)
        call->engine->dialect->read_image(image, request->reference, request->options->on_image,
                                          request->options->user_data);
    return 0;
}
