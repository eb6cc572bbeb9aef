#include "programs/guest/process/program.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NOT_EXECUTABLE = 126,
    NOT_FOUND = 127,
};

static const char *search_path(char **env)
{
    for (; *env; env++)
        if (strncmp(*env, "PATH=", 5) == 0)
            return *env + 5;
    return "";
}

/* Returns an errno value; `file` is the candidate that gave it. */
static int execute_from_path(char **argv, char **env, char file[PATH_MAX])
{
    int failure = ENOENT;
    for (const char *next = search_path(env);; next++) {
        int length = (int)strcspn(next, ":");
        struct stat status;
        if (snprintf(file, PATH_MAX, "%.*s%s%s", length, next, length ? "/" : "./", argv[0]) <
                PATH_MAX &&
            stat(file, &status) == 0 && !S_ISDIR(status.st_mode)) {
            execve(file, argv, env);
            failure = errno;
            if (failure != EACCES)
                return failure;
        }
        next += length;
        if (!*next)
            return failure;
    }
}

/* argv[0] is set here. /bin/sh comes first, so that a command's own PATH cannot lose it. */
static int execute_shell(char **argv, char **env)
{
    char file[PATH_MAX];
    argv[0] = "sh";
    execve("/bin/sh", argv, env);
    return errno == ENOENT || errno == ENOTDIR ? execute_from_path(argv, env, file) : errno;
}

static int complain(int fd, const char *name, int failure)
{
    bool missing = failure == ENOENT || failure == ENOTDIR;
    dprintf(fd, "hutch: %s: %s\n", name, missing ? "not found" : strerror(failure));
    return missing ? NOT_FOUND : NOT_EXECUTABLE;
}

int program_run_line(char **argv, char **env, int complaints)
{
    /* A line that starts like an option must not be read as one. */
    if (argv[0][0] == '-' || argv[0][0] == '+')
        *--argv = "--";
    *--argv = "-c";
    int failure = execute_shell(argv - 1, env);
    return failure == ENOENT ? PROGRAM_NO_SHELL : complain(complaints, "sh", failure);
}

int program_run(char **argv, char **env, int complaints)
{
    char file[PATH_MAX];
    char *name = argv[0];
    bool is_path = strchr(name, '/');
    int failure = is_path ? (execve(name, argv, env), errno) : execute_from_path(argv, env, file);
    if (failure == ENOEXEC || (failure == ENOENT && !is_path)) {
        /* Perhaps a builtin, or a script with no #! line. The words stay words as "$@". */
        argv[-1] = "sh";
        argv[-2] = "\"$@\"";
        argv[-3] = "-c";
        if (failure == ENOENT)
            dup2(complaints, STDERR_FILENO);
        execute_shell(argv - PROGRAM_SPARE_WORDS, env);
    }
    return complain(complaints, name, failure);
}
