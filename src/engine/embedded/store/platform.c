#include "engine/embedded/store/platform.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"

#ifdef __aarch64__
#define NATIVE_ARCH "arm64"
#else
#define NATIVE_ARCH "amd64"
#endif

#define NO_EMULATOR_FORMAT                                                                         \
    "this machine has no emulator for the platform linux/%.32s; install qemu-user-static if it "   \
    "has one, or use linux/" NATIVE_ARCH

enum { BINFMT_ENTRY_MAX = 4096 };

/* The architectures whose OCI name differs from the one that uname and QEMU use. */
static const struct {
    const char *oci;
    const char *uname;
} arch_names[] = {
    { "amd64", "x86_64" },        { "arm64", "aarch64" },     { "386", "i386" },
    { "loong64", "loongarch64" }, { "mips64le", "mips64el" },
};

static const char *oci_name(const char *arch)
{
    for (size_t i = 0; i < HUTCH_COUNT(arch_names); i++)
        if (strcmp(arch, arch_names[i].uname) == 0)
            return arch_names[i].oci;
    return arch;
}

static const char *uname_name(const char *arch)
{
    for (size_t i = 0; i < HUTCH_COUNT(arch_names); i++)
        if (strcmp(arch, arch_names[i].oci) == 0)
            return arch_names[i].uname;
    return arch;
}

struct hutch__platform hutch__platform_of_spec(const struct hutch__spec *spec)
{
    const struct hutch__platform_spec *given = &spec->platform;
    return (struct hutch__platform){
        .os = given->os ? given->os : "linux",
        .arch = given->arch ? oci_name(given->arch) : NATIVE_ARCH,
        .variant = given->variant ? given->variant : "",
    };
}

struct hutch__platform hutch__platform_of_image(const json_t *image)
{
    return (struct hutch__platform){
        .os = hutch__json_string_or(image, "os", "linux"),
        .arch = oci_name(hutch__json_string_or(image, "architecture", NATIVE_ARCH)),
        .variant = hutch__json_string_or(image, "variant", ""),
    };
}

bool hutch__platform_is_native(const struct hutch__platform *platform)
{
    return strcmp(platform->arch, NATIVE_ARCH) == 0;
}

/* Whether the kernel runs this architecture's programs through QEMU. Its binfmt_misc handler needs
 * the flag F, with which the kernel keeps the emulator open, so that the image need not hold it. */
static bool has_emulator(const char *arch)
{
    if (!hutch__text_consists_of(arch, HUTCH_LOWER_CASE HUTCH_DIGITS "_", 1, NAME_MAX))
        return false;
    struct hutch__path path = hutch__path("/proc/sys/fs/binfmt_misc/qemu-%s", uname_name(arch));
    HUTCH_AUTO_BUF struct hutch__buf content = { 0 };
    if (hutch__file_read(path.text, BINFMT_ENTRY_MAX, &content, NULL) < 0)
        return false;

    const char *handler = hutch__buf_text(&content);
    const char *flags_line = strstr(handler, "\nflags: ");
    if (!hutch__text_starts_with(handler, "enabled\n") || !flags_line)
        return false;
    const char *flags = flags_line + strlen("\nflags: ");
    return memchr(flags, 'F', strcspn(flags, "\n")) != NULL;
}

int hutch__platform_check(const struct hutch__call *call, hutch_error **err)
{
    const struct hutch__spec *spec = call->spec;
    struct hutch__platform platform = hutch__platform_of_spec(spec);
    const char *os_option = spec->platform.text ? "platform" : "os";
    const char *arch_option = spec->platform.text ? "platform" : "arch";
    if (strcmp(platform.os, "linux") != 0)
        return hutch__engine_refuse(call, err, os_option,
                                    "a sandbox is a Linux container; use linux");
    if (hutch__platform_is_native(&platform))
        return 0;
    if (spec->image.is_host)
        return hutch__engine_refuse(
            call, err, arch_option,
            "the image host has only this machine's platform; choose another image");
    if (!has_emulator(platform.arch))
        return hutch__engine_refuse(call, err, arch_option, NO_EMULATOR_FORMAT, platform.arch);
    return 0;
}

int hutch__platform_check_image_matches(const struct hutch__spec *spec, const json_t *image,
                                        hutch_error **err)
{
    struct hutch__platform wanted = hutch__platform_of_spec(spec);
    struct hutch__platform actual = hutch__platform_of_image(image);
    /* An image that names no variant suits all of them. */
    if (!hutch__json_string(image, "variant"))
        actual.variant = wanted.variant;

    bool os_differs = strcmp(actual.os, wanted.os) != 0;
    /* A caller who chose no architecture accepts the one that the image has. */
    bool arch_differs = spec->platform.arch && strcmp(actual.arch, wanted.arch) != 0;
    bool variant_differs = *wanted.variant && strcmp(actual.variant, wanted.variant) != 0;
    if (!os_differs && !arch_differs && !variant_differs)
        return 0;
    return hutch__fail(
        err, HUTCH_EIMAGE,
        "the image is for the platform %.32s/%.32s%s%.32s only; choose that, or another image",
        actual.os, actual.arch, *actual.variant ? "/" : "", actual.variant);
}

int hutch__platform_check_image_runs(const json_t *image, hutch_error **err)
{
    struct hutch__platform platform = hutch__platform_of_image(image);
    if (hutch__platform_is_native(&platform) || has_emulator(platform.arch))
        return 0;
    return hutch__fail(err, HUTCH_EIMAGE, NO_EMULATOR_FORMAT, platform.arch);
}
