#include "engine/program/driver/guest_directory.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "state/programs.h"
#include "wire/attach.h"

#define DOCUMENT_KEY "guestDirectory"

static const char *find_source(const json_t *mounts, const char *source_key, const char *target_key)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (strcmp(hutch__json_string_or(mount, target_key, ""), HUTCH_GUEST_MOUNT) == 0)
            return hutch__json_string(mount, source_key);
    }
    return NULL;
}

/* The path comes from the engine's own list of mounts, which an image cannot forge as it can a
 * label. Docker and Podman have the first form of that list, and Apple has the second. */
int hutch__driver_note_guest_directory(const json_t *element, struct hutch__container *container,
                                       hutch_error **err)
{
    const char *source = find_source(json_object_get(element, "Mounts"), "Source", "Destination");
    if (!source)
        source = find_source(json_object_get(json_object_get(element, "configuration"), "mounts"),
                             "source", "destination");
    if (source && json_object_set_new(container->document, DOCUMENT_KEY, json_string(source)) < 0)
        return hutch__fail_memory(err);
    return 0;
}

/* Another program may have made the container, with any path. So only the path's last part is used,
 * and nothing is written outside our own state. */
int hutch__driver_restore_guest(const struct hutch__call *call,
                                const struct hutch__container *container, hutch_error **err)
{
    const char *directory = hutch__json_string_or(container->document, DOCUMENT_KEY, "");
    const char *last_slash = strrchr(directory, '/');
    if (!last_slash || !hutch__is_program_hash(last_slash + 1))
        return 0;
    return hutch__program_restore(hutch__guests[0], call->home.text, last_slash + 1, err);
}

/* An engine in a virtual machine may put a prefix before a path of the host. */
static bool is_own_home(const struct hutch__call *call, const char *home)
{
    struct stat other;
    struct stat own;
    if (stat(home, &other) < 0 || stat(call->home.text, &own) < 0)
        return hutch__text_ends_with(home, call->home.text);
    return other.st_dev == own.st_dev && other.st_ino == own.st_ino;
}

int hutch__driver_check_home(const struct hutch__call *call,
                             const struct hutch__container *container, hutch_error **err)
{
    static const char programs[] = "/programs";
    const char *directory = hutch__json_string_or(container->document, DOCUMENT_KEY, "");
    const char *last_slash = strrchr(directory, '/');
    if (!last_slash || !hutch__is_program_hash(last_slash + 1))
        return 0;
    struct hutch__path home = hutch__path_normalize(directory, (size_t)(last_slash - directory));
    if (!hutch__text_ends_with(home.text, programs))
        return 0;
    home.text[strlen(home.text) - strlen(programs)] = '\0';
    if (is_own_home(call, home.text))
        return 0;
    return hutch__fail(err, HUTCH_ESTATE,
                       "it was created with another state directory; set HUTCH_HOME to '%s'",
                       home.text);
}

int hutch__driver_explain_missing_guest(const struct hutch__container *container, int code,
                                        hutch_error **err)
{
    const char *directory = hutch__json_string(container->document, DOCUMENT_KEY);
    if (code != HUTCH_EENGINE_FAILED || !err || !directory)
        return code;
    if (!strstr(hutch_error_message(*err), directory) || access(directory, F_OK) == 0)
        return code;
    return hutch__error_add_remedy(err, code,
                                   "the sandbox was created with another HUTCH_HOME, so set that "
                                   "to the part of this path before /programs, and start it again");
}
