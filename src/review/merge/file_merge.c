#include "review/merge/file_merge.h"

#include "review/store/objects.h"

/* Each permission bit is merged by itself, so modes never conflict. */
static mode_t merge_modes(mode_t base, mode_t current, mode_t incoming)
{
    if (!base)
        return current | (incoming & 0111);
    mode_t changed = base ^ incoming;
    return (current & ~changed) | (incoming & changed);
}

struct texts {
    struct hutch__buf base;
    struct hutch__buf current;
    struct hutch__buf incoming;
    bool are_all_text;
};

static void texts_clear(struct texts *texts)
{
    hutch__buf_clear(&texts->base);
    hutch__buf_clear(&texts->current);
    hutch__buf_clear(&texts->incoming);
}

static int read_text(struct texts *texts, struct hutch__version version, struct hutch__side side,
                     struct hutch__buf *out, hutch_error **err)
{
    if (!side.mode || !texts->are_all_text)
        return 0;
    texts->are_all_text = false;
    if (!S_ISREG(side.mode) || side.size > HUTCH_TEXT_MAX || !hutch__side_is_hashed(&side))
        return 0;
    version.side = &side;
    if (!hutch__version_read(&version, out, -1))
        return hutch__fail_to_read(version.path, err);
    texts->are_all_text = !side.is_binary;
    return 0;
}

static enum hutch__merge_favor favor_of(const struct hutch__file_merge *merge)
{
    if (merge->on_conflict == HUTCH_ON_CONFLICT_KEEP_TARGET)
        return HUTCH_FAVOR_HOST;
    if (merge->on_conflict == HUTCH_ON_CONFLICT_TAKE_CHANGE)
        return HUTCH_FAVOR_SANDBOX;
    return HUTCH_FAVOR_MARKERS;
}

/* Leaves `out` without a text if the versions cannot be merged by lines. */
static int merge_lines(const struct hutch__file_merge *merge, const struct hutch__side *base,
                       struct hutch__write *out, hutch_error **err)
{
    struct hutch__change *change = merge->change;
    struct hutch__volume *volume = change->volume;
    HUTCH_CLEANUP(texts_clear) struct texts texts = { .are_all_text = true };
    /* A base that was not stored cannot be read from a tree, since both have changed. */
    if (base->mode && !hutch__object_exists(volume->review, base))
        return 0;
    struct hutch__version in_target = { .volume = volume,
                                        .tree = merge->target,
                                        .path = merge->current->path };
    struct hutch__version in_other = { .volume = volume,
                                       .tree = hutch__other_tree(merge->target),
                                       .path = change->path };
    HUTCH_TRY(read_text(&texts, in_other, *base, &texts.base, err));
    HUTCH_TRY(read_text(&texts, in_target, merge->current->old, &texts.current, err));
    HUTCH_TRY(read_text(&texts, in_other, change->new, &texts.incoming, err));
    if (!texts.are_all_text)
        return 0;
    bool is_into_project = merge->target == HUTCH_IN_PROJECT;
    HUTCH_AUTO_BUF struct hutch__buf result = { 0 };
    struct hutch__text_merge text_merge = {
        .base = &texts.base,
        .host = is_into_project ? &texts.current : &texts.incoming,
        .sandbox = is_into_project ? &texts.incoming : &texts.current,
        .favor = favor_of(merge),
        .result = &result,
    };
    int r = hutch__git_merge(volume->review->git, &text_merge, err);
    if (r == HUTCH_EDEADLINE) {
        hutch__error_clear(err);
        return 0;
    }
    if (r < 0)
        return hutch__wrap(err, r, "cannot merge '%.300s'", change->path);
    change->conflicts = text_merge.has_conflict || change->is_base_lost;
    change->is_unmerged = change->conflicts && merge->on_conflict == HUTCH_ON_CONFLICT_LEAVE;
    out->new = hutch__side_of_text(&result, out->new.mode);
    out->has_text = true;
    out->text = result;
    result = (struct hutch__buf){ 0 };
    return 0;
}

static void take_content(struct hutch__write *out, const struct hutch__side *side,
                         enum hutch__tree tree, const char *path)
{
    mode_t mode = out->new.mode;
    out->new = *side;
    out->new.mode = mode;
    out->content_tree = tree;
    out->content_path = path;
}

static bool is_known_to_be_same(const struct hutch__side *one, const struct hutch__side *other)
{
    return hutch__side_is_hashed(one) && hutch__sides_have_same_content(one, other);
}

int hutch__merge_file(const struct hutch__file_merge *merge, struct hutch__write *out,
                      hutch_error **err)
{
    struct hutch__change *change = merge->change;
    const struct hutch__side *current = &merge->current->old;
    struct hutch__side base = merge->ancestor->old;
    if (merge->ancestor->is_base_lost || (base.mode & S_IFMT) != (current->mode & S_IFMT))
        base = (struct hutch__side){ 0 };
    out->new.mode = merge_modes(base.mode, current->mode, change->new.mode);

    bool takes_change = is_known_to_be_same(current, &base);
    bool keeps_current =
        is_known_to_be_same(&change->new, &base) || is_known_to_be_same(&change->new, current);
    if (!takes_change && !keeps_current) {
        HUTCH_TRY(merge_lines(merge, &base, out, err));
        if (out->has_text)
            return 0;
        change->conflicts = true;
        takes_change = merge->on_conflict == HUTCH_ON_CONFLICT_TAKE_CHANGE;
        change->is_unmerged = !takes_change && merge->on_conflict != HUTCH_ON_CONFLICT_KEEP_TARGET;
    }
    if (takes_change)
        take_content(out, &change->new, hutch__other_tree(merge->target), change->path);
    else
        take_content(out, current, merge->target, merge->ancestor->path);
    return 0;
}
