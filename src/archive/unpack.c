#include "archive/unpack.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "archive/replace.h"
#include "base/fd.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
/* O_PATH can open a destination directory that can be written but not listed. */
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
                                          .draft.fd = -1 };
    hutch__buf_append(&unpacker->walk.path, destination, strlen(destination));
}

void hutch__unpacker_abandon(const struct hutch__unpacker *unpacker)
{
    hutch__draft_unlink(&unpacker->draft);
    if (unpacker->is_marked)
        unlinkat(unpacker->levels[1].fd, unpacker->walk.marker, 0);
}

static void level_clear(struct hutch__unpack_level *level)
{
    hutch__close(&level->fd);
    hutch__spellings_free(HUTCH_TAKE(level->spellings));
}

void hutch__unpacker_clear(struct hutch__unpacker *unpacker)
{
    hutch__draft_clear(&unpacker->draft);
    hutch__unpacker_abandon(unpacker);
    while (unpacker->depth)
        level_clear(&unpacker->levels[--unpacker->depth]);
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
    if ((size_t)snprintf(unpacker->name, sizeof(unpacker->name), "%s", name) >=
        sizeof(unpacker->name)) {
        errno = ENAMETOOLONG;
        return false;
    }
    return true;
}

static bool open_destination(struct hutch__unpacker *unpacker)
{
    const char *destination = unpacker->destination;
    const char *slash = strrchr(destination, '/');
    const char *last = slash ? slash + 1 : destination;
    struct stat status;
    bool goes_into = !*last || (stat(destination, &status) == 0 && S_ISDIR(status.st_mode));
    if (goes_into) {
        if (!unpacker->source_name) {
            errno = EISDIR;
            return fail_to_write(unpacker);
        }
        /* This removes the slash at the end of the path that messages show. */
        if (!*last)
            hutch__walk_leave(&unpacker->walk);
        hutch__walk_enter(&unpacker->walk, unpacker->source_name);
    }

    HUTCH_AUTO_FREE char *parent =
        goes_into ? strdup(destination) : strndup(destination, (size_t)(last - destination));
    if (!parent || !set_name(unpacker, goes_into ? unpacker->source_name : last) ||
        !hutch__tree_make_directories(parent))
        return fail_to_write(unpacker);
    unpacker->levels[unpacker->depth++].fd = open(*parent ? parent : ".", SEARCH_FLAGS);
    if (unpacker->levels[0].fd < 0)
        return fail_to_write(unpacker);
    return true;
}

/* The entry's name is taken. This refuses the entry if what it found has another spelling, since
 * two files of the source would then become one. */
static bool check_spelling(struct hutch__unpacker *unpacker, struct hutch__unpack_level *parent)
{
    bool is_listed;
    if (!hutch__spellings_find(&parent->spellings, parent->fd, unpacker->name, &is_listed))
        return fail_to_write(unpacker);
    /* Another program may have removed the file since it was found. */
    struct stat status;
    if (is_listed || fstatat(parent->fd, unpacker->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    return hutch__walk_refuse(&unpacker->walk, HUTCH_FAILURE_EXISTS,
                              "would replace a name that differs only in case or in the encoding "
                              "of its accents, which this filesystem takes for the same; rename "
                              "one of them, or copy to a case-sensitive filesystem");
}

/* Checks whether the entry may replace what already has its name. A FIFO, socket or device is
 * refused, because replacing it would break the programs that use it. A symbolic link is never
 * followed, because it could lead anywhere. The link itself may be replaced, unless the entry is a
 * directory or is the archive's topmost entry. */
static bool check_replaceable(struct hutch__unpacker *unpacker, struct hutch__unpack_level *parent)
{
    struct stat status;
    if (fstatat(parent->fd, unpacker->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return true;
    /* The topmost entry was named by the caller, who may spell it as the filesystem allows. */
    if (unpacker->depth > 1 && !check_spelling(unpacker, parent))
        return false;
    bool wants_directory = unpacker->kind == HUTCH_ENTRY_DIRECTORY;
    if (S_ISLNK(status.st_mode) && !wants_directory && unpacker->depth > 1)
        return true;
    if (S_ISLNK(status.st_mode))
        return hutch__walk_refuse(&unpacker->walk, HUTCH_FAILURE_EXISTS,
                                  "is a symbolic link, which a copy does not follow; remove it, or "
                                  "name its target");
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return hutch__walk_refuse_special_file(&unpacker->walk,
                                               "is a FIFO, socket or device; choose another name");
    if (S_ISDIR(status.st_mode) == wants_directory)
        return true;
    errno = wants_directory ? ENOTDIR : EISDIR;
    return fail_to_write(unpacker);
}

static void create_marker(struct hutch__unpacker *unpacker, int directory)
{
    /* The flag is set before the file exists, so that hutch__unpacker_abandon() removes the file
     * even if a signal handler calls it right after the openat(). */
    unpacker->is_marked = true;
    HUTCH_AUTO_CLOSE int marker =
        openat(directory, unpacker->walk.marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    unpacker->is_marked = marker >= 0;
}

static bool create_directory(struct hutch__unpacker *unpacker, int parent,
                             struct hutch__unpack_level *level)
{
    level->is_new = mkdirat(parent, unpacker->name, 0700) == 0;
    if (!level->is_new && errno != EEXIST)
        return false;
    level->fd = openat(parent, unpacker->name, DIRECTORY_FLAGS | O_NOFOLLOW);
    if (level->fd < 0)
        return false;
    bool is_topmost = level == &unpacker->levels[1];
    if (is_topmost && unpacker->walk.marker)
        create_marker(unpacker, level->fd);
    return true;
}

static bool create_entry(struct hutch__unpacker *unpacker, int parent,
                         struct hutch__unpack_level *level, const char *target)
{
    if (unpacker->kind == HUTCH_ENTRY_DIRECTORY)
        return create_directory(unpacker, parent, level);
    const mode_t *write_mode = unpacker->write_mode;
    unpacker->draft = (struct hutch__draft){ .walk = &unpacker->walk,
                                             .directory = parent,
                                             .target = unpacker->name,
                                             .fd = -1,
                                             .is_copy = !write_mode,
                                             .mode = write_mode ? *write_mode : level->mode,
                                             .modified = level->modified };
    if (unpacker->kind == HUTCH_ENTRY_LINK)
        return hutch__draft_create_link(&unpacker->draft, target);
    return hutch__draft_create_file(&unpacker->draft);
}

static bool begin_entry(struct hutch__unpacker *unpacker, struct hutch__reader *in)
{
    struct hutch__walk *walk = &unpacker->walk;
    struct hutch__entry entry;
    if (!hutch__entry_read(in, &entry))
        return fail_malformed(unpacker);
    bool is_directory = entry.kind == HUTCH_ENTRY_DIRECTORY;
    if (!unpacker->depth) {
        if (entry.kind != HUTCH_ENTRY_FILE && (!is_directory || unpacker->write_mode))
            return fail_malformed(unpacker);
        if (!open_destination(unpacker))
            return false;
    } else {
        if (unpacker->kind != HUTCH_ENTRY_DIRECTORY || !hutch__is_path_component(entry.name))
            return fail_malformed(unpacker);
        set_name(unpacker, entry.name);
        hutch__walk_enter(walk, entry.name);
    }
    unpacker->kind = entry.kind;
    struct hutch__unpack_level *parent = &unpacker->levels[unpacker->depth - 1];
    bool skipped = entry.kind == HUTCH_ENTRY_OTHER;
    if ((is_directory && !hutch__walk_check_depth(walk, unpacker->depth - 1)) ||
        (!skipped && !check_replaceable(unpacker, parent)))
        return false;
    struct hutch__unpack_level *level = &unpacker->levels[unpacker->depth++];
    *level =
        (struct hutch__unpack_level){ .fd = -1,
                                      .mode = (mode_t)(entry.mode & (is_directory ? 01777 : 0777)),
                                      .modified = { .tv_sec = (time_t)entry.modified_s,
                                                    .tv_nsec = entry.modified_ns } };
    hutch__walk_advance(walk, 0);
    if (skipped && walk->on_skipped)
        walk->on_skipped(walk->context, hutch__buf_text(&walk->path));
    if (!skipped && !create_entry(unpacker, parent->fd, level, entry.target))
        return fail_to_write(unpacker);
    return true;
}

static bool install_draft(struct hutch__unpacker *unpacker)
{
    struct hutch__draft *draft = &unpacker->draft;
    if (unpacker->kind == HUTCH_ENTRY_FILE)
        return unpacker->install ? unpacker->install(draft) : hutch__replace_file(draft, NULL);
    if (!hutch__draft_rename(draft))
        return fail_to_write(unpacker);
    return true;
}

static bool end_entry(struct hutch__unpacker *unpacker)
{
    struct hutch__unpack_level *level = &unpacker->levels[--unpacker->depth];
    if (unpacker->depth == 1 && unpacker->is_marked) {
        hutch__unpacker_abandon(unpacker);
        unpacker->is_marked = false;
    }
    /* These may fail, since some filesystems keep neither modes nor times. */
    if (level->is_new) {
        fchmod(level->fd, level->mode);
        futimens(level->fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, level->modified });
    }
    level_clear(level);
    bool has_draft = unpacker->kind == HUTCH_ENTRY_FILE || unpacker->kind == HUTCH_ENTRY_LINK;
    if (has_draft && !install_draft(unpacker))
        return false;
    hutch__draft_clear(&unpacker->draft);
    unpacker->kind = HUTCH_ENTRY_DIRECTORY;
    unpacker->walk.finished = unpacker->depth == 1;
    hutch__walk_leave(&unpacker->walk);
    return true;
}

static bool handle_frame(struct hutch__unpacker *unpacker, struct hutch__frame *frame)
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
    if (hutch__write_all(unpacker->draft.fd, frame->payload.next, frame->payload.left) < 0)
        return fail_to_write(unpacker);
    hutch__walk_advance(&unpacker->walk, frame->payload.left);
    return true;
}

bool hutch__unpack(struct hutch__unpacker *unpacker, const char *bytes, size_t length)
{
    struct hutch__buf *pending = &unpacker->pending;
    hutch__buf_append(pending, bytes, length);
    if (pending->failed) {
        errno = ENOMEM;
        return fail_to_write(unpacker);
    }
    struct hutch__reader in = { .next = pending->data, .left = pending->length };
    for (;;) {
        struct hutch__frame frame;
        enum hutch__parse parsed = hutch__frame_read(&in, &frame);
        if (parsed == HUTCH_PARSE_INCOMPLETE)
            break;
        if (parsed != HUTCH_PARSE_OK)
            return fail_malformed(unpacker);
        if (!handle_frame(unpacker, &frame))
            return false;
    }
    hutch__buf_consume(pending, pending->length - in.left);
    return true;
}
