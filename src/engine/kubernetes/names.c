#include "engine/kubernetes/names.h"

#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"
#include "state/programs.h"

enum {
    /* A label's value holds at most 63 characters, and Kubernetes gives the pod a label that is the
     * StatefulSet's name plus 11 characters. */
    SET_NAME_MAX = 52,
    SET_NAME_HASH_DIGITS = 12,
    GUESTS_HASH_DIGITS = 16,
};

static bool is_valid_set_name(const char *name)
{
    return hutch__text_consists_of(name, HUTCH_LOWER_CASE HUTCH_DIGITS "-", 1, SET_NAME_MAX) &&
           name[0] != '-' && !hutch__text_ends_with(name, "-");
}

/* An invalid name is put in lower case and shortened, and each run of characters other than letters
 * and digits becomes a hyphen. A hash of the original is appended to keep it unique. */
struct hutch__container_name hutch__kube_name_container(const char *wanted)
{
    struct hutch__container_name name = { .text = "" };
    if (is_valid_set_name(wanted)) {
        snprintf(name.text, sizeof(name.text), "%s", wanted);
        return name;
    }
    size_t length = 0;
    for (const char *c = wanted; *c && length < SET_NAME_MAX - SET_NAME_HASH_DIGITS - 1; c++) {
        if (strchr(HUTCH_LOWER_CASE HUTCH_DIGITS, *c))
            name.text[length++] = *c;
        else if (strchr(HUTCH_UPPER_CASE, *c))
            name.text[length++] = (char)(*c - 'A' + 'a');
        else if (length && name.text[length - 1] != '-')
            name.text[length++] = '-';
    }
    if (length && name.text[length - 1] != '-')
        name.text[length++] = '-';
    snprintf(name.text + length, sizeof(name.text) - length, "%.*s", SET_NAME_HASH_DIGITS,
             hutch__sha256(wanted, strlen(wanted)).text);
    return name;
}

bool hutch__kube_is_object_name(const char *name)
{
    return strspn(name, HUTCH_LOWER_CASE HUTCH_DIGITS) > 0 &&
           hutch__text_consists_of(name, HUTCH_LOWER_CASE HUTCH_DIGITS ".-", 1,
                                   HUTCH_CONTAINER_NAME_SIZE - 1);
}

const char *hutch__kube_node_arch(const char *cpu)
{
    if (strcmp(cpu, "x86_64") == 0)
        return "amd64";
    if (strcmp(cpu, "aarch64") == 0)
        return "arm64";
    return cpu;
}

/* By Docker's rule, the part before the first slash is a registry if it is "localhost", or has a
 * dot, a port or a capital. */
char *hutch__kube_owned_name(const char *container_name, const char *instance)
{
    return hutch__text_format("%s-%s", container_name, instance);
}

char *hutch__kube_guest_config_map_name(void)
{
    HUTCH_AUTO_BUF struct hutch__buf hashes = { 0 };
    for (size_t i = 0; hutch__guests[i]; i++)
        hutch__buf_printf(&hashes, "%s", hutch__guests[i]->hash);
    if (hashes.failed)
        return NULL;
    return hutch__text_format(HUTCH_KUBE_GUESTS_PREFIX "%.*s", GUESTS_HASH_DIGITS,
                              hutch__sha256(hashes.data, hashes.length).text);
}
