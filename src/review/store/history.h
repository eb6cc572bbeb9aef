/* The steps that have changed a sandbox's reviewed files.
 *
 * Each is a file "steps/NUMBER-BYTES" in the review's directory, where BYTES is the size of the
 * stored versions that only the history needs. It begins with the step's kind, time, count of
 * changed files and command. Each further record is a delta: "PLACE VOLUME", "MODE SIZE HASH"
 * before and after, and the path. A NUL ends each of these. */
#pragma once

#include "review/store/deltas.h"

#define HUTCH_STEP_COMMAND "command"
#define HUTCH_STEP_BACKGROUND "background"
#define HUTCH_STEP_HOST "host"
/* The same, but the sandbox's HEAD has moved with the files. Callers see it as HUTCH_STEP_HOST. */
#define HUTCH_STEP_HOST_COMMITS "commits"
#define HUTCH_STEP_APPLY "apply"
#define HUTCH_STEP_DISCARD "discard"
#define HUTCH_STEP_UNDO "undo"
/* The undo of an apply, and the undo of that. Callers see both as HUTCH_STEP_UNDO. */
#define HUTCH_STEP_UNAPPLY "unapply"
#define HUTCH_STEP_REAPPLY "reapply"

/* What a step has done with the sandbox's work in the project. */
enum hutch__step_effect { HUTCH_EFFECT_NONE, HUTCH_EFFECT_APPLIES, HUTCH_EFFECT_UNAPPLIES };

#define HUTCH_FULL_DISK_WARNING "the disk of HUTCH_HOME is full, so this cannot be undone"

struct hutch__history {
    struct hutch__step_name {
        uint64_t number;
        uint64_t bytes;
    } * items; /* oldest first */
    size_t count;
    size_t capacity;
};

int hutch__history_list(const struct hutch__review *review, struct hutch__history *out,
                        hutch_error **err);
void hutch__history_clear(struct hutch__history *history);
#define HUTCH_AUTO_HISTORY(name)                                                                   \
    HUTCH_CLEANUP(hutch__history_clear) struct hutch__history name = { 0 }
/* Gives the index of the step with that number, or fails with the numbers that there are. */
int hutch__history_find(const struct hutch__history *history, uint64_t number, size_t *index,
                        hutch_error **err);

struct hutch__stored_step {
    hutch_step step; /* its strings point into `file` */
    enum hutch__step_effect effect;
    bool moves_head;
    struct hutch__entries file;
    size_t deltas_offset;
};

int hutch__stored_step_open(const struct hutch__review *review, struct hutch__step_name name,
                            struct hutch__stored_step *out, hutch_error **err);
/* Appends the step's deltas to `out`. */
int hutch__stored_step_read(const struct hutch__review *review,
                            const struct hutch__stored_step *step, struct hutch__deltas *out,
                            hutch_error **err);
void hutch__stored_step_clear(struct hutch__stored_step *step);
#define HUTCH_AUTO_STORED_STEP(name)                                                               \
    HUTCH_CLEANUP(hutch__stored_step_clear) struct hutch__stored_step name = { 0 }

/* Records the deltas as a new step, unless none of them changes anything. `added`, which may be
 * NULL, receives the step's name, or the number 0. */
int hutch__history_add(const struct hutch__review *review, const char *kind, const char *command,
                       const struct hutch__deltas *deltas, struct hutch__step_name *added,
                       hutch_error **err);
/* Records a step for what hutch has already done, and commits its deltas. If the step cannot be
 * written, that is only a warning, and the base stays behind: one that moved with no step would
 * mislead a later undo. */
int hutch__history_commit(struct hutch__review *review, const char *kind, const char *command,
                          const struct hutch__deltas *deltas, hutch_error **err);
void hutch__history_remove(const struct hutch__review *review, struct hutch__step_name name);
