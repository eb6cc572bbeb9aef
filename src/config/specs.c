#include "config/specs.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/text.h"
#include "config/options.h"
#include "wire/requests.h"

enum {
    ID_MAX = 1024,
    INNER_PATH_MAX = 1024,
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
    return *text == '/' && strlen(text) < INNER_PATH_MAX;
}

bool hutch__is_mount_target(const char *text)
{
    return hutch__is_absolute(text) && !strchr(text, ':') && !hutch__has_control(text) &&
           !strstr(hutch__path("%s/", text).text, "/../");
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

bool hutch__is_port_spec(const char *text)
{
#define PORTS "[0-9]{1,5}(-[0-9]{1,5})?"
    if (!hutch__text_matches(text,
                             "(([0-9.]+|\\[[0-9A-Fa-f:.]+\\]):)?" PORTS ":" PORTS "(/tcp|/udp)?"))
        return false;
    const char *ports = strrchr(text, ':');
    while (ports > text && ports[-1] != ':')
        ports--;
    int bracket = *text == '[';
    int address_length = (int)(ports - text) - 1 - 2 * bracket;
    if (ports > text &&
        !hutch__is_address(hutch__path("%.*s", address_length, text + bracket).text))
        return false;
    for (char *end;; ports = end + 1) {
        unsigned long port = strtoul(ports, &end, 10);
        if (port < 1 || port > 65535)
            return false;
        if (*end != ':' && *end != '-')
            return true;
    }
}

bool hutch__is_user(const char *text)
{
    const char *colon = strchr(text, ':');
    return *text && *text != '-' && colon != text && strlen(text) <= USER_MAX &&
           !strpbrk(text, " ,=") && !hutch__has_control(text) &&
           (!colon || (colon[1] && !strchr(colon + 1, ':')));
}

int hutch__env_check(const char *name, size_t name_length, size_t value_length, hutch_error **err)
{
    bool valid = name_length && *name != '-';
    for (size_t i = 0; valid && i < name_length; i++)
        valid = (unsigned char)name[i] > ' ' && name[i] != '=' && name[i] != 0x7f;
    /* A bad name is not shown either: it is often a value in the wrong place. */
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

struct hutch__volume_target hutch__volume_target(const char *text)
{
    size_t length = hutch__volume_path_length(text);
    return (struct hutch__volume_target){ hutch__path_tidy(text, length),
                                          strcmp(text + length, ":ro") == 0 };
}

const char *hutch__image_local_path(const char *reference)
{
    static const char *const transports[] = { "oci:", "oci-archive:", "docker-archive:" };
    for (size_t i = 0; i < HUTCH_COUNT(transports); i++)
        if (hutch__text_starts_with(reference, transports[i]))
            return reference + strlen(transports[i]);
    return NULL;
}

/* Makes the `length` bytes at `path`, which lie within `text`, absolute. An absolute path stays as
 * it was written, because the hash takes values as given. */
static int resolve_part(const char *text, const char *path, size_t length, json_t **out,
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

int hutch__resolve_host_path(const char *text, json_t **out, hutch_error **err)
{
    return resolve_part(text, text, strlen(text), out, err);
}

int hutch__resolve_image(const char *text, json_t **out, hutch_error **err)
{
    const char *path = hutch__image_local_path(text);
    return resolve_part(text, path, path ? strcspn(path, ":") : 0, out, err);
}

int hutch__resolve_socket(const char *text, json_t **out, hutch_error **err)
{
    return resolve_part(text, text, strcspn(text, ":"), out, err);
}

int hutch__resolve_program(const char *text, json_t **out, hutch_error **err)
{
    return resolve_part(text, strchr(text, '/') ? text : NULL, strlen(text), out, err);
}

/* Not strtod(), whose decimal point follows the host program's locale. */
static double leading_number(const char **text)
{
    double number = 0;
    double scale = 0;
    for (; **text && strchr("0123456789.", **text); ++*text) {
        scale = **text == '.' ? 1 : scale * 10;
        number = **text == '.' ? number : number * 10 + (**text - '0');
    }
    return scale > 0 ? number / scale : number;
}

double hutch__cpu_count(const json_t *value)
{
    const char *text = json_string_value(value);
    return text ? leading_number(&text) : json_number_value(value);
}

unsigned long long hutch__size_bytes(const json_t *value)
{
    static const char units[] = "bkmgtp";
    const char *text = json_string_value(value);
    double bytes = text ? leading_number(&text) : json_number_value(value);
    const char *unit = text && *text ? strchr(units, *text | ' ') : units;
    for (; unit && unit > units; unit--)
        bytes *= 1024;
    return bytes > 0 && bytes < 1 ? 1 : (unsigned long long)HUTCH_MIN(bytes, 1e18);
}

bool hutch__main_process_idles(const json_t *options)
{
    const struct hutch__option *option;
    return hutch__option_find("command", &option, NULL) == 0 &&
           hutch__option_is_idle(option, json_object_get(options, "command"));
}

bool hutch__names_a_checkpoint(const json_t *options)
{
    return json_object_get(options, "checkpointName") ||
           json_object_get(options, "seedCheckpointName");
}
