/* Copies files and trees between the host and a sandbox. One side packs the tree into a stream, and
 * the other unpacks it; both use the code in archive/. */
#include <stdio.h>
#include <string.h>

#include "archive/pack.h"
#include "archive/replace.h"
#include "archive/unpack.h"
#include "base/digest.h"
#include "ops/file_call.h"

#define MARKER_PREFIX ".hutch-copy-"

enum { MARKER_DIGITS = 16 };

struct copy {
    struct hutch__file_call call;
    /* The name that the copy gets if it goes into a directory. */
    char *name;
    /* The unpacker creates a file with this name in the destination. If the packer then finds that
     * file, the destination lies inside the source by way of a volume, and the copy would never
     * end. */
    char marker[sizeof(MARKER_PREFIX) + MARKER_DIGITS];
};

static void copy_clear(struct copy *copy)
{
    free(copy->name);
}

/* Returns the last component of `path`, from malloc(). If that is ".." or the path is the root, it
 * returns ".". */
static char *last_path_component(const char *path)
{
    size_t end = strlen(path);
    while (end && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start && path[start - 1] != '/')
        start--;
    size_t length = end - start;
    bool is_parent = length == 2 && strncmp(path + start, "..", 2) == 0;
    if (length == 0 || is_parent)
        return strdup(".");
    return strndup(path + start, length);
}

static int copy_init(struct copy *copy, const char *from, const char *to,
                     const hutch_file_options *options, hutch_error **err)
{
    HUTCH_TRY(hutch__file_call_init(&copy->call, options, HUTCH_TAKES_PROGRESS, err));
    HUTCH_TRY(hutch__file_path_check(from, err));
    HUTCH_TRY(hutch__file_path_check(to, err));
    struct hutch__hex unique;
    HUTCH_TRY(hutch__random_hex(&unique, MARKER_DIGITS, err));
    snprintf(copy->marker, sizeof(copy->marker), MARKER_PREFIX "%.*s", MARKER_DIGITS, unique.text);
    copy->name = last_path_component(from);
    return copy->name ? 0 : hutch__fail_memory(err);
}

static void set_callbacks(struct hutch__walk *walk, const hutch_file_options *options)
{
    walk->on_progress = options->on_progress;
    walk->on_skipped = options->on_skipped;
    walk->context = options->user_data;
}

static int fail_on_host(const struct hutch__walk *walk, hutch_error **err)
{
    return hutch__fail_because(err, hutch__failure_code(walk->error.failure), walk->error.reason,
                               "on the host: %s", walk->error.message);
}

static int produce_archive(void *context, struct hutch__buf *piece, hutch_error **err)
{
    struct hutch__packer *packer = context;
    return hutch__pack(packer, piece) ? 0 : fail_on_host(&packer->walk, err);
}

int hutch_file_copy_in(hutch_sandbox *sandbox, const char *from, const char *to,
                       const hutch_file_options *options, hutch_error **err)
{
    HUTCH_CLEANUP(copy_clear) struct copy copy = { 0 };
    HUTCH_TRY(copy_init(&copy, from, to, options, err));
    HUTCH_CLEANUP(hutch__packer_clear) struct hutch__packer packer;
    hutch__packer_init(&packer, from, copy.marker);
    set_callbacks(&packer.walk, &copy.call.options);
    copy.call.produce = produce_archive;
    copy.call.context = &packer;
    copy.call.step_verb = "copy";
    copy.call.host_source = from;
    return hutch__file_call_run(sandbox, &copy.call,
                                HUTCH_FILE_WORDS("unpack", to, copy.name, copy.marker), err);
}

static int consume_archive(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct hutch__unpacker *unpacker = context;
    return hutch__unpack(unpacker, bytes, length) ? 0 : fail_on_host(&unpacker->walk, err);
}

int hutch_file_copy_out(hutch_sandbox *sandbox, const char *from, const char *to,
                        const hutch_file_options *options, hutch_error **err)
{
    HUTCH_CLEANUP(copy_clear) struct copy copy = { 0 };
    HUTCH_TRY(copy_init(&copy, from, to, options, err));
    HUTCH_CLEANUP(hutch__unpacker_clear) struct hutch__unpacker unpacker;
    /* Like "..", a bare "~" does not tell the directory's name. */
    hutch__unpacker_init(&unpacker, to, hutch__file_path_is_home(from) ? "." : copy.name);
    /* A file's other hard links may lie outside the destination, so they must not be written. */
    unpacker.install = hutch__replace_file_breaking_links;
    unpacker.walk.marker = copy.marker;
    set_callbacks(&unpacker.walk, &copy.call.options);
    copy.call.consume = consume_archive;
    copy.call.context = &unpacker;
    HUTCH_TRY(hutch__file_call_run(sandbox, &copy.call, HUTCH_FILE_WORDS("pack", from, copy.marker),
                                   err));
    return unpacker.walk.finished ? 0 : hutch__fail_bad_answer(err);
}
