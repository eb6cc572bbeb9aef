/* What the library and hutch-git say to each other, over the program's stdin and stdout. Both come
 * from one build, so the protocol has no version.
 *
 * A message is its length as a u32, followed by fields (wire/fields.h). The library sends one
 * request and reads its answer before it sends the next.
 *
 *   request: string name, u64 timeout in milliseconds, the request's own fields
 *   answer:  u8 0, the answer's own fields
 *            or u8 the negated error code, string message
 *
 * A request's fields are described where its handler is declared, in src/programs/git. */
#pragma once

enum {
    HUTCH_GIT_LENGTH_BYTES = 4,
    HUTCH_GIT_MESSAGE_MAX = 256 << 20,
};

/* What a merge writes where the two edits overlap. */
enum hutch__git_favor {
    HUTCH_GIT_FAVOR_NEITHER,
    HUTCH_GIT_FAVOR_HOST,
    HUTCH_GIT_FAVOR_SANDBOX,
};
