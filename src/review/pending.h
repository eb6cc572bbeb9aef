/* The sandbox's changes that one call is about, and how they would be merged into the projects. */
#pragma once

#include "review/merge/plan.h"
#include "review/scan/scan.h"
#include "review/store/deltas.h"

struct hutch__pending {
    struct hutch__review *review;
    struct hutch__findings *volumes; /* one for each volume */
    struct hutch__writes writes;     /* to the projects */
    bool is_recorded;                /* the history has all that the sandbox had changed */
};

enum hutch__purpose { HUTCH_TO_SHOW, HUTCH_TO_APPLY, HUTCH_TO_DISCARD };

/* Records any new step, and lists the changes that the volumes' selections and the review's options
 * ask for. Both sides of each are hashed. */
int hutch__pending_list(struct hutch__review *review, enum hutch__purpose purpose,
                        struct hutch__pending *out, hutch_error **err);
/* Fills in `writes`, and marks how each change is merged. */
int hutch__pending_plan(struct hutch__pending *pending, enum hutch__on_conflict on_conflict,
                        hutch_error **err);
void hutch__pending_clear(struct hutch__pending *pending);
#define HUTCH_AUTO_PENDING(name)                                                                   \
    HUTCH_CLEANUP(hutch__pending_clear) struct hutch__pending name = { 0 }
/* Gives `pending` an empty list of changes for each volume. */
int hutch__pending_init(struct hutch__pending *pending, struct hutch__review *review,
                        hutch_error **err);

/* Appends the delta by which the base of a change becomes `entry`. */
int hutch__change_move_base(const struct hutch__change *change, const struct hutch__entry *entry,
                            struct hutch__deltas *deltas, hutch_error **err);
/* Counts the changes that the projects do not have yet. */
size_t hutch__pending_count(const struct hutch__pending *pending);
/* A hash of the paths, modes and contents of those changes, or of all changes. */
struct hutch__hex hutch__pending_digest(const struct hutch__pending *pending,
                                        bool includes_applied);
