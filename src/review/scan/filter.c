#include "review/scan/filter.h"

#include "base/path.h"
#include "review/directory.h"

void hutch__filter_clear(struct hutch__filter *filter)
{
    hutch__buf_clear(&filter->requested);
}

int hutch__filter_judge(struct hutch__filter *filter, const char *path, bool is_directory,
                        struct hutch__judgement *out, hutch_error **err)
{
    *out = (struct hutch__judgement){ .is_unreviewed = !filter->rules };
    if (!filter->rules)
        return 0;
    bool is_under_git = hutch__is_under_git(path);
    enum hutch__verdict verdict = HUTCH_VERDICT_REVIEWED;
    if (!is_under_git || filter->has_exclusions)
        HUTCH_TRY(hutch__rules_judge(filter->rules, path, is_directory, &verdict, err));
    if (verdict == HUTCH_VERDICT_EXCLUDED) {
        *out = (struct hutch__judgement){ .is_omitted = true, .reason = HUTCH_OMITTED_EXCLUDED };
        return 0;
    }
    if (!is_under_git && verdict == HUTCH_VERDICT_REVIEWED)
        return 0;
    out->is_unreviewed = true;
    out->reason = is_under_git ? HUTCH_OMITTED_GIT : HUTCH_OMITTED_IGNORED;
    if (is_under_git ? filter->includes_git : filter->includes_ignored)
        return 0;
    if (filter->requested.length && filter->requested_reason == out->reason &&
        hutch__path_within(path, filter->requested.data))
        return 0;
    enum hutch__selected selected = HUTCH_SELECTED_NOT;
    if (filter->selection)
        selected = hutch__selection_find(filter->selection, path);
    out->is_omitted = selected == HUTCH_SELECTED_NOT;
    if (selected != HUTCH_SELECTED_TREE)
        return 0;
    hutch__path_pop(&filter->requested, 0);
    hutch__path_push(&filter->requested, path);
    filter->requested_reason = out->reason;
    return filter->requested.failed ? hutch__fail_memory(err) : 0;
}
