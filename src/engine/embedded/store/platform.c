#include "engine/embedded/store/platform.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "engine/embedded/store/base_layer.h"

#ifdef __aarch64__
#define OWN_ARCH "arm64"
#else
#define OWN_ARCH "amd64"
#endif

/* OCI's name, then that of uname and QEMU. */
static const char *const spellings[][2] = {
    { "amd64", "x86_64" },        { "arm64", "aarch64" },     { "386", "i386" },
    { "loong64", "loongarch64" }, { "mips64le", "mips64el" },
};

static const char *respell(const char *arch, size_t column)
{
    for (size_t i = 0; i < HUTCH_COUNT(spellings); i++)
        if (strcmp(arch, spellings[i][!column]) == 0)
            return spellings[i][column];
    return arch;
}

struct hutch__platform hutch__platform_of(const json_t *options)
{
    struct hutch__path given = hutch__path("%s/%s", hutch__json_string_or(options, "os", "linux"),
                                           hutch__json_string_or(options, "arch", OWN_ARCH));
    struct hutch__platform platform = { .is_chosen = json_object_get(options, "platform") ||
                                                     json_object_get(options, "arch") };
    char arch[sizeof(platform.arch)] = "";
    sscanf(hutch__json_string_or(options, "platform", given.text), "%31[^/]/%31[^/]/%31s",
           platform.os, arch, platform.variant);
    snprintf(platform.arch, sizeof(platform.arch), "%s", respell(arch, 0));
    return platform;
}

struct hutch__path hutch__platform_suffix(const json_t *options)
{
    struct hutch__platform platform = hutch__platform_of(options);
    if (*platform.variant)
        return hutch__path("%s/%s", platform.arch, platform.variant);
    return hutch__path("%s", strcmp(platform.arch, OWN_ARCH) == 0 ? "" : platform.arch);
}

/* With the flag F the kernel has the emulator open, so it need not be in the image. */
static bool can_run(const char *arch)
{
    HUTCH_AUTO_BUF struct hutch__buf handler = { 0 };
    return strcmp(arch, OWN_ARCH) == 0 ||
           (hutch__text_matches(arch, "[a-z0-9_]+") &&
            hutch__file_read(hutch__path("/proc/sys/fs/binfmt_misc/qemu-%s", respell(arch, 1)).text,
                             4096, &handler, NULL) == 0 &&
            hutch__text_matches(handler.data, "enabled\n.*\nflags: [A-Z]*F.*"));
}

static struct hutch__path no_emulator(const char *arch)
{
    return hutch__path("this machine has no emulator for the platform linux/%s; install "
                       "qemu-user-static if it has one, or use linux/" OWN_ARCH,
                       arch);
}

int hutch__platform_check(const struct hutch__call *call, hutch_error **err)
{
    struct hutch__platform platform = hutch__platform_of(call->options);
    bool whole = json_object_get(call->options, "platform");
    if (strcmp(platform.os, "linux") != 0)
        return hutch__refuse(call, whole ? "platform" : "os",
                             "a sandbox is a Linux container; use linux", err);
    if (strcmp(platform.arch, OWN_ARCH) != 0 &&
        strcmp(hutch__json_string(call->options, "image"), HUTCH_HOST_IMAGE) == 0)
        return hutch__refuse(
            call, whole ? "platform" : "arch",
            "the image host has only this machine's platform; choose another image", err);
    return can_run(platform.arch) ? 0
                                  : hutch__refuse(call, whole ? "platform" : "arch",
                                                  no_emulator(platform.arch).text, err);
}

int hutch__platform_check_image(const struct hutch__call *call, const json_t *image, bool to_run,
                                hutch_error **err)
{
    struct hutch__platform wanted = hutch__platform_of(call->options);
    const char *os = hutch__json_string_or(image, "os", "linux");
    const char *arch = respell(hutch__json_string_or(image, "architecture", OWN_ARCH), 0);
    const char *variant = hutch__json_string_or(image, "variant", wanted.variant);
    if (strcmp(os, wanted.os) != 0 ||
        (wanted.is_chosen && (strcmp(arch, wanted.arch) != 0 ||
                              (*wanted.variant && strcmp(variant, wanted.variant) != 0))))
        return hutch__fail(
            err, HUTCH_EIMAGE,
            "the image is for the platform %.32s/%.32s%s%.32s only; choose that, or another image",
            os, arch, *variant ? "/" : "", variant);
    return !to_run || can_run(arch) ? 0
                                    : hutch__fail(err, HUTCH_EIMAGE, "%s", no_emulator(arch).text);
}

struct hutch__path hutch__platform_if_foreign(const json_t *image)
{
    const char *arch = respell(hutch__json_string_or(image, "architecture", OWN_ARCH), 0);
    return strcmp(arch, OWN_ARCH) == 0
               ? hutch__path("%s", "")
               : hutch__path("%s/%s", hutch__json_string_or(image, "os", "linux"), arch);
}
