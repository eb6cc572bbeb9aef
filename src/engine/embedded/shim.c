#include "engine/embedded/shim.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "engine/embedded/cgroup.h"
#include "state/programs.h"

enum {
    SUBID_FILE_MAX = 16 << 20,
    WORDS_MAX = 64,
};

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

static const char **add_range(const char **word, const struct hutch__id_range *range)
{
    *word++ = range->mapper.text;
    *word++ = range->first;
    *word++ = range->count;
    return word;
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
    struct hutch__ids ids = { 0 };
    if (job->as_root)
        hutch__ids_read(&ids);

    char parent[16];
    char kept_fds[24];
    snprintf(parent, sizeof(parent), "%d", getpid());
    snprintf(kept_fds, sizeof(kept_fds), "%zu", job->process.fd_count);
    const char *words[WORDS_MAX] = { shim.text, parent, kept_fds, job->directory };
    const char **word = words + 4;
    if (ids.rootless)
        *word++ = ids.subordinate ? "subids" : "user";
    if (ids.subordinate)
        word = add_range(add_range(word, &ids.users), &ids.groups);
    struct hutch__path user_directory = hutch__cgroup_user_directory();
    if (job->needs_user_bus) {
        *word++ = "bus";
        *word++ = user_directory.text;
    }
    char network_fd[24];
    char network_words[24];
    snprintf(network_fd, sizeof(network_fd), "%zu", 3 + job->process.fd_count - 2);
    snprintf(network_words, sizeof(network_words), "%zu", json_array_size(job->network));
    if (job->network) {
        *word++ = "network";
        *word++ = network_fd;
        *word++ = network_words;
    }
    for (size_t i = 0; i < json_array_size(job->network); i++)
        *word++ = json_string_value(json_array_get(job->network, i));
    if (job->overlay) {
        *word++ = "overlay";
        *word++ = job->overlay;
        *word++ = "rootfs";
    }
    *word++ = "--";
    *word++ = program.text;
    while (*++argv)
        *word++ = *argv;

    struct hutch__subprocess process = job->process;
    process.argv = words;
    return hutch__subprocess_run(&process, err);
}
