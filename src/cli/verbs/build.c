/* The verb build, which makes an image from a Dockerfile. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

struct build {
    char *copied_arguments[BUILD_ARGS_MAX]; /* "K=V" for each --build-arg that had only K */
    /* Output that cannot be shown yet, because it ends in the middle of a UTF-8 character. */
    struct hutch__buf pending;
    bool is_after_return; /* the last byte that was shown was a carriage return */
    bool is_inside_line;
    json_t *image;
};

static void build_clear(struct build *build)
{
    for (size_t i = 0; i < BUILD_ARGS_MAX; i++)
        free(build->copied_arguments[i]);
    hutch__buf_clear(&build->pending);
    json_decref(build->image);
}

static void append_escaped(struct hutch__buf *out, const char *bytes, size_t length)
{
    HUTCH_AUTO_BUF struct hutch__buf valid = { 0 };
    hutch__text_append_utf8(&valid, bytes, length);
    HUTCH_AUTO_FREE char *shown = hutch__text_printable(hutch__buf_text(&valid));
    if (shown)
        hutch__buf_append(out, shown, strlen(shown));
}

/* A Dockerfile's commands are not trusted with the terminal, so only tabs and line feeds reach it
 * unescaped. A carriage return, with which a progress bar rewrites its line, ends the line. */
static void show_bytes(struct build *build, const char *bytes, size_t length)
{
    HUTCH_AUTO_BUF struct hutch__buf shown = { 0 };
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = bytes[i];
        bool completes_line_end = byte == '\n' && build->is_after_return;
        build->is_after_return = byte == '\r';
        build->is_inside_line = byte != '\r' && byte != '\n';
        if (byte != '\t' && byte != '\r' && byte != '\n' && byte != '\0')
            continue;
        append_escaped(&shown, bytes + start, i - start);
        start = i + 1;
        if (byte == '\t')
            hutch__buf_printf(&shown, "\t");
        else if (byte == '\0')
            hutch__buf_printf(&shown, "\\x00");
        else if (!completes_line_end)
            hutch__buf_printf(&shown, "\n");
    }
    append_escaped(&shown, bytes + start, length - start);
    fputs(hutch__buf_text(&shown), stderr);
}

static void show_output(void *user_data, const void *bytes, size_t length)
{
    struct build *build = user_data;
    struct hutch__buf *pending = &build->pending;
    hutch__buf_append(pending, bytes, length);
    const char *text = hutch__buf_text(pending);
    size_t complete = pending->length - hutch__text_incomplete_length(text, pending->length);
    show_bytes(build, text, complete);
    hutch__buf_consume(pending, complete);
}

static void finish_output(struct build *build)
{
    show_bytes(build, hutch__buf_text(&build->pending), build->pending.length);
    if (build->is_inside_line)
        fputc('\n', stderr);
}

static void keep_image(void *user_data, const hutch_image *image)
{
    struct build *build = user_data;
    build->image = image_json(image);
}

/* As with Docker, a name alone takes the caller's variable, and is left out if that is not set. */
static int list_arguments(const struct invocation *call, struct build *build,
                          const char *out[BUILD_ARGS_MAX + 1], hutch_error **err)
{
    size_t count = 0;
    for (size_t i = 0; i < call->build_arg_count; i++) {
        const char *word = call->build_args[i];
        if (strchr(word, '=')) {
            out[count++] = word;
        } else if (getenv(word)) {
            char *assignment = hutch__text_format("%s=%s", word, getenv(word));
            if (!assignment)
                return hutch__fail_memory(err);
            build->copied_arguments[i] = assignment;
            out[count++] = assignment;
        }
    }
    out[count] = NULL;
    return 0;
}

int verb_build(const struct invocation *call, hutch_error **err)
{
    if (!call->tag)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "the image needs a name; give one with -t, as in `hutch build -t task .`");
    HUTCH_CLEANUP(build_clear) struct build build = { 0 };
    const char *arguments[BUILD_ARGS_MAX + 1];
    HUTCH_TRY(list_arguments(call, &build, arguments, err));
    hutch_build_options options = { .size = sizeof(options),
                                    .flags = call->no_cache ? HUTCH_BUILD_NO_CACHE : 0,
                                    .file = call->dockerfile,
                                    .build_args = arguments,
                                    .target = call->target,
                                    .cancel = call->cancel,
                                    .on_output = call->quiet ? NULL : show_output,
                                    .on_image = keep_image,
                                    .user_data = &build };
    int r = hutch_image_build(call->config, call->tag, call->operands[0], &options, err);
    finish_output(&build);
    if (r < 0)
        return r;
    /* The image is NULL only if memory ran out, which print_json() reports. */
    if (call->json || !build.image)
        return print_json(HUTCH_TAKE(build.image), err);
    print_line(hutch__json_string(build.image, "digest"));
    return 0;
}
