#include "archive/unpack.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
/* A drop box can be written and not read. */
#ifdef O_PATH
#define SEARCH_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#else
#define SEARCH_FLAGS DIRECTORY_FLAGS
#endif

void hutch__unpacker_init(struct hutch__unpacker *unpacker, const char *destination,
                          const char *source_name)
{
    *unpacker = (struct hutch__unpacker){ .destination = destination,
                                          .source_name = source_name,
                                          .draft_directory = -1 };
    hutch__buf_append(&unpacker->walk.path, destination, strlen(destination));
}

void hutch__unpacker_abandon(const struct hutch__unpacker *unpacker)
{
    if (unpacker->draft_directory >= 0)
        unlinkat(unpacker->draft_directory, unpacker->draft, 0);
    if (unpacker->is_marked)
        unlinkat(unpacker->levels[1].fd, unpacker->walk.marker, 0);
}

void hutch__unpacker_clear(struct hutch__unpacker *unpacker)
{
    hutch__unpacker_abandon(unpacker);
    unpacker->draft_directory = -1;
    while (unpacker->depth)
        hutch__close(&unpacker->levels[--unpacker->depth].fd);
    hutch__buf_clear(&unpacker->pending);
    hutch__buf_clear(&unpacker->walk.path);
}

static bool fail_malformed(struct hutch__unpacker *unpacker)
{
    return hutch__walk_refuse(&unpacker->walk, HUTCH_FAILURE_INTERNAL,
                              "came with a name or a record that no real tree has, so the copy was "
                              "stopped; do not trust this sandbox");
}

static bool fail_to_write(struct hutch__unpacker *unpacker)
{
    return hutch__walk_fail(&unpacker->walk, "write");
}

static bool set_name(struct hutch__unpacker *unpacker, const char *name)
{
    errno = ENAMETOOLONG;
    return (size_t)snprintf(unpacker->name, sizeof(unpacker->name), "%s", name) <
           sizeof(unpacker->name);
}

static bool open_destination(struct hutch__unpacker *unpacker)
{
    const char *destination = unpacker->destination;
    const char *slash = strrchr(destination, '/');
    const char *last = slash ? slash + 1 : destination;
    struct stat status;
    bool goes_into = !*last || (stat(destination, &status) == 0 && S_ISDIR(status.st_mode));
    errno = EISDIR;
    if (goes_into && !unpacker->source_name)
        return fail_to_write(unpacker);
    if (goes_into && !*last)
        hutch__walk_leave(&unpacker->walk);
    if (goes_into)
        hutch__walk_enter(&unpacker->walk, unpacker->source_name);

    HUTCH_AUTO_FREE char *parent =
        goes_into ? strdup(destination) : strndup(destination, (size_t)(last - destination));
    if (!parent || !set_name(unpacker, goes_into ? unpacker->source_name : last) ||
        !hutch__tree_make_directories(parent))
        return fail_to_write(unpacker);
    unpacker->levels[unpacker->depth++].fd = open(*parent ? parent : ".", SEARCH_FLAGS);
    return unpacker->levels[0].fd >= 0 || fail_to_write(unpacker);
}

/* Renaming over these would break what uses them, and writing through them could reach anywhere. */
static bool check_replaceable(struct hutch__unpacker *unpacker, const struct hutch__level *parent)
{
    struct stat status;
    if (fstatat(parent->fd, unpacker->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    bool wants_directory = unpacker->kind == HUTCH_ENTRY_DIRECTORY;
    if (S_ISLNK(status.st_mode))
        return (!wants_directory && unpacker->depth > 1) ||
               hutch__walk_refuse(&unpacker->walk, HUTCH_FAILURE_EXISTS,
                                  "is a symbolic link, which a copy does not follow; remove it, or "
                                  "name its target");
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return hutch__walk_refuse(&unpacker->walk, HUTCH_FAILURE_INVALID,
                                  "is a FIFO, socket or device; choose another name");
    errno = wants_directory ? ENOTDIR : EISDIR;
    return S_ISDIR(status.st_mode) == wants_directory || fail_to_write(unpacker);
}

static void name_draft(struct hutch__unpacker *unpacker, int directory)
{
    snprintf(unpacker->draft, sizeof(unpacker->draft), ".hutch-%x-%llx", (unsigned)getpid(),
             (unsigned long long)(hutch__clock_us(CLOCK_REALTIME) ^ (uintptr_t)unpacker << 20));
    unpacker->draft_directory = directory;
}

static bool create(struct hutch__unpacker *unpacker, int parent, struct hutch__level *level,
                   const char *target)
{
    if (unpacker->kind == HUTCH_ENTRY_DIRECTORY) {
        level->is_new = mkdirat(parent, unpacker->name, 0700) == 0;
        if (level->is_new || errno == EEXIST)
            level->fd = openat(parent, unpacker->name, DIRECTORY_FLAGS | O_NOFOLLOW);
        if (level->fd >= 0 && level == &unpacker->levels[1] && unpacker->walk.marker) {
            unpacker->is_marked = true;
            HUTCH_AUTO_CLOSE int marker = openat(level->fd, unpacker->walk.marker,
                                                 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
            unpacker->is_marked = marker >= 0;
        }
        return level->fd >= 0;
    }
    name_draft(unpacker, parent);
    if (unpacker->kind == HUTCH_ENTRY_LINK)
        return symlinkat(target, parent, unpacker->draft) == 0;
    level->fd = openat(parent, unpacker->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return level->fd >= 0;
}

static bool begin_entry(struct hutch__unpacker *unpacker, struct hutch__reader *in)
{
    struct hutch__walk *walk = &unpacker->walk;
    struct hutch__entry entry;
    if (!hutch__entry_read(in, &entry))
        return fail_malformed(unpacker);
    bool is_directory = entry.kind == HUTCH_ENTRY_DIRECTORY;
    if (!unpacker->depth) {
        if (entry.kind != HUTCH_ENTRY_FILE && (!is_directory || unpacker->like))
            return fail_malformed(unpacker);
        if (!open_destination(unpacker))
            return false;
    } else {
        if (unpacker->kind != HUTCH_ENTRY_DIRECTORY || !hutch__is_one_name(entry.name))
            return fail_malformed(unpacker);
        set_name(unpacker, entry.name);
        hutch__walk_enter(walk, entry.name);
    }
    unpacker->kind = entry.kind;
    const struct hutch__level *parent = &unpacker->levels[unpacker->depth - 1];
    bool skipped = entry.kind == HUTCH_ENTRY_OTHER;
    if ((is_directory && !hutch__walk_check_depth(walk, unpacker->depth - 1)) ||
        (!skipped && !check_replaceable(unpacker, parent)))
        return false;
    struct hutch__level *level = &unpacker->levels[unpacker->depth++];
    *level = (struct hutch__level){ .fd = -1,
                                    .mode = (mode_t)(entry.mode & (is_directory ? 01777 : 0777)),
                                    .modified = { (time_t)entry.modified_s, entry.modified_ns } };
    hutch__walk_advance(walk, 0);
    if (skipped && walk->on_skipped)
        walk->on_skipped(walk->context, hutch__buf_text(&walk->path));
    return skipped || create(unpacker, parent->fd, level, entry.target) || fail_to_write(unpacker);
}

/* Best effort, since some filesystems keep neither owners nor modes. */
static void set_attributes(const struct hutch__level *level, const struct stat *like)
{
    if (!like) {
        fchmod(level->fd, level->mode);
        futimens(level->fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, level->modified });
        return;
    }
    bool same_owner = fchown(level->fd, like->st_uid, like->st_gid) == 0;
    fchmod(level->fd, like->st_mode & (same_owner ? 07777 : 0777));
}

static bool end_entry(struct hutch__unpacker *unpacker)
{
    struct hutch__level *level = &unpacker->levels[--unpacker->depth];
    if (unpacker->depth == 1 && unpacker->is_marked) {
        hutch__unpacker_abandon(unpacker);
        unpacker->is_marked = false;
    }
    if (unpacker->kind == HUTCH_ENTRY_FILE || level->is_new)
        set_attributes(level, unpacker->like);
    int parent = unpacker->draft_directory;
    if ((level->fd >= 0 && close(hutch__take_fd(&level->fd)) < 0) ||
        (parent >= 0 && renameat(parent, unpacker->draft, parent, unpacker->name) < 0))
        return fail_to_write(unpacker);
    unpacker->draft_directory = -1;
    unpacker->kind = HUTCH_ENTRY_DIRECTORY;
    unpacker->walk.finished = unpacker->depth == 1;
    hutch__walk_leave(&unpacker->walk);
    return true;
}

static bool take_frame(struct hutch__unpacker *unpacker, struct hutch__frame *frame)
{
    if (unpacker->walk.finished)
        return fail_malformed(unpacker);
    if (frame->type == HUTCH_FRAME_OPEN)
        return begin_entry(unpacker, &frame->payload);
    if (frame->type == HUTCH_FRAME_END)
        return unpacker->depth ? end_entry(unpacker) : fail_malformed(unpacker);
    if (frame->type != HUTCH_FRAME_DATA)
        return true;
    if (unpacker->kind != HUTCH_ENTRY_FILE)
        return fail_malformed(unpacker);
    if (hutch__write_all(unpacker->levels[unpacker->depth - 1].fd, frame->payload.next,
                         frame->payload.left) < 0)
        return fail_to_write(unpacker);
    hutch__walk_advance(&unpacker->walk, frame->payload.left);
    return true;
}

bool hutch__unpack(struct hutch__unpacker *unpacker, const char *bytes, size_t length)
{
    struct hutch__buf *pending = &unpacker->pending;
    hutch__buf_append(pending, bytes, length);
    errno = ENOMEM;
    if (pending->failed)
        return fail_to_write(unpacker);
    struct hutch__reader in = { .next = pending->data, .left = pending->length };
    struct hutch__frame frame;
    enum hutch__parse parsed;
    while ((parsed = hutch__frame_read(&in, &frame)) == HUTCH_PARSE_OK)
        if (!take_frame(unpacker, &frame))
            return false;
    hutch__buf_consume(pending, pending->length - in.left);
    return parsed == HUTCH_PARSE_INCOMPLETE || fail_malformed(unpacker);
}
