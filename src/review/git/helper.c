#include "review/git/helper.h"

#include "wire/git.h"

/* A comparison needs minutes for a large text whose lines have all moved, so large texts get this
 * short timeout. Small ones get the whole of the ordinary timeout, so that even a slow machine
 * shows the lines of an ordinary edit. */
enum { LARGE_TEXTS_BYTES = 256 << 10, LARGE_TEXTS_TIMEOUT_MS = 3000 };

static uint64_t timeout_for(const struct hutch__git *git, size_t bytes)
{
    uint64_t timeout_ms = hutch__git_timeout_ms(git);
    return bytes > LARGE_TEXTS_BYTES ? HUTCH_MIN(timeout_ms, LARGE_TEXTS_TIMEOUT_MS) : timeout_ms;
}

static void write_text(struct hutch__buf *fields, const struct hutch__buf *text)
{
    hutch__write_string(fields, hutch__buf_text(text));
}

int hutch__git_hunks(struct hutch__git *git, const struct hutch__buf *old,
                     const struct hutch__buf *new, struct hutch__buf *hunks, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    write_text(&fields, old);
    write_text(&fields, new);
    struct hutch__git_request request = { "hunks", &fields, timeout_for(git, fields.length) };
    return hutch__git_call(git, &request, hunks, err);
}

static void write_content(struct hutch__buf *fields, const struct hutch__buf *content)
{
    hutch__write_u8(fields, content != NULL);
    hutch__write_u32(fields, content ? (uint32_t)content->length : 0);
    if (content)
        hutch__buf_append(fields, hutch__buf_text(content), content->length);
}

int hutch__git_binary_patch(struct hutch__git *git, const struct hutch__buf *old,
                            const struct hutch__buf *new, struct hutch__buf *patch,
                            hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    write_content(&fields, old);
    write_content(&fields, new);
    struct hutch__git_request request = { .name = "binary-patch", .fields = &fields };
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    HUTCH_TRY(hutch__git_call(git, &request, &answer, err));
    hutch__buf_append(patch, hutch__buf_text(&answer), answer.length);
    return 0;
}

static enum hutch__git_favor favor_on_wire(enum hutch__merge_favor favor)
{
    if (favor == HUTCH_FAVOR_HOST)
        return HUTCH_GIT_FAVOR_HOST;
    return favor == HUTCH_FAVOR_SANDBOX ? HUTCH_GIT_FAVOR_SANDBOX : HUTCH_GIT_FAVOR_NEITHER;
}

int hutch__git_merge(struct hutch__git *git, struct hutch__text_merge *merge, hutch_error **err)
{
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    write_text(&fields, merge->base);
    write_text(&fields, merge->host);
    write_text(&fields, merge->sandbox);
    hutch__write_u8(&fields, (uint8_t)favor_on_wire(merge->favor));
    struct hutch__git_request request = { "merge", &fields, timeout_for(git, fields.length) };
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    HUTCH_TRY(hutch__git_call(git, &request, &answer, err));
    struct hutch__reader in = { .next = answer.data, .left = answer.length };
    merge->has_conflict = hutch__read_u8(&in);
    if (in.failed)
        return hutch__git_fail_answer(err);
    hutch__buf_append(merge->result, in.next, in.left);
    return merge->result->failed ? hutch__fail_memory(err) : 0;
}

int hutch__git_pair_similar(struct hutch__git *git, const struct hutch__buf *deleted,
                            size_t deleted_count, const struct hutch__buf *added,
                            size_t added_count, size_t *partners, hutch_error **err)
{
    for (size_t i = 0; i < deleted_count; i++)
        partners[i] = SIZE_MAX;
    if (!deleted_count || !added_count)
        return 0;
    HUTCH_AUTO_BUF struct hutch__buf fields = { 0 };
    hutch__write_u32(&fields, (uint32_t)deleted_count);
    hutch__write_u32(&fields, (uint32_t)added_count);
    for (size_t i = 0; i < deleted_count; i++)
        write_text(&fields, &deleted[i]);
    for (size_t i = 0; i < added_count; i++)
        write_text(&fields, &added[i]);
    struct hutch__git_request request = { .name = "pair-similar", .fields = &fields };
    HUTCH_AUTO_BUF struct hutch__buf answer = { 0 };
    HUTCH_TRY(hutch__git_call(git, &request, &answer, err));

    HUTCH_AUTO_FREE bool *is_taken = calloc(added_count, sizeof(*is_taken));
    if (!is_taken)
        return hutch__fail_memory(err);
    struct hutch__reader in = { .next = answer.data, .left = answer.length };
    for (size_t i = 0; i < deleted_count; i++) {
        uint32_t partner = hutch__read_u32(&in);
        if (partner == UINT32_MAX)
            continue;
        if (in.failed || partner >= added_count || is_taken[partner])
            return hutch__git_fail_answer(err);
        is_taken[partner] = true;
        partners[i] = partner;
    }
    return 0;
}
