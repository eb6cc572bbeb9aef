/* Copying files and trees between the host and a sandbox. */
#include <string.h>

#include "archive/pack.h"
#include "archive/replace.h"
#include "archive/unpack.h"
#include "base/digest.h"
#include "ops/file_call.h"

/* What the copy of `path` is called inside a directory: "." if the path ends in no name. */
static struct hutch__path last_name(const char *path)
{
    size_t end = strlen(path);
    while (end && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start && path[start - 1] != '/')
        start--;
    struct hutch__path name = hutch__path("%.*s", (int)(end - start), path + start);
    return *name.text && strcmp(name.text, "..") != 0 ? name : hutch__path(".");
}

static int prepare(struct hutch__file_call *call, struct hutch__path *marker, const char *from,
                   const char *to, const hutch_file_options *options, hutch_error **err)
{
    HUTCH_TRY(hutch__file_call_init(call, options, HUTCH_TAKES_PROGRESS, err));
    struct hutch__hex unique;
    HUTCH_TRY(hutch__random_hex(&unique, 16, err));
    *marker = hutch__path(".hutch-copy-%s", unique.text);
    HUTCH_TRY(hutch__file_path_check(from, err));
    return hutch__file_path_check(to, err);
}

static void observe(struct hutch__walk *walk, const hutch_file_options *options)
{
    walk->on_progress = options->on_progress;
    walk->on_skipped = options->on_skipped;
    walk->context = options->user_data;
}

static int fail_on_host(const struct hutch__walk *walk, hutch_error **err)
{
    return hutch__fail(err, hutch__failure_code(walk->trouble.failure), "on the host: %s",
                       walk->trouble.message);
}

static int produce_archive(void *context, struct hutch__buf *piece, hutch_error **err)
{
    struct hutch__packer *packer = context;
    return hutch__pack(packer, piece) ? 0 : fail_on_host(&packer->walk, err);
}

int hutch_file_copy_in(hutch_sandbox *sandbox, const char *from, const char *to,
                       const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    struct hutch__path marker;
    HUTCH_TRY(prepare(&call, &marker, from, to, options, err));
    HUTCH_CLEANUP(hutch__packer_clear) struct hutch__packer packer;
    hutch__packer_init(&packer, from, marker.text);
    observe(&packer.walk, &call.options);
    call.produce = produce_archive;
    call.context = &packer;
    return hutch__file_call_run(
        sandbox, &call,
        (const char *const[]){ "unpack", to, last_name(from).text, marker.text, NULL }, err);
}

static int consume_archive(void *context, const char *bytes, size_t length, hutch_error **err)
{
    struct hutch__unpacker *unpacker = context;
    return hutch__unpack(unpacker, bytes, length) ? 0 : fail_on_host(&unpacker->walk, err);
}

int hutch_file_copy_out(hutch_sandbox *sandbox, const char *from, const char *to,
                        const hutch_file_options *options, hutch_error **err)
{
    struct hutch__file_call call;
    struct hutch__path marker;
    HUTCH_TRY(prepare(&call, &marker, from, to, options, err));
    struct hutch__path name = last_name(from);
    HUTCH_CLEANUP(hutch__unpacker_clear) struct hutch__unpacker unpacker;
    hutch__unpacker_init(&unpacker, to, name.text);
    unpacker.install = hutch__replace_one_name;
    unpacker.walk.marker = marker.text;
    observe(&unpacker.walk, &call.options);
    call.consume = consume_archive;
    call.context = &unpacker;
    HUTCH_TRY(hutch__file_call_run(sandbox, &call,
                                   (const char *const[]){ "pack", from, marker.text, NULL }, err));
    return unpacker.walk.finished ? 0 : hutch__fail_bad_answer(err);
}
