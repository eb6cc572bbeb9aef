#include "programs/guest/search/prefilter.h"

#include <string.h>

#include "base/cleanup.h"

/* The compiler turns operations on these types into SSE2 or NEON instructions. */
typedef uint8_t byte_vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef int8_t signed_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

enum {
    VECTOR_SIZE = sizeof(byte_vector),
    BLOCK_SIZE = 4 * VECTOR_SIZE,
};

/* The guest is optimised for size, so the compiler would otherwise call these small functions. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Estimates the share that a byte has in source code. A wrong guess costs only time. */
static double byte_frequency(unsigned byte)
{
    static const char most_common_first[] =
        " et_risna0ocdlupf\tm,ESTRC()AhI;x*gDP-LbN.OM1v=/F2\"'k:wy>UB3G{}4#V8H5q6X79[]<&zWKYj";
    const char *place = byte ? strchr(most_common_first, (int)byte) : NULL;
    if (place)
        return 0.2 / (double)(2 + place - most_common_first);
    bool begins_utf8_character = byte >= 0xc0;
    return begins_utf8_character ? 0.003 : 0.001;
}

static ALWAYS_INLINE bool is_in_range(struct byte_range range, uint8_t byte)
{
    byte |= range.fold;
    return byte >= range.low && byte <= range.high;
}

static double range_frequency(struct byte_range range)
{
    double sum = 0;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        if (is_in_range(range, (uint8_t)byte))
            sum += byte_frequency(byte);
    return HUTCH_MIN(sum, 1);
}

/* Chooses the needle's probes, and returns its estimated frequency. */
static double choose_probes(struct needle *needle)
{
    double frequency = 1;
    double rarest[2] = { 2, 2 };
    needle->probes[0] = 0;
    for (uint8_t i = 0; i < needle->length; i++) {
        double share = range_frequency(needle->bytes[i]);
        frequency *= share;
        if (share < rarest[0]) {
            rarest[1] = rarest[0];
            needle->probes[1] = needle->probes[0];
            rarest[0] = share;
            needle->probes[0] = i;
        } else if (share < rarest[1]) {
            rarest[1] = share;
            needle->probes[1] = i;
        }
    }
    return frequency;
}

/* If there is no room, the most frequent set is dropped, which only lets more lines through. */
static void require_set(struct prefilter *prefilter, const struct needle_set *set)
{
    size_t place = 0;
    while (place < prefilter->count && prefilter->sets[place].frequency <= set->frequency)
        place++;
    if (place == PREFILTER_SETS_MAX)
        return;
    if (prefilter->count < PREFILTER_SETS_MAX)
        prefilter->count++;
    for (size_t i = prefilter->count - 1; i > place; i--)
        prefilter->sets[i] = prefilter->sets[i - 1];
    prefilter->sets[place] = *set;
}

void prefilter_require_needle(struct prefilter *prefilter, const struct needle *needle)
{
    if (!needle->length)
        return;
    struct needle_set set = { .needles = { *needle }, .count = 1 };
    set.frequency = choose_probes(&set.needles[0]);
    require_set(prefilter, &set);
}

void prefilter_intersect(struct prefilter *prefilter, const struct prefilter *other)
{
    for (size_t i = 0; i < other->count; i++)
        require_set(prefilter, &other->sets[i]);
}

void prefilter_unite(struct prefilter *prefilter, const struct prefilter *other)
{
    struct needle_set *set = &prefilter->sets[0];
    const struct needle_set *added = &other->sets[0];
    if (!prefilter->count || !other->count || set->count + added->count > NEEDLES_MAX) {
        prefilter->count = 0;
        return;
    }
    for (size_t i = 0; i < added->count; i++)
        set->needles[set->count++] = added->needles[i];
    set->frequency += added->frequency;
    prefilter->count = 1;
}

/* A probe is a byte range in the form that needs the fewest instructions. Adding `shift` moves the
 * range to the bottom of the signed bytes, so that one comparison tests both of its ends. */
struct probe {
    byte_vector fold;
    byte_vector shift;
    signed_vector top;
    size_t offset;
};

static void probe_init(struct probe *probe, const struct needle *needle, size_t offset)
{
    struct byte_range range = needle->bytes[offset];
    probe->fold = (byte_vector){ 0 } + range.fold;
    probe->shift = (byte_vector){ 0 } + (uint8_t)(0x80 - range.low);
    probe->top = (signed_vector){ 0 } + (int8_t)(INT8_MIN + range.high - range.low);
    probe->offset = offset;
}

/* Returns all bits set for each of the 16 places from `text` on at which the probe fails. */
static ALWAYS_INLINE signed_vector probe_misses(const struct probe *probe, const char *text)
{
    byte_vector bytes = *(const byte_vector *)(text + probe->offset);
    return (signed_vector)((bytes | probe->fold) + probe->shift) > probe->top;
}

static ALWAYS_INLINE signed_vector pair_misses(const struct probe pair[2], const char *text)
{
    return probe_misses(&pair[0], text) | probe_misses(&pair[1], text);
}

static ALWAYS_INLINE bool block_has_candidate(const struct probe pair[2], const char *block)
{
    word_vector misses =
        (word_vector)(pair_misses(pair, block) & pair_misses(pair, block + VECTOR_SIZE) &
                      pair_misses(pair, block + (size_t)2 * VECTOR_SIZE) &
                      pair_misses(pair, block + (size_t)3 * VECTOR_SIZE));
    return (misses[0] & misses[1]) != UINT64_MAX;
}

static bool needle_is_at(const struct needle *needle, const char *text, const char *end)
{
    if (end - text < needle->length)
        return false;
    for (size_t i = 0; i < needle->length; i++)
        if (!is_in_range(needle->bytes[i], (uint8_t)text[i]))
            return false;
    return true;
}

/* Returns the needle's first offset in the block, or BLOCK_SIZE. The guest's CPUs are
 * little-endian, so a word's lowest bits belong to its first byte. */
static size_t find_in_block(const struct needle *needle, const struct probe pair[2],
                            const char *block, const char *end)
{
    for (size_t start = 0; start < BLOCK_SIZE; start += VECTOR_SIZE) {
        word_vector misses = (word_vector)pair_misses(pair, block + start);
        for (size_t half = 0; half < 2; half++) {
            /* Each turn takes the lowest bit that is set, and there is one for each candidate. */
            for (uint64_t bits = ~misses[half] & 0x0101010101010101; bits; bits &= bits - 1) {
                size_t offset = start + half * sizeof(bits) + (size_t)__builtin_ctzll(bits) / 8;
                if (needle_is_at(needle, block + offset, end))
                    return offset;
            }
        }
    }
    return BLOCK_SIZE;
}

static const char *find_set(const struct needle_set *set, const char *text, const char *end)
{
    struct probe pairs[NEEDLES_MAX][2];
    for (size_t i = 0; i < set->count; i++) {
        probe_init(&pairs[i][0], &set->needles[i], set->needles[i].probes[0]);
        probe_init(&pairs[i][1], &set->needles[i], set->needles[i].probes[1]);
    }
    for (const char *block = text; block < end; block += BLOCK_SIZE) {
        size_t first = BLOCK_SIZE;
        for (size_t i = 0; i < set->count; i++) {
            if (!block_has_candidate(pairs[i], block))
                continue;
            size_t offset = find_in_block(&set->needles[i], pairs[i], block, end);
            first = HUTCH_MIN(first, offset);
        }
        if (first < BLOCK_SIZE)
            return block + first;
    }
    return NULL;
}

const char *prefilter_find(const struct prefilter *prefilter, const char *text, const char *end)
{
    if (!prefilter->count)
        return text < end ? text : NULL;
    return find_set(&prefilter->sets[0], text, end);
}

bool prefilter_confirm(const struct prefilter *prefilter, const char *line, const char *end)
{
    for (size_t i = 1; i < prefilter->count; i++)
        if (!find_set(&prefilter->sets[i], line, end))
            return false;
    return true;
}

size_t count_bytes(const char *text, size_t length, char byte)
{
    byte_vector wanted = (byte_vector){ 0 } + (uint8_t)byte;
    size_t count = 0;
    while (length >= VECTOR_SIZE) {
        /* Each of these sums is one byte, so it can take only 255 vectors. */
        byte_vector sums = { 0 };
        for (size_t left = HUTCH_MIN(length / VECTOR_SIZE, UINT8_MAX); left; left--) {
            /* A comparison gives -1 where it holds. */
            sums -= (byte_vector)(*(const byte_vector *)text == wanted);
            text += VECTOR_SIZE;
            length -= VECTOR_SIZE;
        }
        for (size_t i = 0; i < VECTOR_SIZE; i++)
            count += sums[i];
    }
    for (size_t i = 0; i < length; i++)
        count += text[i] == byte;
    return count;
}
