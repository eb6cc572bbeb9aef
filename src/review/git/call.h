/* The library's side of hutch-git, the helper program that holds libgit2. One helper serves all the
 * requests of one call. It is started by the first of them, so a call that makes none pays nothing.
 * src/programs/git/requests.c lists the requests. */
#pragma once

#include "base/error.h"
#include "wire/fields.h"

struct hutch__git;

/* `home` is hutch's state directory. It and `cancel` must outlive the result, which is NULL if
 * memory runs out. `timeout_ms` is for one ordinary request. */
struct hutch__git *hutch__git_new(const char *home, uint64_t timeout_ms,
                                  const hutch_cancel *cancel);
void hutch__git_free(struct hutch__git *git);
/* Writes the program to `home` ahead of its first use, so that a review still works once the disk
 * is full. It is called when a sandbox with a review volume is created. */
int hutch__git_install(const char *home, hutch_error **err);

struct hutch__git_request {
    const char *name;
    const struct hutch__buf *fields; /* its `failed` is checked by the call */
    uint64_t timeout_ms;             /* 0 for that of an ordinary request */
};

/* Appends the fields of the answer to `answer`. The helper reads bytes from a sandbox, so do not
 * trust them. The call fails with the handler's own code and message, with HUTCH_EDEADLINE, with
 * HUTCH_ECANCELLED, or with HUTCH_ESYSTEM if the helper has crashed. After any of the last three,
 * the next call starts another helper. */
int hutch__git_call(struct hutch__git *git, const struct hutch__git_request *request,
                    struct hutch__buf *answer, hutch_error **err);
/* The timeout of an ordinary request. */
uint64_t hutch__git_timeout_ms(const struct hutch__git *git);
const hutch_cancel *hutch__git_cancel(const struct hutch__git *git);
/* The error for an answer that lacks a field or has a wrong value. */
int hutch__git_fail_answer(hutch_error **err);
