#include "config/values.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/pattern.h"
#include "base/text.h"
#include "wire/requests.h"

enum {
    ID_MAX = 1024,
    CONTAINER_PATH_MAX = 1024,
    USER_MAX = 128,
};

bool hutch__has_control(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < 0x20 || *text == 0x7f)
            return true;
    return false;
}

bool hutch__is_id(const char *text)
{
    return *text && strlen(text) <= ID_MAX;
}

bool hutch__is_absolute(const char *text)
{
    return *text == '/' && strlen(text) < CONTAINER_PATH_MAX;
}

bool hutch__is_mount_target(const char *text, size_t length)
{
    /* The copy gets a trailing slash, so that the search for "/../" also finds a final "..". */
    char path[CONTAINER_PATH_MAX + sizeof("/")];
    if (*text != '/' || length >= CONTAINER_PATH_MAX)
        return false;
    snprintf(path, sizeof(path), "%.*s/", (int)length, text);
    return !strchr(path, ':') && !hutch__has_control(path) && !strstr(path, "/../");
}

bool hutch__is_tmpfs_path(const char *text)
{
    return hutch__is_mount_target(text, strlen(text));
}

bool hutch__is_image(const char *text)
{
    return !strchr(text, ' ') || hutch__image_local_path(text);
}

bool hutch__is_address(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

bool hutch__image_names_registry(const char *reference)
{
    size_t length = strcspn(reference, "/");
    return reference[length] == '/' && (strcspn(reference, ".:" HUTCH_UPPER_CASE) < length ||
                                        hutch__text_starts_with(reference, "localhost/"));
}

int hutch__image_is_on_loopback(const char *reference, bool *out, hutch_error **err)
{
    static struct hutch__pattern on_loopback = {
        .source = "(localhost|127(\\.[0-9]+){3}|\\[::1])(:[0-9]+)?/.*"
    };
    return hutch__pattern_match(&on_loopback, reference, out, err);
}

char *hutch__image_full_name(const char *reference)
{
    if (hutch__image_names_registry(reference))
        return strdup(reference);
    return hutch__text_format("docker.io/%s%s", strchr(reference, '/') ? "" : "library/",
                              reference);
}

/* Podman would read a leading '[' as a list in JSON, which the other engines do not. */
bool hutch__is_entrypoint(const char *text)
{
    return *text != '-' && *text != '[' && !hutch__has_control(text);
}

bool hutch__is_user(const char *text)
{
    if (!*text || *text == '-' || strlen(text) > USER_MAX)
        return false;
    if (strpbrk(text, " ,=") || hutch__has_control(text))
        return false;
    const char *colon = strchr(text, ':');
    return !colon || (colon != text && colon[1] && !strchr(colon + 1, ':'));
}

int hutch__env_check(const char *name, size_t name_length, size_t value_length, hutch_error **err)
{
    bool valid = name_length && *name != '-';
    for (size_t i = 0; valid && i < name_length; i++)
        valid = (unsigned char)name[i] > ' ' && name[i] != '=' && name[i] != 0x7f;
    /* The message does not show a bad name, because that is often a secret value in the wrong
     * place. */
    if (!valid)
        return hutch__fail(err, HUTCH_EINVALID,
                           "a variable's name is empty, starts with '-', or holds a space, '=' or "
                           "a control character; write NAME=value");
    if (name_length + value_length + 2 > HUTCH_WORD_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "the variable %.*s is over Linux's limit of 128 KiB; pass it on stdin "
                           "or in a file",
                           (int)HUTCH_MIN(name_length, 100), name);
    return 0;
}

size_t hutch__volume_path_length(const char *text)
{
    size_t length = strlen(text);
    const char *suffix = text + length - HUTCH_MIN(length, 3);
    return strcmp(suffix, ":ro") == 0 || strcmp(suffix, ":rw") == 0 ? length - 3 : length;
}

bool hutch__is_volume_name(const char *source)
{
    return strspn(source, HUTCH_ALPHANUMERIC) > 0 &&
           hutch__text_consists_of(source, HUTCH_ALPHANUMERIC "_.-", 1, SIZE_MAX);
}

/* Returns the remedy for one of Docker's options for a volume, or NULL if hutch takes the option or
 * does not know it. */
static const char *remedy_for_volume_option(const char *word)
{
    if (hutch__text_is_one_of(word, "z", "Z", NULL))
        return "is not needed, since hutch makes volumes readable under SELinux without "
               "relabelling "
               "them; remove it";
    if (hutch__text_is_one_of(word, "cached", "delegated", "consistent", NULL))
        return "is not needed, since it was a hint for old versions of Docker Desktop; remove it";
    if (hutch__text_is_one_of(word, "shared", "rshared", "slave", "rslave", "private", "rprivate",
                              "nocopy", "U", "O", NULL))
        return "is not supported here; remove it, or give the engine's own spec in `mounts`";
    return NULL;
}

int hutch__volume_check_suffix(const char *text, hutch_error **err)
{
    const char *colon = strrchr(text, ':');
    if (!colon || strchr(colon, '/'))
        return 0;
    char words[64];
    snprintf(words, sizeof(words), "%s", colon + 1);
    for (char *rest = words; rest;) {
        const char *word = strsep(&rest, ",");
        const char *remedy = remedy_for_volume_option(word);
        if (remedy)
            return hutch__fail(err, HUTCH_EINVALID, "the '%s' in \"%.200s\" %s", word, text,
                               remedy);
    }
    return 0;
}

const char *hutch__image_local_path(const char *reference)
{
    static const char *const prefixes[] = { "oci:", "oci-archive:", "docker-archive:" };
    for (size_t i = 0; i < HUTCH_COUNT(prefixes); i++)
        if (hutch__text_starts_with(reference, prefixes[i]))
            return reference + strlen(prefixes[i]);
    return NULL;
}

/* Returns `text` as a JSON string, with the `length` bytes at `path` made absolute. `path` points
 * into `text`, or is NULL if there is none. An absolute path stays as it was written, because the
 * config hash uses values as they were given. */
static int make_part_absolute(const char *text, const char *path, size_t length, json_t **out,
                              hutch_error **err)
{
    if (!path || *path == '/') {
        *out = json_string(text);
        return *out ? 0 : hutch__fail_memory(err);
    }
    struct hutch__path absolute;
    HUTCH_TRY(hutch__path_absolute(hutch__path("%.*s", (int)length, path).text, &absolute, err));
    *out = json_sprintf("%.*s%s%s", (int)(path - text), text, absolute.text, path + length);
    return *out ? 0
                : hutch__fail(err, HUTCH_EINVALID, "the path '%s' is not UTF-8; rename it",
                              absolute.text);
}

int hutch__make_absolute_path(const char *text, json_t **out, hutch_error **err)
{
    return make_part_absolute(text, text, strlen(text), out, err);
}

int hutch__make_absolute_image(const char *text, json_t **out, hutch_error **err)
{
    const char *path = hutch__image_local_path(text);
    return make_part_absolute(text, path, path ? strcspn(path, ":") : 0, out, err);
}

int hutch__make_absolute_socket(const char *text, json_t **out, hutch_error **err)
{
    return make_part_absolute(text, text, strcspn(text, ":"), out, err);
}

int hutch__make_absolute_program(const char *text, json_t **out, hutch_error **err)
{
    return make_part_absolute(text, strchr(text, '/') ? text : NULL, strlen(text), out, err);
}

/* Reads digits with an optional fraction, and moves *text past them. It does not use strtod(),
 * whose decimal point follows the host program's locale. */
static double read_decimal(const char **text)
{
    const char *next = *text;
    double digits = 0;
    double divisor = 1;
    for (; *next >= '0' && *next <= '9'; next++)
        digits = digits * 10 + (*next - '0');
    if (*next == '.') {
        for (next++; *next >= '0' && *next <= '9'; next++) {
            digits = digits * 10 + (*next - '0');
            divisor *= 10;
        }
    }
    *text = next;
    return digits / divisor;
}

double hutch__cpu_count(const json_t *value)
{
    const char *text = json_string_value(value);
    return text ? read_decimal(&text) : json_number_value(value);
}

/* A size above zero never becomes zero, which would mean that there is no limit. */
static uint64_t whole_bytes(double bytes)
{
    if (bytes <= 0)
        return 0;
    return bytes < 1 ? 1 : (uint64_t)HUTCH_MIN(bytes, 1e18);
}

uint64_t hutch__size_parse(const char *text)
{
    static const char *const units[] = { "kK", "mM", "gG", "tT", "pP" };
    double number = read_decimal(&text);
    double scale = 1;
    for (size_t i = 0; *text && i < HUTCH_COUNT(units); i++) {
        scale *= 1024;
        if (strchr(units[i], *text))
            return whole_bytes(number * scale);
    }
    return whole_bytes(number);
}

uint64_t hutch__size_bytes(const json_t *value)
{
    const char *text = json_string_value(value);
    return text ? hutch__size_parse(text) : whole_bytes(json_number_value(value));
}
