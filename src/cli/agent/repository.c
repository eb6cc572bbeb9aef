#include "cli/agent/repository.h"

static void count_change(void *user_data, const hutch_change *change)
{
    (void)change;
    (*(size_t *)user_data)++;
}

bool follow_host_repository(const struct session *session)
{
    size_t change_count = 0;
    hutch_review_options options = { .size = sizeof(options),
                                     .flags = HUTCH_DIFF_NO_BINARY,
                                     .cancel = session->call->cancel,
                                     .on_change = count_change,
                                     .user_data = &change_count };
    if (hutch_review_diff(session->sandbox, &options, NULL, NULL) < 0 || change_count > 0 ||
        hutch_review_check_commits(session->sandbox, session->call->cancel, NULL) < 0)
        return false;
    options.flags = 0;
    return hutch_review_discard(session->sandbox, &options, NULL) == 0;
}
