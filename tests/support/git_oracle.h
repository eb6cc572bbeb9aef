/* For unit tests that compare hutch with git. */
#pragma once

#include "base/file.h"
#include "base/path.h"
#include "support/test.h"

static const char *const variables[] = { "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_NOSYSTEM",
                                         "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM" };

struct home {
    char *path;
    char *saved[HUTCH_COUNT(variables)];
};

/* Writes a file, and makes the directories above it. */
static inline void put_file(const char *directory, const char *path, const char *content)
{
    char *whole = text("%s/%s", directory, path);
    char *parent = text("%.*s", (int)(strrchr(whole, '/') - whole), whole);
    assert_ok(hutch__directory_make_all(parent, &error));
    assert_ok(hutch__file_write(whole, content, strlen(content), 0644, &error));
}

static inline bool has_git(void)
{
    struct hutch__path program;
    return hutch__path_find_program("git", &program);
}

static inline void leave_home(void *thing)
{
    struct home *home = thing;
    for (size_t i = 0; i < HUTCH_COUNT(variables); i++) {
        if (home->saved[i])
            setenv(variables[i], home->saved[i], 1);
        else
            unsetenv(variables[i]);
    }
    char command[100];
    snprintf(command, sizeof(command), "rm -rf %s", home->path);
    if (system(command) != 0)
        fprintf(stderr, "cannot remove %s\n", home->path);
    free(home);
}

/* Makes a directory that is removed after the test. Until then it is also the home directory, so
 * that neither git nor hutch sees the user's config. */
static inline char *make_git_home(void)
{
    struct home *home = calloc(1, sizeof(*home));
    assert_non_null(home);
    home->path = mkdtemp(text("/tmp/hutch-git-XXXXXX"));
    assert_non_null(home->path);
    for (size_t i = 0; i < HUTCH_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        home->saved[i] = value ? text("%s", value) : NULL;
        unsetenv(variables[i]);
    }
    after_test(leave_home, home);
    setenv("HOME", home->path, 1);
    setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
    put_file(home->path, ".gitconfig",
             "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
    return home->path;
}

/* Runs a shell command in `directory`, and returns its stdout. It must succeed. */
static inline char *shell_in(const char *directory, const char *command)
{
    FILE *pipe = popen(text("set -e; cd '%s'; %s", directory, command), "r");
    assert_non_null(pipe);
    HUTCH_AUTO_BUF struct hutch__buf output = { 0 };
    char bytes[4096];
    for (size_t count; (count = fread(bytes, 1, sizeof(bytes), pipe)) > 0;)
        hutch__buf_append(&output, bytes, count);
    char *result = after_test(free, hutch__buf_take(&output));
    if (pclose(pipe) != 0)
        fail_msg("this command failed: %s", command);
    return result;
}
