#include "engine/embedded/shim.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "engine/embedded/run/cgroup.h"
#include "programs/shim/pause.h"
#include "state/programs.h"

enum { SUBID_FILE_MAX = 16 << 20 };

/* Takes the user's first line of NAME:FIRST:COUNT, where NAME may be the id. */
static bool read_range(const char *path, const char *mapper, const char *user,
                       struct hutch__id_range *range)
{
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (hutch__file_read(path, SUBID_FILE_MAX, &text, NULL) < 0)
        return false;
    char id[16];
    snprintf(id, sizeof(id), "%u", geteuid());
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        char owner[256];
        if (sscanf(line, "%255[^:]:%23[0-9]:%23[0-9]", owner, range->first, range->count) == 3 &&
            (strcmp(owner, user) == 0 || strcmp(owner, id) == 0))
            return hutch__path_find_program(mapper, &range->mapper);
    }
    return false;
}

void hutch__ids_read(struct hutch__ids *ids)
{
    ids->rootless = geteuid() != 0;
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (ids->rootless)
        getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
    ids->subordinate = found &&
                       read_range("/etc/subuid", "newuidmap", found->pw_name, &ids->users) &&
                       read_range("/etc/subgid", "newgidmap", found->pw_name, &ids->groups);
}

/* The installed copy comes first, because AppArmor profiles attach by path. */
int hutch__shim_locate(const struct hutch__call *call, struct hutch__path *out, hutch_error **err)
{
    const struct hutch__program *shim = &hutch__program_shim;
    HUTCH_AUTO_BUF struct hutch__buf installed = { 0 };
    if (hutch__file_read(HUTCH_INSTALLED_SHIM, shim->size, &installed, NULL) == 0 &&
        installed.length == shim->size && memcmp(installed.data, shim->bytes, shim->size) == 0) {
        *out = hutch__path("%s", HUTCH_INSTALLED_SHIM);
        return 0;
    }
    struct hutch__path directory;
    HUTCH_TRY(hutch__program_write_out(shim, call->home.text, &directory, err));
    *out = hutch__path("%s/%s", directory.text, shim->name);
    return 0;
}

static void add_namespaces(struct hutch__words *words, const struct hutch__shim_job *job)
{
    struct hutch__ids ids = { 0 };
    if (job->as_root)
        hutch__ids_read(&ids);
    if (ids.rootless)
        hutch__words_split(words, ids.subordinate ? "subids" : "user");
    const struct hutch__id_range *ranges[] = { &ids.users, &ids.groups };
    for (size_t i = 0; ids.subordinate && i < HUTCH_COUNT(ranges); i++) {
        hutch__words_add(words, "%s", ranges[i]->mapper.text);
        hutch__words_add(words, "%s", ranges[i]->first);
        hutch__words_add(words, "%s", ranges[i]->count);
    }
    if (job->needs_user_bus) {
        hutch__words_add(words, "bus");
        hutch__words_add(words, "%s", hutch__cgroup_user_directory().text);
    }
    if (job->network) {
        hutch__words_add(words, "network");
        hutch__words_add(words, "%zu", 3 + job->process.fd_count - 2);
        hutch__words_add(words, "%zu", json_array_size(job->network));
    }
    for (size_t i = 0; i < json_array_size(job->network); i++)
        hutch__words_add(words, "%s", json_string_value(json_array_get(job->network, i)));
}

int hutch__shim_run(const struct hutch__call *call, const struct hutch__shim_job *job,
                    hutch_error **err)
{
    const char *const *argv = job->process.argv;
    struct hutch__path program;
    if (!hutch__path_find_program(argv[0], &program))
        return hutch__fail(err, HUTCH_EENGINE_UNAVAILABLE,
                           "'%s' is not installed; install the package of that name", argv[0]);
    struct hutch__path shim;
    HUTCH_TRY(hutch__shim_locate(call, &shim, err));
    HUTCH_AUTO_WORDS(words);
    hutch__words_add(&words, "%s", shim.text);
    hutch__words_add(&words, "%d", getpid());
    hutch__words_add(&words, "%zu", job->pause ? 1 : job->process.fd_count);
    hutch__words_add(&words, "%s", job->directory);
    add_namespaces(&words, job);
    if (job->steps)
        hutch__words_extend(&words, job->steps);
    if (job->pause) {
        hutch__words_add(&words, "pause");
        hutch__words_add(&words, "%d", (int)HUTCH_MIN(call->timeout_ms, INT_MAX));
    }
    if (job->merge) {
        hutch__words_add(&words, "underlay");
        hutch__words_add(&words, "%s", job->merge->top);
        hutch__words_add(&words, "%s", job->merge->below);
        hutch__words_add(&words, "%s.overlay.opaque", job->merge->xattr_prefix);
    }
    if (job->detach)
        hutch__words_add(&words, "detach");
    hutch__words_add(&words, "--");
    hutch__words_add(&words, "%s", program.text);
    while (*++argv)
        hutch__words_add(&words, "%s", *argv);

    struct hutch__subprocess process = job->process;
    HUTCH_AUTO_FREE const char **array = hutch__words_array(&words);
    process.argv = array;
    if (!array)
        return hutch__fail_memory(err);
    if (!job->pause)
        return hutch__subprocess_run(&process, err);
    process.fds = &job->pause->link;
    process.fd_count = 1;
    HUTCH_AUTO(hutch_error) error = NULL;
    int r = hutch__subprocess_run(&process, &error);
    if (r == 0)
        return 0;
    if (hutch_error_exit_code(error) == HUTCH_PAUSE_EXIT_STOPPED)
        r = HUTCH_ELINK_LOST;
    else if (hutch_error_exit_code(error) == HUTCH_PAUSE_EXIT_BROKEN)
        r = HUTCH_EIN_USE;
    hutch__error_set(err, r, 0, "%s", hutch_error_message(error));
    hutch__error_set_exit_code(err, hutch_error_exit_code(error));
    return r;
}
