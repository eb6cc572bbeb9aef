#include "engine/apple/images.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "config/values.h"
#include "engine/program/checkpoints/names.h"

/* A Mac runs amd64 through Rosetta. The program exists only for arm64, so the first pair is for the
 * tests' double. */
#ifdef __x86_64__
#define NATIVE_ARCH "amd64"
#define EMULATED_ARCH "arm64"
#else
#define NATIVE_ARCH "arm64"
#define EMULATED_ARCH "amd64"
#endif
#define NATIVE_PLATFORM "linux/" NATIVE_ARCH
#define EMULATED_PLATFORM "linux/" EMULATED_ARCH

/* `run` is built from the image's config alone. So ensure_image() adds this member to the config
 * when it has chosen the emulated platform. */
#define EMULATED_KEY "hutch.emulated"

enum { PLATFORM_SIZE = 128 };

/* "OS/ARCH" or "OS/ARCH/VARIANT". */
struct platform {
    char text[PLATFORM_SIZE];
};

/* ---- Platforms ---- */

static const char *default_platform(void)
{
    const char *value = getenv("CONTAINER_DEFAULT_PLATFORM");
    return value && *value ? value : NULL;
}

static bool is_platform_chosen(const struct hutch__spec *spec)
{
    return spec->platform.os || spec->platform.arch || default_platform();
}

static struct platform wanted_platform(const struct hutch__spec *spec)
{
    const struct hutch__platform_spec *given = &spec->platform;
    struct platform platform;
    if (given->text)
        snprintf(platform.text, sizeof(platform.text), "%s", given->text);
    else if (!given->os && !given->arch && default_platform())
        snprintf(platform.text, sizeof(platform.text), "%s", default_platform());
    else
        snprintf(platform.text, sizeof(platform.text), "%s/%s", given->os ? given->os : "linux",
                 given->arch ? given->arch : NATIVE_ARCH);
    return platform;
}

/* Gives one spelling to the platforms that the program takes for the same. */
static const char *usual_spelling(const char *platform)
{
    if (hutch__text_is_one_of(platform, "linux/aarch64", "linux/arm64/v8", "linux/arm64/8",
                              "linux/aarch64/v8", NULL))
        return "linux/arm64";
    if (hutch__text_is_one_of(platform, "linux/x86_64", "linux/x86-64", "linux/amd64/v1", NULL))
        return "linux/amd64";
    if (hutch__text_is_one_of(platform, "linux/arm", "linux/armhf", NULL))
        return "linux/arm/v7";
    return platform;
}

/* Returns the stored variant of an image for that platform, or NULL. `image` may be NULL. */
static json_t *find_variant(const json_t *image, const char *wanted)
{
    const json_t *variants = json_object_get(image, "variants");
    for (size_t i = 0; i < json_array_size(variants); i++) {
        const json_t *fields = json_object_get(json_array_get(variants, i), "platform");
        const char *variant = hutch__json_string_or(fields, "variant", "");
        struct platform platform;
        snprintf(platform.text, sizeof(platform.text), "%s/%s%s%s",
                 hutch__json_string_or(fields, "os", ""),
                 hutch__json_string_or(fields, "architecture", ""), *variant ? "/" : "", variant);
        if (strcmp(usual_spelling(platform.text), usual_spelling(wanted)) == 0)
            return json_array_get(variants, i);
    }
    return NULL;
}

/* A pull always names a platform, since otherwise the program downloads the image for every
 * platform. */
void hutch__apple_add_pull_flags(struct hutch__words *words, const struct hutch__spec *spec)
{
    hutch__words_add(words, "--platform=%s", wanted_platform(spec).text);
}

void hutch__apple_add_run_platform(struct hutch__run_command *command)
{
    const struct hutch__spec *spec = command->call->spec;
    struct hutch__words *words = &command->words;
    if (hutch__json_flag(command->image_config, EMULATED_KEY)) {
        hutch__words_add(words, "--platform=" EMULATED_PLATFORM);
        return;
    }
    /* In `run`, CONTAINER_DEFAULT_PLATFORM wins over --arch and --os, but not over --platform. */
    if (spec->platform.text || default_platform()) {
        hutch__words_add(words, "--platform=%s", wanted_platform(spec).text);
        return;
    }
    if (spec->platform.arch)
        hutch__words_add(words, "--arch=%s", spec->platform.arch);
    if (spec->platform.os)
        hutch__words_add(words, "--os=%s", spec->platform.os);
}

/* ---- Reading `image inspect` ---- */

void hutch__apple_read_image(const json_t *element, const char *reference, hutch_image_fn visit,
                             void *user_data)
{
    const json_t *config = json_object_get(element, "configuration");
    struct hutch__timestamp created =
        hutch__timestamp_in_utc(hutch__json_string(config, "creationDate"));
    hutch_image image = {
        .reference = reference ? reference : hutch__json_string(config, "name"),
        .digest = hutch__json_string_or(json_object_get(config, "descriptor"), "digest", ""),
        .pulled_at = created.text,
    };
    const json_t *variants = json_object_get(element, "variants");
    for (size_t i = 0; i < json_array_size(variants); i++) {
        const json_t *size = json_object_get(json_array_get(variants, i), "size");
        image.size_bytes += (uint64_t)json_integer_value(size);
    }
    visit(user_data, &image);
}

const json_t *hutch__apple_choose_variant(const json_t *element, const struct hutch__spec *spec)
{
    const json_t *variant = find_variant(element, wanted_platform(spec).text);
    return variant ? variant : find_variant(element, EMULATED_PLATFORM);
}

const json_t *hutch__apple_read_image_config(const json_t *element, const struct hutch__spec *spec)
{
    const json_t *variant = hutch__apple_choose_variant(element, spec);
    return json_object_get(json_object_get(variant, "config"), "config");
}

/* Whether the image was built or loaded on this Mac. A pulled one has a registry in its name, and
 * no name among its annotations. */
static bool is_local(const json_t *image)
{
    const json_t *config = json_object_get(image, "configuration");
    const json_t *annotations =
        json_object_get(json_object_get(config, "descriptor"), "annotations");
    const char *name = hutch__json_string_or(config, "name", "");
    return !hutch__image_names_registry(name) || hutch__is_snapshot_name(name) ||
           json_object_get(annotations, "com.apple.containerization.image.name");
}

/* ---- Pulling ---- */

static bool error_contains(const hutch_error *error, const char *words)
{
    return strstr(hutch_error_message(error), words) != NULL;
}

/* The program speaks only HTTPS unless it is told otherwise. Like Docker, hutch falls back to HTTP
 * for a registry on loopback, and for no other. */
static int pull_by_either_scheme(const struct hutch__call *call, const char *reference,
                                 hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = hutch__driver_run_pull(call, reference, NULL, &error);
    if (r == 0)
        return 0;
    if (!error_contains(error, "bad protocol version"))
        return hutch__error_copy(err, error);
    bool is_on_loopback;
    HUTCH_TRY(hutch__image_is_on_loopback(reference, &is_on_loopback, err));
    if (is_on_loopback)
        return hutch__driver_run_pull(call, reference, "--scheme=http", err);
    return hutch__fail(err, r,
                       "%s; the registry does not answer in HTTPS, so if it serves plain HTTP on a "
                       "network that you trust, run `container image pull --scheme http %s`",
                       hutch_error_message(error), reference);
}

/* The first message is for an image with several platforms, and the second for one with one. */
static bool says_platform_is_missing(const hutch_error *error)
{
    return error_contains(error, "unsupported platform ") ||
           error_contains(error, "does not support required platforms");
}

static int fail_without_platform(const char *reference, const char *platform, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EIMAGE,
                       "the image '%s' is not built for %s; choose another image or platform",
                       reference, platform);
}

static int pull_wanted_platform(const struct hutch__call *call, const char *reference,
                                bool *is_missing, hutch_error **err)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = pull_by_either_scheme(call, reference, &error);
    *is_missing = r < 0 && says_platform_is_missing(error);
    return r == 0 || *is_missing ? 0 : hutch__error_copy(err, error);
}

static int pull(const struct hutch__call *call, const char *reference, hutch_error **err)
{
    bool is_missing;
    HUTCH_TRY(pull_wanted_platform(call, reference, &is_missing, err));
    if (!is_missing)
        return 0;
    if (is_platform_chosen(call->spec))
        return fail_without_platform(reference, wanted_platform(call->spec).text, err);

    struct hutch__spec emulated_spec = *call->spec;
    emulated_spec.platform.arch = EMULATED_ARCH;
    struct hutch__call emulated_call = *call;
    emulated_call.spec = &emulated_spec;
    HUTCH_TRY(pull_wanted_platform(&emulated_call, reference, &is_missing, err));
    if (is_missing)
        return fail_without_platform(reference, NATIVE_PLATFORM " or " EMULATED_PLATFORM, err);
    return 0;
}

/* ---- Getting an image ready for `run` ---- */

static json_t *find_emulated_variant(const json_t *image, const struct hutch__spec *spec)
{
    return is_platform_chosen(spec) ? NULL : find_variant(image, EMULATED_PLATFORM);
}

/* `image inspect` does not tell whether the registry has other platforms than the stored ones, so
 * the registry is asked. If that fails, a stored variant that can be emulated still serves. */
static int pull_missing_platform(const struct hutch__call *call, json_t **image, hutch_error **err)
{
    const char *reference = call->spec->image.reference;
    if (find_emulated_variant(*image, call->spec)) {
        /* A second pull of the emulated variant could replace the stored image with a newer one. */
        bool is_missing;
        int r = pull_wanted_platform(call, reference, &is_missing, err);
        HUTCH_TRY(hutch__ignore_error(HUTCH_EIMAGE, r, err));
    } else {
        HUTCH_TRY(pull(call, reference, err));
    }
    json_decref(HUTCH_TAKE(*image));
    return hutch__driver_find_image(call, reference, image, err);
}

static int choose_emulation(const struct hutch__call *call, json_t *variant, hutch_error **err)
{
    json_t *oci_image = json_object_get(variant, "config");
    json_auto_t *mark = json_pack("{s{sb}}", "config", EMULATED_KEY, true);
    if (json_object_update_recursive(oci_image, mark) < 0)
        return hutch__fail_memory(err);
    if (call->on_warning)
        call->on_warning(call->warning_data,
                         "the image was found only for " EMULATED_PLATFORM ", so it runs under "
                         "Rosetta; give `--arch " EMULATED_ARCH "` to skip the search");
    return 0;
}

static int ensure_image(const struct hutch__call *call, json_t **out, hutch_error **err)
{
    const char *reference = call->spec->image.reference;
    struct platform wanted = wanted_platform(call->spec);
    json_auto_t *image = NULL;
    HUTCH_TRY(hutch__driver_find_image(call, reference, &image, err));
    /* A pull would put a registry's image of the same name in the place of a local one. */
    bool may_pull = !image || !is_local(image);
    if (may_pull && !find_variant(image, wanted.text))
        HUTCH_TRY(pull_missing_platform(call, &image, err));
    if (!find_variant(image, wanted.text)) {
        json_t *variant = find_emulated_variant(image, call->spec);
        if (!variant)
            return fail_without_platform(reference, wanted.text, err);
        HUTCH_TRY(choose_emulation(call, variant, err));
    }
    *out = HUTCH_TAKE(image);
    return 0;
}

const struct hutch__image_operations hutch__apple_images = {
    .login_command = "container registry login",
    .pull = pull,
    .ensure = ensure_image,
};
