#include "engine/embedded/store/owners/accounts.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"

enum { DATABASE_MAX_BYTES = 16 << 20 };

/* A line of /etc/passwd. One of /etc/group has no `gid`. */
struct entry {
    bool is_found;
    uint32_t id;
    uint32_t gid;
};

/* The layers are untrusted, so no link may lead out of one, and only a plain file is read. */
static int read_database(const char *const *layers, const char *path, struct hutch__buf *out,
                         hutch_error **err)
{
    for (; *layers; layers++) {
        HUTCH_AUTO_CLOSE int layer = open(*layers, O_PATH | O_CLOEXEC);
        if (layer < 0)
            return hutch__fail_errno(err, "cannot open '%s'", *layers);
        struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
        HUTCH_AUTO_CLOSE int file = -1;
        do
            file = (int)syscall(SYS_openat2, layer, path, &how, sizeof(how));
        while (file < 0 && errno == EAGAIN);
        if (file < 0 && errno == ENOENT)
            continue;
        struct stat status;
        if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
            return 0;
        struct hutch__path reopened = hutch__path("/proc/self/fd/%d", file);
        if (access(reopened.text, R_OK) < 0)
            return 0;
        int r = hutch__file_read(reopened.text, DATABASE_MAX_BYTES, out, err);
        return r < 0 ? hutch__wrap(err, r, "cannot read the image's %s", path) : 0;
    }
    return 0;
}

static bool parse_id(const char *text, uint32_t *out)
{
    if (!text || !hutch__text_consists_of(text, "0123456789", 1, 10) ||
        strtoull(text, NULL, 10) >= UINT32_MAX)
        return false;
    *out = (uint32_t)strtoul(text, NULL, 10);
    return true;
}

/* `wanted` is a name or a number. */
static int find_entry(const char *const *layers, const char *path, const char *wanted,
                      struct entry *out, hutch_error **err)
{
    /* A number needs no entry, and neither does root. */
    bool is_number = parse_id(wanted, &out->id);
    out->is_found = is_number || strcmp(wanted, "root") == 0;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    HUTCH_TRY(read_database(layers, path, &text, err));
    for (char *rest = text.data; rest;) {
        char *fields = strsep(&rest, "\n");
        const char *name = strsep(&fields, ":");
        strsep(&fields, ":");
        uint32_t id;
        if (!parse_id(strsep(&fields, ":"), &id))
            continue;
        if (is_number ? id == out->id : strcmp(name, wanted) == 0) {
            *out = (struct entry){ .is_found = true, .id = id };
            parse_id(strsep(&fields, ":"), &out->gid);
            break;
        }
    }
    return 0;
}

int hutch__accounts_find(const char *const *layers, const char *user, struct hutch__ids *out,
                         hutch_error **err)
{
    const char *colon = strchr(user, ':');
    HUTCH_AUTO_FREE char *name = strndup(user, strcspn(user, ":"));
    if (!name)
        return hutch__fail_memory(err);
    struct entry account = { 0 };
    HUTCH_TRY(find_entry(layers, "/etc/passwd", name, &account, err));
    struct entry group = { .is_found = !colon, .id = colon ? 0 : account.gid };
    if (colon)
        HUTCH_TRY(find_entry(layers, "/etc/group", colon + 1, &group, err));
    if (account.is_found && group.is_found)
        *out = (struct hutch__ids){ .uid = account.id, .gid = group.id };
    return 0;
}
