#include "programs/guest/files/file_worker.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "archive/locks.h"
#include "archive/pack.h"
#include "archive/replace.h"
#include "archive/unpack.h"
#include "base/fd.h"
#include "programs/guest/core/descriptors.h"
#include "programs/guest/core/proc.h"
#include "programs/guest/files/conditional_write.h"
#include "programs/guest/files/writers.h"
#include "programs/guest/search/search.h"
#include "wire/search.h"

enum { LINKS_MAX = 40 };

/* The worker does one operation and exits, so it frees nothing. */
static struct hutch__unpacker unpacker;
static struct write_condition condition;
static struct hutch__walk walk; /* This holds any error, and the path for its message. */
static struct hutch__buf out;
static char chunk[HUTCH_TREE_CHUNK];

static bool send_output(void)
{
    /* A buffer that failed to grow leaves no errno, so the cause is set here for the message. */
    errno = ENOMEM;
    if (out.failed || hutch__write_all(STDOUT_FILENO, out.data, out.length) < 0)
        return hutch__walk_fail(&walk, "send");
    hutch__buf_consume(&out, out.length);
    return true;
}

static uint64_t parse_number(const char *text)
{
    return strtoull(text, NULL, 10);
}

/* The operands are PATH OFFSET LENGTH. */
static bool read_file(char **operands)
{
    int fd = hutch__tree_open_file(&walk, AT_FDCWD, operands[0], 0);
    if (fd < 0)
        return false;
    uint64_t offset = parse_number(operands[1]);
    /* lseek() refuses only an offset beyond the largest possible file, where there is nothing to
     * read. */
    if (offset && lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return errno == EINVAL || hutch__walk_fail(&walk, "read");
    for (uint64_t left = parse_number(operands[2]); left;) {
        ssize_t got = read(fd, chunk, HUTCH_MIN(left, sizeof(chunk)));
        if (got < 0 || hutch__write_all(STDOUT_FILENO, chunk, (size_t)got) < 0)
            return hutch__walk_fail(&walk, "read");
        if (got == 0)
            break;
        left -= (size_t)got;
    }
    return true;
}

static bool receive_archive(void)
{
    while (!unpacker.walk.finished) {
        ssize_t got = read(STDIN_FILENO, chunk, sizeof(chunk));
        if (got <= 0)
            return hutch__archive_fail(&walk.error, HUTCH_FAILURE_CANCELLED, "cancelled");
        if (!hutch__unpack(&unpacker, chunk, (size_t)got)) {
            walk.error = unpacker.walk.error;
            return false;
        }
    }
    return true;
}

/* Returns the path that symbolic links lead to, even if nothing is there yet, as a shell's `>`
 * would. On failure, this returns NULL and sets errno. */
static const char *follow_links(const char *path)
{
    char target[PATH_MAX];
    for (int i = 0; i < LINKS_MAX; i++) {
        ssize_t length = readlink(path, target, sizeof(target));
        if (length < 0)
            return path;
        const char *slash = *target == '/' ? NULL : strrchr(path, '/');
        char *next;
        if (asprintf(&next, "%.*s%.*s", slash ? (int)(slash + 1 - path) : 0, path, (int)length,
                     target) < 0)
            return NULL;
        path = next;
    }
    errno = ELOOP;
    return NULL;
}

static bool install_always(struct hutch__draft *draft)
{
    return hutch__replace_file(draft, writers_are_visible);
}

static bool install_on_condition(struct hutch__draft *draft)
{
    return conditional_write(draft, &condition);
}

/* If `mode_text` is empty, an existing file keeps its mode. */
static bool receive_file(const char *given_path, const char *mode_text,
                         bool (*install)(struct hutch__draft *draft))
{
    static mode_t mode;
    const char *path = follow_links(given_path);
    /* A rename needs only the directory's permission, so without this check a read-only file could
     * be replaced. */
    if (!path || (access(path, F_OK) == 0 && access(path, W_OK) < 0))
        return hutch__walk_fail(&walk, "write");
    mode = *mode_text ? (mode_t)parse_number(mode_text) : HUTCH_KEEP_MODE;
    hutch__unpacker_init(&unpacker, path, NULL);
    unpacker.write_mode = &mode;
    unpacker.install = install;
    return receive_archive();
}

/* The operands are PATH MODE. */
static bool write_file(char **operands)
{
    return receive_file(operands[0], operands[1], install_always);
}

/* The operands are PATH MODE. */
static bool write_new_file(char **operands)
{
    /* As for O_EXCL, a symbolic link counts even if it leads nowhere. */
    struct stat status;
    if (lstat(operands[0], &status) == 0) {
        errno = EEXIST;
        return hutch__walk_fail(&walk, "write");
    }
    condition.kind = WRITE_IF_ABSENT;
    return receive_file(operands[0], operands[1], install_on_condition);
}

/* The operands are PATH MODE MODIFIED_MS. */
static bool write_unmodified_file(char **operands)
{
    condition.kind = WRITE_IF_UNMODIFIED;
    condition.modified_ms = strtoll(operands[2], NULL, 10);
    return receive_file(operands[0], operands[1], install_on_condition);
}

/* The operands are PATH LENGTH CHECKSUM. */
static bool edit_file(char **operands)
{
    /* This check comes first, because receive_file() would recreate the parent directories if they
     * had been removed along with the file. */
    if (access(operands[0], F_OK) < 0)
        return hutch__walk_fail(&walk, "write");
    condition.kind = WRITE_IF_BEGINS_WITH;
    condition.length = parse_number(operands[1]);
    condition.checksum = parse_number(operands[2]);
    return receive_file(operands[0], "", install_on_condition);
}

/* The operand is PATH. */
static bool append_file(char **operands)
{
    const char *path = operands[0];
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return hutch__walk_refuse_special_file(
            &walk, "is a FIFO, socket or device; write to it with a command");
    const char *slash = strrchr(path, '/');
    HUTCH_AUTO_FREE char *parent = strndup(path, slash ? (size_t)(slash - path) : 0);
    if (!parent || !hutch__tree_make_directories(parent))
        return hutch__walk_fail(&walk, "write");
    int fd = hutch__open_after_lease(AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return hutch__walk_fail(&walk, "write");
    for (;;) {
        ssize_t got = read(STDIN_FILENO, chunk, sizeof(chunk));
        if (got <= 0)
            break;
        if (hutch__write_all(fd, chunk, (size_t)got) < 0)
            return hutch__walk_fail(&walk, "write");
    }
    return close(fd) == 0 || hutch__walk_fail(&walk, "write");
}

/* The operands are DESTINATION SOURCE_NAME MARKER. */
static bool unpack_tree(char **operands)
{
    hutch__unpacker_init(&unpacker, operands[0], operands[1]);
    unpacker.walk.marker = operands[2];
    unpacker.install = install_always;
    return receive_archive();
}

/* The operands are PATH MARKER. */
static bool pack_tree(char **operands)
{
    static struct hutch__packer packer;
    hutch__packer_init(&packer, operands[0], operands[1]);
    while (!packer.walk.finished) {
        if (!hutch__pack(&packer, &out)) {
            walk.error = packer.walk.error;
            return false;
        }
        if (!send_output())
            return false;
    }
    return true;
}

static bool describe_entry(int directory, const char *name, int flags)
{
    struct stat status;
    return fstatat(directory, name, &status, flags) == 0 &&
           hutch__tree_describe(&out, directory, name, &status);
}

/* The operands are PATH NO_FOLLOW. */
static bool stat_file(char **operands)
{
    int flags = parse_number(operands[1]) ? AT_SYMLINK_NOFOLLOW : 0;
    if (!describe_entry(AT_FDCWD, operands[0], flags))
        return hutch__walk_fail(&walk, "look at");
    return send_output();
}

static int is_not_dot_entry(const struct dirent *entry)
{
    return hutch__is_path_component(entry->d_name);
}

/* The operand is PATH. */
static bool list_directory(char **operands)
{
    struct dirent **entries;
    int count = scandir(operands[0], &entries, is_not_dot_entry, alphasort);
    int directory = count < 0 ? -1 : open(operands[0], O_PATH | O_DIRECTORY);
    if (directory < 0)
        return hutch__walk_fail(&walk, "list");
    for (int i = 0; i < count; i++) {
        if (!describe_entry(directory, entries[i]->d_name, AT_SYMLINK_NOFOLLOW) &&
            errno != ENOENT) {
            hutch__walk_enter(&walk, entries[i]->d_name);
            return hutch__walk_fail(&walk, "look at");
        }
        if (out.length >= HUTCH_TREE_CHUNK && !send_output())
            return false;
    }
    return send_output();
}

/* The operands are PATH RECURSIVE MODE. */
static bool make_directory(char **operands)
{
    const char *path = operands[0];
    struct stat status;
    bool recursive = parse_number(operands[1]);
    if (recursive && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    bool made;
    if (recursive && lstat(path, &status) < 0 && errno == ENOENT)
        made = hutch__tree_make_directories(path);
    else
        made = mkdir(path, 0777) == 0;
    const char *mode = operands[2];
    if (!made || (*mode && chmod(path, (mode_t)parse_number(mode)) < 0))
        return hutch__walk_fail(&walk, "make the directory");
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is checked */
static bool remove_tree(int parent, const char *name, size_t depth)
{
    if (unlinkat(parent, name, 0) == 0 || (depth && errno == ENOENT))
        return true;
    int unlink_error = errno;
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return true;
    if (!hutch__walk_check_depth(&walk, depth))
        return false;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        if (unlink_error != EISDIR)
            errno = unlink_error;
        return hutch__walk_fail(&walk, "remove");
    }
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        hutch__walk_enter(&walk, entry->d_name);
        if (is_not_dot_entry(entry) && !remove_tree(fd, entry->d_name, depth + 1))
            return false;
        hutch__walk_leave(&walk);
    }
    closedir(directory);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || hutch__walk_fail(&walk, "remove");
}

/* The operands are PATH RECURSIVE. */
static bool remove_file(char **operands)
{
    char *path = operands[0];
    /* A trailing slash would follow a link, and empty the directory that it points to. */
    for (size_t length = strlen(path); length && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    /* This refuses "/", "." and "..". A name that is too long is left to the system call, which
     * gives the right error for it. */
    if (!hutch__is_path_component(name) && strlen(name) <= NAME_MAX)
        return hutch__walk_refuse(&walk, HUTCH_FAILURE_INVALID,
                                  "cannot be removed; give a path that ends in a name");
    if (parse_number(operands[1]))
        return remove_tree(AT_FDCWD, path, 0);
    return remove(path) == 0 || hutch__walk_fail(&walk, "remove");
}

/* The error message puts quotes around walk.path, which holds FROM. This extends that path, so that
 * the message says 'FROM' to 'TO'. */
static bool fail_to_rename(const char *to)
{
    int cause = errno;
    hutch__buf_printf(&walk.path, "' to '%s", to);
    errno = cause;
    return hutch__walk_fail(&walk, "rename");
}

/* The operands are FROM TO. */
static bool rename_file(char **operands)
{
    return rename(operands[0], operands[1]) == 0 || fail_to_rename(operands[1]);
}

/* The operands are FROM TO. */
static bool rename_to_new_name(char **operands)
{
    return rename_without_replacing(AT_FDCWD, operands[0], operands[1]) ||
           fail_to_rename(operands[1]);
}

/* The operand is PATH. */
static bool resolve_path(char **operands)
{
    char real[PATH_MAX];
    if (!realpath(operands[0], real))
        return hutch__walk_fail(&walk, "resolve");
    /* musl keeps two slashes at the start, although on Linux they mean the same as one. */
    hutch__buf_printf(&out, "%s", real[1] == '/' ? real + 1 : real);
    return send_output();
}

static bool search_files(char **operands)
{
    return search_run(operands, &walk);
}

struct operation {
    const char *name;
    size_t operand_count;
    size_t path_count; /* The paths are the first operands. */
    bool (*run)(char **operands);
};

static const struct operation operations[] = {
    { "read", 3, 1, read_file },
    { "write", 2, 1, write_file },
    { "write-new", 2, 1, write_new_file },
    { "write-unmodified", 3, 1, write_unmodified_file },
    { "edit", 3, 1, edit_file },
    { "append", 1, 1, append_file },
    { "pack", 2, 1, pack_tree },
    { "unpack", 3, 1, unpack_tree },
    { "stat", 2, 1, stat_file },
    { "list", 1, 1, list_directory },
    { "realpath", 1, 1, resolve_path },
    { "search", HUTCH_SEARCH_OPERAND_COUNT, 1, search_files },
    { "mkdir", 3, 1, make_directory },
    { "remove", 2, 1, remove_file },
    { "rename", 2, 2, rename_file },
    { "rename-new", 2, 2, rename_to_new_name },
};

static const struct operation *find_operation(char **words)
{
    size_t operand_count = 0;
    while (words[1 + operand_count])
        operand_count++;
    for (size_t i = 0; i < HUTCH_COUNT(operations); i++) {
        if (strcmp(words[0], operations[i].name) == 0 &&
            operand_count == operations[i].operand_count)
            return &operations[i];
    }
    return NULL;
}

size_t file_worker_count_paths(char **words)
{
    const struct operation *operation = find_operation(words);
    return operation ? operation->path_count : 0;
}

static bool run_operation(char **words)
{
    const struct operation *operation = find_operation(words);
    if (!operation)
        return hutch__archive_fail(&walk.error, HUTCH_FAILURE_UNSUPPORTED,
                                   "the sandbox runs an older guest that lacks this file "
                                   "operation; stop the sandbox and start it again");
    hutch__buf_printf(&walk.path, "%s", words[1]);
    return operation->run(words + 1);
}

static void cancel_operation(int signal)
{
    (void)signal;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it only calls unlinkat */
    hutch__unpacker_abandon(&unpacker);
    _exit(HUTCH_FAILURE_CANCELLED);
}

int file_worker_run(char **words, volatile hutch_reason *reason)
{
    descriptors_close_from(STDERR_FILENO + 1);
    prctl(PR_SET_NAME, "hutch-files");
    signal(SIGTERM, cancel_operation);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &term, NULL);
    if (run_operation(words))
        return 0;
    *reason = walk.error.reason;
    hutch__unpacker_abandon(&unpacker);
    dprintf(STDERR_FILENO, "%s", walk.error.message);
    return (int)walk.error.failure;
}

/* A worker blocks SIGTERM while it writes in place. A worker that has got SIGSTOP does not count,
 * because it would never finish. */
bool file_worker_is_committing(pid_t pid)
{
    char status[4096];
    proc_read_file(pid, "status", status, sizeof(status));
    const char *blocked = strstr(status, "\nSigBlk:");
    if (!blocked || !strstr(status, "Name:\thutch-files\n") || strstr(status, "\nState:\tT"))
        return false;
    uint64_t blocked_signals = strtoull(blocked + strlen("\nSigBlk:"), NULL, 16);
    return blocked_signals & (UINT64_C(1) << (SIGTERM - 1));
}
