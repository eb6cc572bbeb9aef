/* Reading the content of the old or the new side of a change, which is a file's bytes or a symbolic
 * link's target. One pass can hash it, keep it as text, and copy it. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "base/digest.h"

/* A larger file counts as binary. */
enum { HUTCH_TEXT_MAX = 8 << 20 };

struct hutch__side {
    mode_t mode; /* the type and the nine permission bits; 0 if the path does not exist */
    /* hutch__side_read() updates the fields below. */
    bool is_binary;
    uint64_t size;
    struct hutch__hex hash;
};

static inline bool hutch__side_has_content(const struct hutch__side *side)
{
    return S_ISREG(side->mode) || S_ISLNK(side->mode);
}

/* Whether the side has a real hash. One that has none is either the project's file with the stamp
 * that the base has for it, or was marked by hutch__side_mark_unread(). */
static inline bool hutch__side_is_hashed(const struct hutch__side *side)
{
    return *side->hash.text && *side->hash.text != '?';
}

/* Gives a side that has no hash yet. A special file is never reviewed, and counts as missing. */
struct hutch__side hutch__side_of(const struct stat *status);
/* Gives the side of a regular file that holds `text`, which has no NUL. */
struct hutch__side hutch__side_of_text(const struct hutch__buf *text, mode_t mode);
/* Tells an unread file of the clone from its other versions by its short stamp. */
void hutch__side_mark_unread(struct hutch__side *side, uint64_t stamp);
bool hutch__sides_have_same_content(const struct hutch__side *one, const struct hutch__side *other);
bool hutch__sides_equal(const struct hutch__side *one, const struct hutch__side *other);

struct hutch__read_request {
    int directory;
    const char *name;
    /* If `name` is NULL, the content is that of this open file, or is this target of a link. */
    int fd;
    const struct hutch__buf *target;
    const hutch_cancel *cancel;
    struct hutch__buf *text; /* receives the content; may be NULL */
    bool keeps_binary;       /* otherwise `text` gets only the start of a binary file */
    int copy_fd;             /* an empty file that receives a file's bytes, or -1 */
    bool skips_hash;         /* the side keeps the hash that it has */
};

/* Returns false and sets errno if it fails. ESTALE means that the file changed during the read, or
 * no longer has the side's type. */
bool hutch__side_read(struct hutch__side *side, const struct hutch__read_request *request);
/* Makes the error for a read, a stat() or an open() of `path` that has just set errno. */
int hutch__fail_to_read(const char *path, hutch_error **err);
