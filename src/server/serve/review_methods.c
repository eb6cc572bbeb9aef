/* The methods that show, apply and discard the changes in review volumes. */
#include <string.h>

#include "server/describe.h"
#include "server/serve/method.h"

struct review {
    struct request *request;
    const char **paths;
    json_t *changes; /* becomes NULL if memory runs out */
    hutch_review_options options;
};

static void review_clear(struct review *review)
{
    free(review->paths);
    json_decref(review->changes);
}

#define AUTO_REVIEW HUTCH_CLEANUP(review_clear) struct review

static void add_change(void *user_data, const hutch_change *change)
{
    struct review *review = user_data;
    if (json_array_append_new(review->changes, change_json(change)) < 0)
        json_decref(HUTCH_TAKE(review->changes));
    if (*change->patch && hutch__json_flag(review->request->params, "streamOutput"))
        request_send_output(review->request, NULL, change->patch, strlen(change->patch));
}

static int review_init(struct review *review, struct request *request, hutch_error **err)
{
    *review = (struct review){ .request = request, .changes = json_array() };
    const json_t *paths = json_object_get(request->params, "paths");
    if (paths)
        HUTCH_TRY(string_list_new(paths, &review->paths, err));
    review->options = (hutch_review_options){
        .size = sizeof(review->options),
        .flags = request_flag(request, "git", HUTCH_APPLY_GIT) |
                 request_flag(request, "checkOnly", HUTCH_REVIEW_CHECK_ONLY),
        .paths = review->paths,
        .expected_digest = request_text(request, "expect"),
        .cancel = request->cancel,
        .on_change = add_change,
        .user_data = review,
    };
    return 0;
}

static int diff_changes(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { 0 };
    char digest[HUTCH_DIGEST_SIZE];
    HUTCH_TRY(review_init(&review, request, err));
    HUTCH_TRY(hutch_review_diff(request->sandbox, &review.options, digest, err));
    return request_add_result(
        request, json_pack("{sssO}", "digest", digest, "changes", review.changes), err);
}

static int apply_changes(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { 0 };
    HUTCH_TRY(review_init(&review, request, err));
    HUTCH_TRY(hutch_review_apply(request->sandbox, &review.options, err));
    return request_add_result(request, json_pack("{sO}", "changes", review.changes), err);
}

static int discard_changes(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { 0 };
    HUTCH_TRY(review_init(&review, request, err));
    HUTCH_TRY(hutch_review_discard(request->sandbox, &review.options, err));
    return request_add_result(request, json_pack("{sO}", "changes", review.changes), err);
}

#define PATHS                                                                                      \
    HUTCH_OPTIONAL("paths", ARRAY, "Only these paths and what is below them. By default all.",     \
                   .items = HUTCH_FIELD_TEXT)
#define CHECK_ONLY                                                                                 \
    HUTCH_OPTIONAL("checkOnly", BOOLEAN, "Fail if it would be refused, and otherwise do nothing.")
#define CHANGES(description) HUTCH_REQUIRED("changes", ARRAY, description, .shape = &change_shape)

const struct method review_methods[] = {
    { .name = "review.diff",
      .description = "Lists the changes that have not been applied.",
      .params = HUTCH_FIELDS(SANDBOX, PATHS,
                             HUTCH_OPTIONAL("streamOutput", BOOLEAN, "Send the patch as `output`."),
                             WINDOW),
      .result = RESULT(HUTCH_REQUIRED("digest", TEXT, "Stands for exactly these changes."),
                       CHANGES("The changes that were found.")),
      .run = diff_changes },
    { .name = "review.apply",
      .description = "Stops the sandbox, and writes its changes to the host: all of them or none.",
      .params = HUTCH_FIELDS(
          SANDBOX, PATHS,
          HUTCH_OPTIONAL("expect", TEXT, "A diff's digest. Any other changes are refused."),
          HUTCH_OPTIONAL("git", BOOLEAN, "Also apply changes under a .git."), CHECK_ONLY),
      .result = RESULT(CHANGES("The changes that were applied.")),
      .run = apply_changes },
    { .name = "review.discard",
      .description = "Stops the sandbox, and drops its changes.",
      .params = HUTCH_FIELDS(SANDBOX, PATHS, CHECK_ONLY),
      .result = RESULT(CHANGES("The changes that were dropped.")),
      .run = discard_changes },
    { 0 },
};
