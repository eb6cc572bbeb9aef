#include "review/pending.h"

#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include <sha2.h>

#include "review/merge/links.h"
#include "review/record.h"
#include "review/scan/renames.h"
#include "review/store/objects.h"

enum { RESCANS_MAX = 3 };

int hutch__pending_init(struct hutch__pending *pending, struct hutch__review *review,
                        hutch_error **err)
{
    hutch__pending_clear(pending);
    pending->review = review;
    pending->volumes = calloc(review->count + 1, sizeof(*pending->volumes));
    return pending->volumes ? 0 : hutch__fail_memory(err);
}

void hutch__pending_clear(struct hutch__pending *pending)
{
    hutch__writes_clear(&pending->writes);
    for (size_t i = 0; pending->volumes && i < pending->review->count; i++)
        hutch__findings_clear(&pending->volumes[i]);
    free(pending->volumes);
    *pending = (struct hutch__pending){ 0 };
}

/* Whether the scan that has recorded the step has listed just what the call is about. */
static bool can_reuse_scan(const struct hutch__pending *pending, size_t index,
                           enum hutch__purpose purpose)
{
    const hutch_review_options *options = pending->review->options;
    const struct hutch__findings *findings = &pending->volumes[index];
    const struct hutch__selection *selection = &pending->review->volumes[index].selection;
    if (!pending->is_recorded || findings->is_outdated || purpose == HUTCH_TO_DISCARD ||
        selection->count != 1 || *selection->items[0].path || options->exclude ||
        options->flags & (HUTCH_APPLY_GIT | HUTCH_REVIEW_IGNORED))
        return false;
    for (size_t i = 0; i < findings->omissions.count; i++)
        if (findings->omissions.items[i].reason == HUTCH_OMITTED_UNREADABLE)
            return false;
    return true;
}

static int scan(struct hutch__volume *volume, enum hutch__purpose purpose,
                struct hutch__findings *out, hutch_error **err)
{
    const hutch_review_options *options = volume->review->options;
    HUTCH_AUTO(hutch__rules) rules = NULL;
    if (options->exclude)
        HUTCH_TRY(hutch__volume_make_rules(volume, options->exclude, &rules, err));
    struct hutch__scan request = { .volume = volume,
                                   .tree = HUTCH_IN_CLONE,
                                   .reading = HUTCH_READ_STORE_SMALL,
                                   .only_hashes_unreviewed = purpose == HUTCH_TO_SHOW,
                                   .if_unreadable = HUTCH_UNREADABLE_FAIL,
                                   .uses_selection = true,
                                   .includes_ignored = options->flags & HUTCH_REVIEW_IGNORED,
                                   .includes_git = options->flags & HUTCH_APPLY_GIT,
                                   .rules = rules };
    if (purpose == HUTCH_TO_DISCARD) {
        request.if_unreadable = HUTCH_UNREADABLE_REPAIR;
        request.includes_git = true;
    }
    return hutch__scan(&request, out, err);
}

static bool have_same_paths(const struct hutch__changes *one, const struct hutch__changes *other)
{
    if (one->count != other->count)
        return false;
    for (size_t i = 0; i < one->count; i++)
        if (strcmp(one->items[i].path, other->items[i].path) != 0)
            return false;
    return true;
}

static bool has_deletion(const struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (!changes->items[i].new.mode)
            return true;
    return false;
}

/* A scan misses a directory that the sandbox moves past it, and then lists only its deletion. So an
 * apply that deletes scans until two scans agree, if the sandbox pauses at all. */
static int scan_until_stable(struct hutch__volume *volume, struct hutch__findings *findings,
                             hutch_error **err)
{
    for (int i = 0; i < RESCANS_MAX && has_deletion(&findings->changes); i++) {
        HUTCH_AUTO_FINDINGS(earlier);
        earlier = *findings;
        *findings = (struct hutch__findings){ 0 };
        HUTCH_TRY(scan(volume, HUTCH_TO_APPLY, findings, err));
        if (have_same_paths(&earlier.changes, &findings->changes))
            break;
    }
    return 0;
}

/* The content of a base that is not stored is read from the project, while that still has it. */
static int find_old_content(struct hutch__change *change, struct hutch__cursor *project,
                            hutch_error **err)
{
    const struct hutch__volume *volume = change->volume;
    if (!hutch__side_has_content(&change->old) ||
        hutch__object_exists(volume->review, &change->old))
        return 0;
    struct hutch__found found;
    struct hutch__side on_host;
    HUTCH_TRY(
        hutch__look_at(volume, project, HUTCH_READ_HASH, change->path, &found, &on_host, err));
    if (hutch__sides_have_same_content(&on_host, &change->old))
        return 0;
    change->is_base_lost = !hutch__found_is_base(&found, HUTCH_IN_PROJECT);
    change->old = on_host;
    return 0;
}

/* A file that turns out to have the base's content moves to the end of the touched ones. */
static int hash_sides(struct hutch__volume *volume, struct hutch__findings *findings,
                      hutch_error **err)
{
    struct hutch__changes *changes = &findings->changes;
    HUTCH_AUTO_CURSOR(project, volume->project);
    HUTCH_AUTO_CURSOR(clone, volume->clone);
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        if (hutch__side_has_content(&change->new) && !hutch__side_is_hashed(&change->new)) {
            struct hutch__found found;
            HUTCH_TRY(hutch__look_at(volume, &clone, HUTCH_READ_HASH, change->path, &found,
                                     &change->new, err));
            change->stamp = hutch__short_stamp(&found.status);
        }
        HUTCH_TRY(find_old_content(change, &project, err));
        if (change->is_base_lost || !hutch__sides_equal(&change->old, &change->new))
            continue;
        HUTCH_TRY(hutch__changes_append(&findings->touched, *change, change->path, err));
        free(HUTCH_TAKE(change->path));
    }
    hutch__changes_compact(changes);
    return 0;
}

/* The host's other worktrees do not exist in the sandbox, so git there prunes its records of them.
 */
static void keep_worktree_records(struct hutch__changes *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        if (!changes->items[i].new.mode && strstr(changes->items[i].path, ".git/worktrees") &&
            hutch__is_under_git(changes->items[i].path))
            free(HUTCH_TAKE(changes->items[i].path));
    hutch__changes_compact(changes);
}

int hutch__pending_list(struct hutch__review *review, enum hutch__purpose purpose,
                        struct hutch__pending *out, hutch_error **err)
{
    HUTCH_TRY(hutch__pending_init(out, review, err));
    HUTCH_TRY(hutch__record_background(review, out->volumes, &out->is_recorded, err));
    for (size_t i = 0; i < review->count; i++) {
        struct hutch__volume *volume = &review->volumes[i];
        struct hutch__findings *findings = &out->volumes[i];
        if (!can_reuse_scan(out, i, purpose)) {
            hutch__findings_clear(findings);
            HUTCH_TRY(scan(volume, purpose, findings, err));
        }
        if (purpose == HUTCH_TO_APPLY)
            HUTCH_TRY(scan_until_stable(volume, findings, err));
        HUTCH_TRY(hash_sides(volume, findings, err));
        if (purpose == HUTCH_TO_DISCARD)
            continue;
        keep_worktree_records(&findings->changes);
        hutch__findings_drop_directories_of_omissions(findings);
    }
    return 0;
}

/* An edit must not follow the host's rename to a path that the caller has excluded. */
static int refuse_excluded_destinations(struct hutch__volume *volume,
                                        struct hutch__changes *changes, hutch_error **err)
{
    const char *const *exclude = volume->review->options->exclude;
    if (!exclude)
        return 0;
    HUTCH_AUTO(hutch__rules) rules = NULL;
    HUTCH_TRY(hutch__volume_make_rules(volume, exclude, &rules, err));
    for (size_t i = 0; i < changes->count; i++) {
        struct hutch__change *change = &changes->items[i];
        enum hutch__verdict verdict = HUTCH_VERDICT_REVIEWED;
        if (change->path_in_target && !change->is_in_target)
            HUTCH_TRY(hutch__rules_judge(rules, change->path_in_target, false, &verdict, err));
        if (verdict == HUTCH_VERDICT_EXCLUDED)
            return hutch__fail(err, HUTCH_ECONFLICT,
                               "the host has renamed '%.200s' to '%.200s', which is excluded; "
                               "exclude both names, or neither",
                               change->path, change->path_in_target);
    }
    return 0;
}

int hutch__pending_plan(struct hutch__pending *pending, enum hutch__on_conflict on_conflict,
                        hutch_error **err)
{
    struct hutch__writes *writes = &pending->writes;
    for (size_t i = 0; i < pending->review->count; i++) {
        struct hutch__changes *changes = &pending->volumes[i].changes;
        size_t first = writes->count;
        HUTCH_TRY(hutch__find_renames(changes, HUTCH_IN_CLONE, err));
        HUTCH_TRY(hutch__plan_merge(changes, HUTCH_IN_PROJECT, on_conflict, writes, err));
        HUTCH_TRY(refuse_excluded_destinations(&pending->review->volumes[i], changes, err));
        HUTCH_TRY(hutch__writes_complete(writes, first, HUTCH_IN_PROJECT, err));
        HUTCH_TRY(hutch__links_resolve(writes, first, err));
    }
    return 0;
}

int hutch__change_move_base(const struct hutch__change *change, const struct hutch__entry *entry,
                            struct hutch__deltas *deltas, hutch_error **err)
{
    HUTCH_TRY(hutch__deltas_add_base(deltas, change->volume, entry, err));
    /* A step keeps no stamps, so an undo needs the hash that the change has for an unread base. */
    if (!change->is_base_lost)
        deltas->items[deltas->count - 1].before = change->old;
    return 0;
}

size_t hutch__pending_count(const struct hutch__pending *pending)
{
    size_t count = 0;
    for (size_t i = 0; i < pending->review->count; i++)
        for (size_t k = 0; k < pending->volumes[i].changes.count; k++)
            count += !pending->volumes[i].changes.items[k].is_in_target;
    return count;
}

static void hash_with_nul(SHA2_CTX *hash, const char *text)
{
    SHA256Update(hash, (const uint8_t *)text, strlen(text) + 1);
}

struct hutch__hex hutch__pending_digest(const struct hutch__pending *pending, bool includes_applied)
{
    SHA2_CTX hash;
    SHA256Init(&hash);
    for (size_t i = 0; i < pending->review->count; i++) {
        const struct hutch__changes *changes = &pending->volumes[i].changes;
        for (size_t k = 0; k < changes->count; k++) {
            const struct hutch__change *change = &changes->items[k];
            if (change->is_in_target && !includes_applied)
                continue;
            char sides[2 * (sizeof("37777777777 ") + sizeof(struct hutch__hex))];
            snprintf(sides, sizeof(sides), "%o %s %o %s", change->old.mode, change->old.hash.text,
                     change->new.mode, change->new.hash.text);
            hash_with_nul(&hash, change->volume->target);
            hash_with_nul(&hash, change->path);
            hash_with_nul(&hash, sides);
            if (change->path_in_target)
                hash_with_nul(&hash, change->path_in_target);
        }
    }
    /* The other hard links of a changed file are shown and written too. */
    for (size_t i = 0; i < pending->writes.count; i++)
        if (pending->writes.items[i].is_other_name)
            hash_with_nul(&hash, pending->writes.items[i].path);
    struct hutch__hex digest;
    SHA256End(&hash, digest.text);
    return digest;
}
