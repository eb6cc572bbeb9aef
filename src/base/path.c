#include "base/path.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

struct hutch__path hutch__path(const char *format, ...)
{
    struct hutch__path path;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path.text, sizeof(path.text), format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof(path.text)) {
        /* A truncated path could name the wrong file, so it is replaced by a name that is longer
         * than NAME_MAX, which no file can have. */
        memset(path.text, '.', NAME_MAX + 1);
        path.text[NAME_MAX + 1] = '\0';
    }
    return path;
}

int hutch__path_absolute(const char *path, struct hutch__path *out, hutch_error **err)
{
    if (realpath(path, out->text))
        return 0;
    char directory[PATH_MAX] = "";
    if (*path != '/' && !getcwd(directory, sizeof(directory)))
        return hutch__fail_errno(err, "cannot resolve '%s' against the current directory", path);
    struct hutch__path joined = hutch__path("%s/%s", directory, path);
    *out = hutch__path_normalize(joined.text, strlen(joined.text));
    return 0;
}

struct hutch__path hutch__path_normalize(const char *path, size_t length)
{
    struct hutch__path normalized;
    size_t used = 0;
    length = HUTCH_MIN(length, sizeof(normalized.text) - 1);
    for (size_t start = 0; start < length;) {
        /* A part runs from one slash up to the next. */
        size_t end = start + 1;
        while (end < length && path[end] != '/')
            end++;
        size_t part_length = end - start;
        bool is_empty = part_length == 1 && path[start] == '/';
        bool is_dot = part_length == 2 && path[start] == '/' && path[start + 1] == '.';
        if (!is_empty && !is_dot) {
            memcpy(normalized.text + used, path + start, part_length);
            used += part_length;
        }
        start = end;
    }
    if (!used)
        normalized.text[used++] = '/';
    normalized.text[used] = '\0';
    return normalized;
}

bool hutch__path_within(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

/* Where Homebrew and the installers of the engines put their programs. A program that is started
 * from the Dock of macOS has neither on its PATH. */
static const char *const installer_directories[] = { "/opt/homebrew/bin", "/usr/local/bin" };

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool search_directories(const char *directories, const char *name, struct hutch__path *out)
{
    while (directories && *directories) {
        size_t length = strcspn(directories, ":");
        *out = hutch__path("%.*s/%s", (int)length, directories, name);
        /* A relative entry, such as ".", is skipped. It could lead into a project that a sandbox
         * writes to, and the host would then run a program that the sandbox put there. */
        if (*directories == '/' && is_program(out->text))
            return true;
        directories += length;
        if (*directories == ':')
            directories++;
    }
    return false;
}

bool hutch__path_find_program(const char *name, struct hutch__path *out)
{
    if (*name == '/') {
        *out = hutch__path("%s", name);
        return is_program(name);
    }
    if (strchr(name, '/'))
        return hutch__path_absolute(name, out, NULL) == 0 && is_program(out->text);
    const char *path = getenv("PATH");
    if (search_directories(path ? path : "/usr/local/bin:/usr/bin:/bin", name, out))
        return true;
    for (size_t i = 0; i < HUTCH_COUNT(installer_directories); i++) {
        if (search_directories(installer_directories[i], name, out))
            return true;
    }
    return search_directories("/usr/local/sbin:/usr/sbin:/sbin", name, out);
}

static bool lists_directory(const char *directories, const char *directory)
{
    size_t length = strlen(directory);
    for (const char *at = strstr(directories, directory); at; at = strstr(at + 1, directory)) {
        if ((at == directories || at[-1] == ':') && (at[length] == ':' || !at[length]))
            return true;
    }
    return false;
}

void hutch__path_extend_variable(void)
{
    for (size_t i = 0; i < HUTCH_COUNT(installer_directories); i++) {
        const char *directory = installer_directories[i];
        const char *path = getenv("PATH");
        if (!path || !*path || lists_directory(path, directory) || access(directory, X_OK) < 0)
            continue;
        HUTCH_AUTO_FREE char *extended = hutch__text_format("%s:%s", path, directory);
        if (extended)
            setenv("PATH", extended, 1);
    }
}

static bool stat_in(const char *path, size_t length, const char *name, struct stat *status)
{
    return lstat(hutch__path("%.*s/%s", (int)length, path, name).text, status) == 0;
}

size_t hutch__path_find_work_tree_top(const char *project)
{
    size_t whole_length = strlen(project);
    struct stat own;
    if (stat(project, &own) < 0)
        return whole_length;
    for (size_t length = whole_length;;) {
        /* Like git, this stays on one file system, and leaves alone another user's repository. That
         * user could otherwise hide files, with a .git in /tmp for example. */
        struct stat status;
        if (!stat_in(project, length, ".", &status) || status.st_dev != own.st_dev)
            return whole_length;
        if (stat_in(project, length, ".git", &status))
            return status.st_uid == own.st_uid || status.st_uid == geteuid() ? length
                                                                             : whole_length;
        if (length == 0)
            return whole_length;
        do
            length--;
        while (length > 0 && project[length] != '/');
    }
}
