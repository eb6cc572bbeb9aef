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

/* Returns PATH from `env`. If it is not set, this returns the usual directories, because an empty
 * string would mean the working directory. */
static const char *search_path(char **env)
{
    for (; *env; env++)
        if (strncmp(*env, "PATH=", 5) == 0)
            return *env + 5;
    return "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
}

/* Tries to execute argv[0] from each directory in PATH. If that fails, this returns an errno value,
 * and leaves the last path that it tried in `file`. */
static int execute_from_path(char **argv, char **env, char file[PATH_MAX])
{
    int error = ENOENT;
    for (const char *next = search_path(env);; next++) {
        int length = (int)strcspn(next, ":");
        struct stat status;
        /* An empty entry of PATH stands for the working directory. */
        int needed =
            snprintf(file, PATH_MAX, "%.*s%s%s", length, next, length ? "/" : "./", argv[0]);
        if (needed < PATH_MAX && stat(file, &status) == 0 && !S_ISDIR(status.st_mode)) {
            execve(file, argv, env);
            error = errno;
            if (error != EACCES)
                return error;
        }
        next += length;
        if (!*next)
            return error;
    }
}

/* Sets argv[0] and executes sh. /bin/sh is tried first, so that the shell is found whatever PATH
 * the command has. Returns an errno value. */
static int execute_shell(char **argv, char **env)
{
    char file[PATH_MAX];
    argv[0] = "sh";
    execve("/bin/sh", argv, env);
    return errno == ENOENT || errno == ENOTDIR ? execute_from_path(argv, env, file) : errno;
}

static int report_exec_error(int fd, const char *name, int error)
{
    bool missing = error == ENOENT || error == ENOTDIR;
    dprintf(fd, "hutch: %s: %s\n", name, missing ? "not found" : strerror(error));
    return missing ? NOT_FOUND : NOT_EXECUTABLE;
}

/* The kernel gives ENOENT for a file that exists when its interpreter does not. */
static int report_missing_interpreter(int fd, const char *name)
{
    dprintf(fd,
            "hutch: %s: its interpreter was not found; a script needs the program in its #! line "
            "and no CRLF line endings, and a binary needs the C library that it was built for\n",
            name);
    return NOT_FOUND;
}

int program_run_line(char **argv, char **env, int error_fd)
{
    /* A line that starts like an option must not be read as one. */
    if (argv[0][0] == '-' || argv[0][0] == '+')
        *--argv = "--";
    *--argv = "-c";
    int error = execute_shell(argv - 1, env);
    return error == ENOENT ? PROGRAM_NO_SHELL : report_exec_error(error_fd, "sh", error);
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

int program_run(char **argv, char **env, int error_fd, volatile enum program_start *start)
{
    char file[PATH_MAX];
    char *name = argv[0];
    bool is_path = strchr(name, '/');
    int error;
    if (is_path) {
        execve(name, argv, env);
        error = errno;
    } else {
        error = execute_from_path(argv, env, file);
    }
    if (error == ENOENT && is_path && access(name, F_OK) == 0)
        return report_missing_interpreter(error_fd, name);
    if (error == ENOEXEC || (error == ENOENT && !is_path)) {
        /* The name may be a builtin, or a script with no #! line. With "$@", sh does not parse the
         * words again. The spare slots before argv become `sh -c '"$@"' sh`, where the second sh is
         * the shell's own name, $0. */
        argv[-1] = "sh";
        argv[-2] = "\"$@\"";
        argv[-3] = "-c";
        if (error == ENOENT && !is_builtin_with_any_exit_code(name))
            *start = PROGRAM_LEFT_TO_SHELL;
        /* An ELF file that the kernel refuses is probably for another architecture. sh cannot run
         * it either and only prints an error, so the program counts as not started. */
        if (error == ENOEXEC && is_elf_file(is_path ? name : file))
            *start = PROGRAM_NOT_STARTED;
        /* The shell's "not found" has to go where our own message would have gone. */
        if (error == ENOENT)
            dup2(error_fd, STDERR_FILENO);
        execute_shell(argv - PROGRAM_SPARE_WORDS, env);
    }
    return report_exec_error(error_fd, name, error);
}
