#include "programs/guest/process/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"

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

/* These builtins run other code, or exit with a code that the caller chooses. An exit with 126 or
 * 127 from one of them does not mean that sh could not find it. */
static bool is_builtin_with_any_exit_code(const char *name)
{
    static const char *const names[] = { ".",    "builtin", "command", "eval", "exec",
                                         "exit", "return",  "source",  "trap", "wait" };
    for (size_t i = 0; i < HUTCH_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

static bool is_elf_file(const char *path)
{
    static const char magic[] = { 0x7f, 'E', 'L', 'F' };
    char start[sizeof(magic)];
    HUTCH_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, magic, sizeof(magic)) == 0;
}

bool program_never_started(enum program_start start, int wait_status)
{
    if (start != PROGRAM_LEFT_TO_SHELL)
        return start == PROGRAM_NOT_STARTED;
    int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
    return code == NOT_FOUND || code == NOT_EXECUTABLE;
}

int program_run(char **argv, char **env, int complaints, volatile enum program_start *start)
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
        if (failure == ENOENT && !is_builtin_with_any_exit_code(name))
            *start = PROGRAM_LEFT_TO_SHELL;
        /* A binary for another machine is not a script, so sh cannot run it either. */
        if (failure == ENOEXEC && is_elf_file(is_path ? name : file))
            *start = PROGRAM_NOT_STARTED;
        if (failure == ENOENT)
            dup2(complaints, STDERR_FILENO);
        execute_shell(argv - PROGRAM_SPARE_WORDS, env);
    }
    return complain(complaints, name, failure);
}
