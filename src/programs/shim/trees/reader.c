#include "programs/shim/trees/reader.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "programs/shim/kernel.h"
#include "programs/shim/parent.h"
#include "programs/shim/trees/lookup.h"
#include "wire/frame.h"
#include "wire/layer_reader.h"

enum { NAMES_MAX_BYTES = 64 << 20 };

/* The old stack is the base. The new one is the container's own layers, and then the same. */
struct stacks {
    struct layer_stack old;
    struct layer_stack new;
    bool has_fork_layer;
};

struct answer {
    mode_t mode;
    int fd;
    struct hutch__buf body;
};

/* The type is checked before the file is opened, since opening a device can have side effects. */
static void answer_open(struct layer_stack *stack, const char *path, struct answer *answer)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    struct stat status;
    int part = layer_stack_find(stack, layer_stack_directory(stack, path, (size_t)(name - path)),
                                name, &status);
    answer->mode = status.st_mode;
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return;
    HUTCH_AUTO_CLOSE int place = openat(part, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0 || fstat(place, &status) < 0)
        die_reading_layers();
    answer->mode = status.st_mode;
    if (S_ISREG(status.st_mode)) {
        answer->fd = open(path_of(place).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (answer->fd < 0)
            die_reading_layers();
    } else if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(place, "", target, sizeof(target));
        if (length < 0)
            die_reading_layers();
        hutch__buf_append(&answer->body, target, (size_t)length);
    }
}

struct names {
    struct hutch__buf bytes; /* each name with its NUL */
    size_t count;
};

static void add_names(struct names *names, int directory, const char *path)
{
    if (directory < 0)
        return;
    DIR *listing = fdopendir(openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!listing)
        die_reading_layers();
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(listing)); errno = 0) {
        hutch__buf_append(&names->bytes, entry->d_name, strlen(entry->d_name) + 1);
        names->count++;
        if (names->bytes.length > NAMES_MAX_BYTES)
            die("the names in '%.300s/' take more than 64 MiB; leave it out with --exclude", path);
    }
    if (errno)
        die_reading_layers();
    closedir(listing);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* Returns an array from malloc(). */
static const char **sort_names(const struct names *names)
{
    const char **sorted = calloc(names->count + 1, sizeof(*sorted));
    if (!sorted || names->bytes.failed)
        die("out of memory");
    const char *name = names->bytes.data;
    for (size_t i = 0; i < names->count; i++, name += strlen(name) + 1)
        sorted[i] = name;
    qsort(sorted, names->count, sizeof(*sorted), compare_names);
    return sorted;
}

static bool is_same_inode(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool is_same_part(int one, int other)
{
    if (one < 0 || other < 0)
        return one == other;
    struct stat one_status;
    struct stat other_status;
    if (fstat(one, &one_status) < 0 || fstat(other, &other_status) < 0)
        die_reading_layers();
    return is_same_inode(&one_status, &other_status);
}

/* hutch generates the fork layer's /etc with a fixed mode, and gives the sandbox the mode of the
 * layers below. So that one is the base's. */
static void find_in_base(const struct stacks *stacks, const struct merged_directory *directory,
                         const char *name, struct stat *status)
{
    int part = layer_stack_find(&stacks->old, directory, name, status);
    if (!stacks->has_fork_layer || !S_ISDIR(status->st_mode) || part != directory->parts[0])
        return;
    const struct layer_stack lower_layers = { .count = stacks->old.count - 1 };
    const struct merged_directory lower_parts = { .parts = directory->parts + 1 };
    struct stat lower;
    layer_stack_find(&lower_layers, &lower_parts, name, &lower);
    if (S_ISDIR(lower.st_mode))
        status->st_mode = lower.st_mode;
}

/* Usually the container's directory lies over the very parts that the base has at its path, and
 * then only the names in the container's own layers can differ. That is not so if the directory or
 * one above it was deleted, replaced or renamed. */
static void answer_list(struct stacks *stacks, const char *path, struct answer *answer)
{
    const struct merged_directory *old = layer_stack_directory(&stacks->old, path, strlen(path));
    const struct merged_directory *new = layer_stack_directory(&stacks->new, path, strlen(path));
    size_t own_count = stacks->new.count - stacks->old.count;
    struct names names = { 0 };
    for (size_t i = 0; i < own_count; i++)
        add_names(&names, new->parts[i], path);
    bool has_same_parts = true;
    for (size_t i = 0; i < stacks->old.count && has_same_parts; i++)
        has_same_parts = is_same_part(old->parts[i], new->parts[own_count + i]);
    for (size_t i = 0; i < stacks->old.count && !has_same_parts; i++) {
        add_names(&names, old->parts[i], path);
        add_names(&names, new->parts[own_count + i], path);
    }

    HUTCH_AUTO_FREE const char **sorted = sort_names(&names);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && strcmp(sorted[i - 1], sorted[i]) == 0)
            continue;
        struct stat before;
        struct stat after;
        find_in_base(stacks, old, sorted[i], &before);
        layer_stack_find(&stacks->new, new, sorted[i], &after);
        if (is_same_inode(&before, &after) && !S_ISDIR(after.st_mode))
            continue;
        hutch__write_u32(&answer->body, before.st_mode);
        hutch__write_u32(&answer->body, after.st_mode);
        hutch__write_string(&answer->body, sorted[i]);
    }
    hutch__buf_clear(&names.bytes);
}

static void send_answer(const struct answer *answer)
{
    if (answer->body.failed)
        die("out of memory");
    struct hutch__layer_answer header = { .mode = answer->mode,
                                          .body_length = (uint32_t)answer->body.length };
    struct iovec parts[] = { { &header, sizeof(header) },
                             { answer->body.data, answer->body.length } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = HUTCH_COUNT(parts) };
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { .bytes = { 0 } };
    if (answer->fd >= 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        memcpy(CMSG_DATA(&control.header), &answer->fd, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    /* The socket blocks and the shim handles no signal, so the whole answer is sent at once. */
    ssize_t sent = sendmsg(STDOUT_FILENO, &message, MSG_NOSIGNAL);
    if (sent != (ssize_t)(sizeof(header) + answer->body.length))
        die("cannot send an answer: %s", sent < 0 ? strerror(errno) : "it was interrupted");
}

static bool receive(void *bytes, size_t length)
{
    return !length || recv(STDIN_FILENO, bytes, length, MSG_WAITALL) == (ssize_t)length;
}

void read_layers(const struct step *step)
{
    die_with_parent();
    HUTCH_AUTO_FREE char **layers = step_list(step, "layer");
    const char *xattr_prefix = step_text(step, "xattr_prefix");
    struct stacks stacks = { .has_fork_layer = step_number(step, "has_fork_layer") };
    layer_stack_open(&stacks.new, layers, xattr_prefix);
    layer_stack_open(&stacks.old, layers + step_number(step, "own_count"), xattr_prefix);
    for (struct hutch__layer_request request; receive(&request, sizeof(request));) {
        HUTCH_AUTO_FREE char *path = calloc((size_t)request.path_length + 1, 1);
        if (!path || !receive(path, request.path_length))
            die("cannot receive a request");
        struct answer answer = { .fd = -1 };
        if (request.kind == HUTCH_LAYERS_LIST)
            answer_list(&stacks, path, &answer);
        else if (request.kind == HUTCH_LAYERS_OPEN_OLD)
            answer_open(&stacks.old, path, &answer);
        else
            answer_open(&stacks.new, path, &answer);
        send_answer(&answer);
        hutch__close(&answer.fd);
        hutch__buf_clear(&answer.body);
    }
}
