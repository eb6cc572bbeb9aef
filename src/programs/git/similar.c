/* The measure is git's. A text is cut into pieces, each of which ends at a newline or after 64
 * bytes. The likeness of two texts is the number of bytes in the pieces that they share, divided by
 * the size of the larger text. libgit2's own measure counts a sample of the lines instead, whatever
 * their length, so it finds other renames than `git status` does. */
#include "programs/git/similar.h"

#include <string.h>

enum {
    PIECE_MAX = 64,
    TEXTS_MAX = 1000,
    FULL_SCORE = 60000,
    RENAME_SCORE = FULL_SCORE / 2,
};

struct piece {
    uint32_t hash;
    uint32_t bytes; /* in all the pieces of the text that have this hash */
};

struct text {
    size_t size;
    struct piece *pieces; /* sorted by hash */
    size_t piece_count;
    bool is_paired;
    uint32_t partner;
};

struct candidate {
    uint32_t score;
    uint32_t deleted;
    uint32_t added;
};

struct search {
    uint32_t deleted_count;
    uint32_t added_count;
    struct text *texts; /* the deleted ones, and then the added ones */
};

static void search_clear(struct search *search)
{
    for (size_t i = 0; search->texts && i < search->deleted_count + search->added_count; i++)
        free(search->texts[i].pieces);
    free(search->texts);
}

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

static int compare_pieces(const void *a, const void *b)
{
    return compare_numbers(((const struct piece *)a)->hash, ((const struct piece *)b)->hash);
}

/* Takes the next piece off *rest, and hashes it with FNV-1a. The CR of a CRLF does not count. */
static struct piece take_piece(const char **rest)
{
    struct piece piece = { .hash = 2166136261U };
    while (**rest && piece.bytes < PIECE_MAX) {
        char byte = *(*rest)++;
        if (byte == '\r' && **rest == '\n')
            continue;
        piece.hash = (piece.hash ^ (unsigned char)byte) * 16777619U;
        piece.bytes++;
        if (byte == '\n')
            break;
    }
    return piece;
}

static int cut_into_pieces(const char *content, struct text *text, hutch_error **err)
{
    text->size = strlen(content);
    size_t count = 0;
    for (const char *rest = content; *rest; count++)
        take_piece(&rest);
    text->pieces = calloc(count + 1, sizeof(*text->pieces));
    if (!text->pieces)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < count; i++)
        text->pieces[i] = take_piece(&content);
    qsort(text->pieces, count, sizeof(*text->pieces), compare_pieces);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept && text->pieces[kept - 1].hash == text->pieces[i].hash)
            text->pieces[kept - 1].bytes += text->pieces[i].bytes;
        else
            text->pieces[kept++] = text->pieces[i];
    }
    text->piece_count = kept;
    return 0;
}

static uint32_t score_of(const struct text *a, const struct text *b)
{
    size_t larger = a->size > b->size ? a->size : b->size;
    size_t smaller = HUTCH_MIN(a->size, b->size);
    if (!smaller || smaller * 2 < larger)
        return 0;
    uint64_t shared_bytes = 0;
    size_t i = 0;
    size_t j = 0;
    while (i < a->piece_count && j < b->piece_count) {
        int order = compare_numbers(a->pieces[i].hash, b->pieces[j].hash);
        if (order == 0)
            shared_bytes += HUTCH_MIN(a->pieces[i].bytes, b->pieces[j].bytes);
        if (order <= 0)
            i++;
        if (order >= 0)
            j++;
    }
    return (uint32_t)(shared_bytes * FULL_SCORE / larger);
}

/* The best comes first. Equal ones stay in the order of the request. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->score != b->score)
        return compare_numbers(b->score, a->score);
    if (a->added != b->added)
        return compare_numbers(a->added, b->added);
    return compare_numbers(a->deleted, b->deleted);
}

static int make_pairs(struct search *search, hutch_error **err)
{
    struct text *deleted = search->texts;
    struct text *added = search->texts + search->deleted_count;
    HUTCH_AUTO_FREE struct candidate *candidates =
        calloc((size_t)search->deleted_count * search->added_count + 1, sizeof(*candidates));
    if (!candidates)
        return hutch__fail_memory(err);
    size_t count = 0;
    for (uint32_t i = 0; i < search->deleted_count; i++) {
        for (uint32_t j = 0; j < search->added_count; j++) {
            uint32_t score = score_of(&deleted[i], &added[j]);
            if (score >= RENAME_SCORE)
                candidates[count++] = (struct candidate){ score, i, j };
        }
    }
    qsort(candidates, count, sizeof(*candidates), compare_candidates);
    for (size_t i = 0; i < count; i++) {
        struct text *from = &deleted[candidates[i].deleted];
        struct text *to = &added[candidates[i].added];
        if (from->is_paired || to->is_paired)
            continue;
        from->is_paired = true;
        to->is_paired = true;
        from->partner = candidates[i].added;
    }
    return 0;
}

int hutch__git_serve_pair_similar(struct hutch__reader *in, struct hutch__buf *out,
                                  hutch_error **err)
{
    HUTCH_CLEANUP(search_clear) struct search search = { 0 };
    search.deleted_count = hutch__read_u32(in);
    search.added_count = hutch__read_u32(in);
    if (search.deleted_count > TEXTS_MAX || search.added_count > TEXTS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT, "cannot look for renames among more than %d files",
                           TEXTS_MAX);
    size_t count = search.deleted_count + search.added_count;
    search.texts = calloc(count + 1, sizeof(*search.texts));
    if (!search.texts)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < count; i++)
        HUTCH_TRY(cut_into_pieces(hutch__read_string(in), &search.texts[i], err));
    HUTCH_TRY(hutch__git_check_fields(in, err));
    HUTCH_TRY(make_pairs(&search, err));
    for (size_t i = 0; i < search.deleted_count; i++)
        hutch__write_u32(out, search.texts[i].is_paired ? search.texts[i].partner : UINT32_MAX);
    return 0;
}
