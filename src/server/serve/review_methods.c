/* The changes in review volumes. */
#include <string.h>

#include "server/describe.h"
#include "server/serve/method.h"

struct review {
    struct request *request;
    const char **paths;
    json_t *changes;
    hutch_review_options options;
};

static void review_clear(struct review *review)
{
    free(review->paths);
    json_decref(review->changes);
}

static void add_change(void *user_data, const hutch_change *change)
{
    struct review *review = user_data;
    if (json_array_append_new(review->changes, change_json(change)) < 0)
        json_decref(HUTCH_TAKE(review->changes));
    if (*change->patch && hutch__json_flag(review->request->params, "streamOutput"))
        request_send(review->request, NULL, change->patch, strlen(change->patch));
}

static int review_init(struct review *review, struct request *request, hutch_error **err)
{
    const json_t *paths = json_object_get(request->params, "paths");
    *review = (struct review){ request, calloc(json_array_size(paths) + 1, sizeof(*review->paths)),
                               json_array() };
    if (!review->paths)
        return hutch__fail_memory(err);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const json_t *path = json_array_get(paths, i);
        review->paths[i] = json_string_value(path);
        if (!review->paths[i] || strlen(review->paths[i]) != json_string_length(path))
            return hutch__fail(err, HUTCH_EINVALID, "'paths' must hold strings without NUL");
    }
    review->options =
        (hutch_review_options){ sizeof(review->options),
                                request_flag(request, "git", HUTCH_APPLY_GIT) |
                                    request_flag(request, "checkOnly", HUTCH_REVIEW_CHECK_ONLY),
                                paths ? review->paths : NULL,
                                hutch__json_string(request->params, "expect"),
                                request->cancel,
                                add_change,
                                review };
    return 0;
}

#define REVIEW(name)                                                                               \
    HUTCH_CLEANUP(review_clear) struct review name = { 0 };                                        \
    HUTCH_TRY(review_init(&(name), request, err))

static int diff(struct request *request, hutch_error **err)
{
    REVIEW(review);
    char digest[HUTCH_DIGEST_SIZE];
    HUTCH_TRY(hutch_review_diff(request->sandbox, &review.options, digest, err));
    return request_answer(request, json_pack("{sssO}", "digest", digest, "changes", review.changes),
                          err);
}

static int apply(struct request *request, hutch_error **err)
{
    REVIEW(review);
    HUTCH_TRY(hutch_review_apply(request->sandbox, &review.options, err));
    return request_answer(request, json_pack("{sO}", "changes", review.changes), err);
}

static int discard(struct request *request, hutch_error **err)
{
    REVIEW(review);
    HUTCH_TRY(hutch_review_discard(request->sandbox, &review.options, err));
    return request_answer(request, json_pack("{sO}", "changes", review.changes), err);
}

const struct method review_methods[] = {
    { "review.diff",
      PARAMS(SANDBOX, { "paths", HUTCH_FIELD_ARRAY }, { "streamOutput", HUTCH_FIELD_SWITCH },
             WINDOW),
      diff },
    { "review.apply",
      PARAMS(SANDBOX, { "paths", HUTCH_FIELD_ARRAY }, { "expect", HUTCH_FIELD_TEXT },
             { "git", HUTCH_FIELD_SWITCH }, { "checkOnly", HUTCH_FIELD_SWITCH }),
      apply },
    { "review.discard",
      PARAMS(SANDBOX, { "paths", HUTCH_FIELD_ARRAY }, { "checkOnly", HUTCH_FIELD_SWITCH }),
      discard },
    { 0 },
};
