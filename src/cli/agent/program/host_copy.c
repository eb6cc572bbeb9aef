#include "cli/agent/program/host_copy.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/configs.h"
#include "cli/agent/program/setup_sandbox.h"
#include "cli/output.h"

#define HOST_FILES_MOUNT "/opt/agent-host"
/* One of these files says how the trial went. The second holds the reason. */
#define RUNS_FILE "runs"
#define FAILS_FILE "fails"

struct host_copy {
    json_t *volumes;           /* the value for the option `volumes` */
    json_t *paths_inside;      /* by the name of each program that was found */
    struct hutch__buf version; /* changes when any of those programs does */
    char *directory;           /* is mounted at PROGRAM_MOUNT */
};

static void host_copy_clear(struct host_copy *copy)
{
    json_decref(copy->volumes);
    json_decref(copy->paths_inside);
    hutch__buf_clear(&copy->version);
    free(copy->directory);
}

/* Returns the length of the part of a program's real path that has to be mounted. */
static size_t mounted_length(const struct agent *agent, const char *path)
{
    /* A package of npm's finds its dependencies in any node_modules above it. */
    const char *modules = strstr(path, "/node_modules/");
    if (modules)
        return (size_t)(modules - path) + strlen("/node_modules");
    /* A package's program lies beside its `packageFile`, or in a directory such as bin. */
    size_t length = strlen(path);
    for (int level = 0; agent->package_file && level < 2 && length > 0; level++) {
        length--;
        while (path[length] != '/')
            length--;
        if (length > 0 &&
            access(hutch__path("%.*s/%s", (int)length, path, agent->package_file).text, F_OK) == 0)
            return length;
    }
    return strlen(path);
}

/* Returns the path inside of the host's program at `path`, and adds the volume that puts it there.
 */
static json_t *mount_program(const struct session *session, struct host_copy *copy,
                             const char *path)
{
    if (session->has_host_image && hutch__path_within(path, "/usr"))
        return json_string(path);
    size_t length = mounted_length(&session->agent, path);
    struct hutch__path source = hutch__path("%.*s", (int)length, path);
    if (!json_object_get(copy->volumes, source.text)) {
        json_t *target = json_sprintf(HOST_FILES_MOUNT "/%zu%s:ro", json_object_size(copy->volumes),
                                      strrchr(source.text, '/'));
        if (json_object_set_new(copy->volumes, source.text, target) < 0)
            return NULL;
    }
    const char *target = hutch__json_string(copy->volumes, source.text);
    return json_sprintf("%.*s%s", (int)(strlen(target) - strlen(":ro")), target, path + length);
}

static int add_program(const struct session *session, struct host_copy *copy, const char *name,
                       hutch_error **err)
{
    struct hutch__path found;
    HUTCH_AUTO_FREE char *path =
        hutch__path_find_program(name, &found) ? realpath(found.text, NULL) : NULL;
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return 0;
    if (json_object_set_new(copy->paths_inside, name, mount_program(session, copy, path)) < 0)
        return hutch__fail(err, HUTCH_EINVALID, "cannot mount '%s', whose path may not be UTF-8",
                           path);
    /* npm gives every file of a package the same time of modification, so that tells nothing. */
    hutch__buf_printf(&copy->version, "%s %s %lld %lld\n", name, path, (long long)status.st_size,
                      (long long)status.st_ctime);
    return 0;
}

static struct hutch__path link_path(const struct host_copy *copy, const char *name)
{
    return hutch__path("%s/current/bin/%s", copy->directory, name);
}

static int make_links(const struct host_copy *copy, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make(hutch__path("%s/current", copy->directory).text, 0755, err));
    HUTCH_TRY(hutch__directory_make(link_path(copy, "").text, 0755, err));
    const char *name;
    json_t *target;
    json_object_foreach(copy->paths_inside, name, target) {
        if (symlink(json_string_value(target), link_path(copy, name).text) < 0 && errno != EEXIST)
            return hutch__fail_errno(err, "cannot make '%s'", link_path(copy, name).text);
    }
    return 0;
}

/* A companion that does not run, such as the shim of a version manager, would hide a program of the
 * image that does. */
static int drop_failing_companions(const struct session *session, const struct host_copy *copy,
                                   hutch_sandbox *sandbox, hutch_error **err)
{
    size_t i;
    json_t *companion;
    json_array_foreach(session->agent.companions, i, companion) {
        const char *name = json_string_value(companion);
        if (!json_object_get(copy->paths_inside, name) || strcmp(name, session->agent.program) == 0)
            continue;
        int r = setup_sandbox_try(session, sandbox, PROGRAM_BIN, name, err);
        if (r != HUTCH_EUNSUPPORTED) {
            HUTCH_TRY(r);
            continue;
        }
        hutch__error_clear(err);
        unlink(link_path(copy, name).text);
    }
    return 0;
}

/* Tries the programs, and writes the file that says how that went. */
static int try_programs(const struct session *session, const struct host_copy *copy,
                        hutch_error **err)
{
    HUTCH_TRY(make_links(copy, err));
    AUTO_SETUP_SANDBOX sandbox = NULL;
    HUTCH_TRY(
        setup_sandbox_start(session, json_pack("{sO}", "volumes", copy->volumes), &sandbox, err));
    HUTCH_TRY(drop_failing_companions(session, copy, sandbox, err));
    HUTCH_AUTO(hutch_error) failure = NULL;
    int r = setup_sandbox_try(session, sandbox, PROGRAM_BIN, session->agent.program, &failure);
    if (r < 0 && r != HUTCH_EUNSUPPORTED)
        return hutch__error_copy(err, failure);
    const char *reason = failure ? hutch_error_message(failure) : "";
    if (failure)
        notice("this machine's own copy of %s does not run in the sandbox (%s)",
               session->agent.title, reason);
    return hutch__file_replace(
        hutch__path("%s/%s", copy->directory, failure ? FAILS_FILE : RUNS_FILE).text, reason,
        strlen(reason), 0644, err);
}

static bool has_file(const struct host_copy *copy, const char *name)
{
    return access(hutch__path("%s/%s", copy->directory, name).text, F_OK) == 0;
}

static int try_programs_once(const struct session *session, const struct host_copy *copy,
                             hutch_error **err)
{
    if (has_file(copy, RUNS_FILE))
        return 0;
    HUTCH_TRY(make_writable_volume(copy->directory, err));
    HUTCH_AUTO_CLOSE int lock = -1;
    HUTCH_TRY(setup_lock(session, copy->directory, &lock, err));
    /* Without `install` there is nothing else to run, so a failure may as well be tried again. */
    bool keeps_failure = session->agent.install && !session->call->updates_agent;
    if (has_file(copy, RUNS_FILE) || (keeps_failure && has_file(copy, FAILS_FILE)))
        return 0;
    return try_programs(session, copy, err);
}

int host_copy_use(struct session *session, bool *is_used, hutch_error **err)
{
    HUTCH_CLEANUP(host_copy_clear)
    struct host_copy copy = { .volumes = json_object(), .paths_inside = json_object() };
    if (!copy.volumes || !copy.paths_inside)
        return hutch__fail_memory(err);
    HUTCH_TRY(add_program(session, &copy, session->agent.program, err));
    if (!json_object_size(copy.paths_inside))
        return 0;
    size_t i;
    json_t *companion;
    json_array_foreach(session->agent.companions, i, companion)
        HUTCH_TRY(add_program(session, &copy, json_string_value(companion), err));
    if (copy.version.failed)
        return hutch__fail_memory(err);
    HUTCH_TRY(setup_directory(session, "host", copy.version.data, &copy.directory, err));
    if (json_object_set_new(copy.volumes, copy.directory, json_string(PROGRAM_MOUNT ":ro")) < 0)
        return hutch__fail_memory(err);
    HUTCH_TRY(try_programs_once(session, &copy, err));
    *is_used = has_file(&copy, RUNS_FILE);
    return *is_used ? config_add(session->config, json_pack("{sO}", "volumes", copy.volumes), err)
                    : 0;
}
