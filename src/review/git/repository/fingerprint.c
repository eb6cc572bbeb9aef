#include "review/git/repository/fingerprint.h"

#include <string.h>

#include "base/text.h"
#include "review/directory.h"

enum { LARGE_BYTES = 64 << 10 };

struct hutch__hex hutch__fingerprint_take(struct hutch__buf *fingerprint)
{
    struct hutch__hex hash = { "" };
    if (!fingerprint->failed)
        hash = hutch__sha256(hutch__buf_text(fingerprint), fingerprint->length);
    hutch__buf_clear(fingerprint);
    return hash;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void add_entry(struct hutch__buf *fingerprint, int directory, const char *name, int depth)
{
    if (hutch__text_ends_with(name, ".lock") ||
        (depth == 0 &&
         (strcmp(name, "index") == 0 || hutch__text_starts_with(name, "sharedindex."))))
        return;
    if (fingerprint->length > LARGE_BYTES && !fingerprint->failed)
        hutch__buf_printf(fingerprint, "%s", hutch__fingerprint_take(fingerprint).text);
    struct stat status;
    hutch__stat_entry(directory, name, &status);
    hutch__buf_printf(fingerprint, "%d %s/", depth, name);
    if (!S_ISDIR(status.st_mode)) {
        hutch__buf_printf(fingerprint, "%lld %lld.%ld/", (long long)status.st_size,
                          (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
        return;
    }
    HUTCH_AUTO_CLOSE int fd = hutch__open_directory(directory, name);
    HUTCH_AUTO_NAMES(names);
    if (fd < 0 || depth > HUTCH_REVIEW_DEPTH_MAX || !hutch__names_read(fd, &names))
        hutch__buf_printf(fingerprint, "unreadable/");
    for (size_t i = 0; i < names.count; i++)
        add_entry(fingerprint, fd, names.items[i], depth + 1);
}

void hutch__fingerprint_add(struct hutch__buf *fingerprint, int directory, const char *name)
{
    add_entry(fingerprint, directory, name, 0);
}

void hutch__fingerprint_add_all(struct hutch__buf *fingerprint, int git_dir, bool with_objects)
{
    HUTCH_AUTO_NAMES(names);
    if (!hutch__names_read(git_dir, &names))
        hutch__buf_printf(fingerprint, "unreadable/");
    for (size_t i = 0; i < names.count; i++)
        if (with_objects || !hutch__text_is_one_of(names.items[i], "objects", "lfs", NULL))
            add_entry(fingerprint, git_dir, names.items[i], 0);
}
