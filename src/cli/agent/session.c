#include "cli/agent/session.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/agent/configs.h"

enum { NAME_PART_MAX = 24, ID_HASH_DIGITS = 6, HASH_DIGITS = 16 };

void session_clear(struct session *session)
{
    hutch_sandbox_free(session->sandbox);
    free(session->engine);
    hutch_config_free(session->config);
    hutch__close(&session->lock);
    free(session->home);
    free(session->agent_directory);
    free(session->id);
    free(session->project);
    json_decref(session->user_options);
    agent_clear(&session->agent);
}

bool session_is_interactive(const struct session *session)
{
    return !session->call->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* On some engines the sandbox's user is another user of the host. No other user can reach the
 * directory, since its parents are private. */
int make_writable_volume(const char *path, hutch_error **err)
{
    HUTCH_TRY(hutch__directory_make_all(path, err));
    if (chmod(path, 0777) < 0)
        return hutch__fail_errno(err, "cannot make '%s' writable for the sandbox", path);
    return 0;
}

int try_lock(const char *path, int *out, hutch_error **err)
{
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? HUTCH_EIN_USE
                                    : hutch__fail_errno(err, "cannot lock '%s'", path);
    *out = hutch__take_fd(&fd);
    return 0;
}

static int find_project(struct session *session, hutch_error **err)
{
    session->project = realpath(".", NULL);
    if (!session->project)
        return hutch__fail_errno(err, "cannot find the current directory");
    const char *home = getenv("HOME");
    HUTCH_AUTO_FREE char *real_home = home ? realpath(home, NULL) : NULL;
    if (strcmp(session->project, "/") == 0 ||
        (real_home && hutch__path_within(real_home, session->project)))
        return hutch__fail(err, HUTCH_EINVALID,
                           "the agent gets a copy of the current directory, and '%s' holds your "
                           "home directory with its keys; change to a project's directory first",
                           session->project);
    json_auto_t *as_text = json_string(session->project);
    if (!as_text)
        return hutch__fail(err, HUTCH_EINVALID,
                           "the path of the current directory is not UTF-8; rename it");
    session->project_hash = hutch__sha256(session->project, strlen(session->project));
    return 0;
}

struct name_part {
    char text[NAME_PART_MAX + 1];
};

/* Shortens any text to something that is easy to type, and safe as part of a file's name. */
static struct name_part name_part(const char *text)
{
    struct name_part part = { "" };
    size_t length = 0;
    for (; *text && length < NAME_PART_MAX; text++) {
        if (strchr(HUTCH_ALPHANUMERIC "_-", *text))
            part.text[length++] = *text;
    }
    return part;
}

static int choose_names(struct session *session, const char *volumes, hutch_error **err)
{
    const char *given_id = hutch__json_string(session->user_options, "id");
    const char *agent = session->agent.name;
    struct name_part project = name_part(strrchr(session->project, '/'));
    if (given_id)
        session->id = strdup(given_id);
    else
        session->id = hutch__text_format("%s-%s-%.*s", agent, project.text, ID_HASH_DIGITS,
                                         session->project_hash.text);
    HUTCH_AUTO_FREE char *key =
        session->id ? hutch__text_format("%s %s", session->project_hash.text, session->id) : NULL;
    if (!key)
        return hutch__fail_memory(err);
    session->agent_directory = hutch__text_format("%s/agents/%s", volumes, agent);
    session->home =
        hutch__text_format("%s/agents/%s/homes/%s-%s-%.*s", volumes, agent, project.text,
                           name_part(given_id ? given_id : "default").text, HASH_DIGITS,
                           hutch__sha256(key, strlen(key)).text);
    return session->agent_directory && session->home ? 0 : hutch__fail_memory(err);
}

/* A run stops its sandbox at the end, which would kill the agent of another run. */
static int lock_id(struct session *session, const char *volumes, hutch_error **err)
{
    HUTCH_AUTO_FREE char *directory = hutch__text_format("%s/agents/.locks", volumes);
    if (!directory)
        return hutch__fail_memory(err);
    HUTCH_TRY(hutch__directory_make_all(directory, err));
    struct hutch__path path =
        hutch__path("%s/%s", directory, hutch__sha256(session->id, strlen(session->id)).text);
    int r = try_lock(path.text, &session->lock, err);
    if (r != HUTCH_EIN_USE)
        return r;
    return hutch__fail(err, HUTCH_EIN_USE,
                       "an agent is already at work in sandbox '%.200s'; to run another beside it, "
                       "give that one an --id of its own",
                       session->id);
}

int session_begin(const struct invocation *call, struct session *out, hutch_error **err)
{
    *out = (struct session){ .call = call, .lock = -1 };
    HUTCH_TRY(agent_load(call->operands[0], &out->agent, err));
    HUTCH_TRY(api_find(&out->agent, &out->api, err));
    HUTCH_TRY(config_read_given(call->config, &out->user_options, err));
    HUTCH_TRY(find_project(out, err));
    HUTCH_AUTO_FREE char *volumes = NULL;
    HUTCH_TRY(hutch_volumes_directory(&volumes, err));
    HUTCH_TRY(choose_names(out, volumes, err));
    return lock_id(out, volumes, err);
}
