/* Deciding which paths a scan leaves out, by the ignore rules and by what the caller asks for. */
#pragma once

#include "base/buf.h"
#include "review/git/rules.h"
#include "review/selection.h"

enum hutch__omission_reason {
    HUTCH_OMITTED_IGNORED,
    HUTCH_OMITTED_EXCLUDED,
    HUTCH_OMITTED_GIT,
    HUTCH_OMITTED_MOUNT,  /* only in a diff of the sandbox's root */
    HUTCH_OMITTED_HIDDEN, /* see hutch__volume_hides() */
    HUTCH_OMITTED_UNREADABLE,
};

struct hutch__filter {
    struct hutch__rules *rules; /* NULL to leave nothing out, and count all as unreviewed */
    bool has_exclusions;        /* among the rules, so they matter under a .git too */
    /* Its paths are included even if they are ignored or under a .git. It may be NULL. */
    const struct hutch__selection *selection;
    bool includes_ignored;
    bool includes_git;
    /* The last selected path that would otherwise have been omitted, and why. */
    struct hutch__buf requested;
    enum hutch__omission_reason requested_reason;
};

struct hutch__judgement {
    bool is_unreviewed; /* it is ignored or under a .git */
    bool is_omitted;
    enum hutch__omission_reason reason;
};

/* The paths must come in walk order. */
int hutch__filter_judge(struct hutch__filter *filter, const char *path, bool is_directory,
                        struct hutch__judgement *out, hutch_error **err);
void hutch__filter_clear(struct hutch__filter *filter);
