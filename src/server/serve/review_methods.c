/* The methods that show, apply, discard and undo the changes in review volumes. */
#include <string.h>

#include "server/describe.h"
#include "server/serve/method.h"

struct review {
    struct request *request;
    const char **paths;
    const char **exclude;
    /* These two become NULL if memory runs out. */
    json_t *changes;
    json_t *left_out;
    hutch_review_options options;
};

static void review_clear(struct review *review)
{
    free(review->paths);
    free(review->exclude);
    json_decref(review->changes);
    json_decref(review->left_out);
}

#define AUTO_REVIEW HUTCH_CLEANUP(review_clear) struct review

static void add_change(void *user_data, const hutch_change *change)
{
    struct review *review = user_data;
    hutch__json_append(&review->changes, change_json(change));
    if (hutch__json_flag(review->request->params, "streamOutput") && *change->patch)
        request_send_output(review->request, NULL, change->patch, strlen(change->patch));
}

static void add_left_out(void *user_data, const char *path, const char *reason)
{
    struct review *review = user_data;
    hutch__json_append(&review->left_out, left_out_json(path, reason));
}

/* Reads the parameter `name`, if the request has it, as the number of a step. */
static void read_step(const struct request *request, const char *name,
                      hutch_review_options *options)
{
    if (!json_object_get(request->params, name))
        return;
    options->flags |= HUTCH_REVIEW_STEP;
    options->step = request_number(request, name);
}

static int read_conflict_choice(const struct request *request, hutch_review_options *options,
                                hutch_error **err)
{
    const char *choice = request_text(request, "onConflict");
    if (!choice)
        return 0;
    if (!conflict_choice_flag(choice))
        return hutch__fail_parameter(err, "'onConflict' must be host, sandbox or markers");
    options->flags |= conflict_choice_flag(choice);
    return 0;
}

/* Each method's row has already refused the parameters that are not meant for it. */
static int review_init(struct review *review, struct request *request, hutch_error **err)
{
    *review =
        (struct review){ .request = request, .changes = json_array(), .left_out = json_array() };
    const json_t *paths = json_object_get(request->params, "paths");
    if (paths)
        HUTCH_TRY(string_list_new(paths, &review->paths, err));
    const json_t *exclude = json_object_get(request->params, "exclude");
    if (json_array_size(exclude))
        HUTCH_TRY(string_list_new(exclude, &review->exclude, err));
    review->options = (hutch_review_options){
        .size = sizeof(review->options),
        .flags = request_flag(request, "git", HUTCH_APPLY_GIT) |
                 request_flag(request, "ignored", HUTCH_REVIEW_IGNORED) |
                 request_flag(request, "checkOnly", HUTCH_REVIEW_CHECK_ONLY),
        .paths = review->paths,
        .expected_digest = request_text(request, "expect"),
        .cancel = request->cancel,
        .on_change = add_change,
        .user_data = review,
        .exclude = review->exclude,
        .on_left_out = add_left_out,
    };
    read_step(request, "step", &review->options);
    return read_conflict_choice(request, &review->options, err);
}

static int add_changes_to_result(const struct review *review, hutch_error **err)
{
    return request_add_result(
        review->request,
        json_pack("{sO sO}", "changes", review->changes, "leftOut", review->left_out), err);
}

static int diff_changes(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { 0 };
    char digest[HUTCH_DIGEST_SIZE];
    HUTCH_TRY(review_init(&review, request, err));
    if (!hutch__json_flag(request->params, "streamOutput"))
        review.options.flags |= HUTCH_DIFF_NO_BINARY;
    HUTCH_TRY(hutch_review_diff(request->sandbox, &review.options, digest, err));
    HUTCH_TRY(request_add_result(request, json_pack("{ss}", "digest", digest), err));
    return add_changes_to_result(&review, err);
}

static int apply_changes(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { 0 };
    HUTCH_TRY(review_init(&review, request, err));
    HUTCH_TRY(hutch_review_apply(request->sandbox, &review.options, err));
    return add_changes_to_result(&review, err);
}

static int discard_changes(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { 0 };
    HUTCH_TRY(review_init(&review, request, err));
    HUTCH_TRY(hutch_review_discard(request->sandbox, &review.options, err));
    return add_changes_to_result(&review, err);
}

static void keep_branch(void *user_data, const hutch_branch *branch)
{
    json_t **out = user_data;
    *out = branch_json(branch);
}

static int make_branch(struct request *request, hutch_error **err)
{
    json_auto_t *branch = NULL;
    const char *const paths[] = { request_text(request, "path"), NULL };
    hutch_review_options options = { .size = sizeof(options),
                                     .paths = paths[0] ? paths : NULL,
                                     .cancel = request->cancel,
                                     .user_data = &branch };
    HUTCH_TRY(hutch_review_branch(request->sandbox, request_text(request, "name"), &options,
                                  keep_branch, err));
    return request_add_result(request, HUTCH_TAKE(branch), err);
}

static void add_step(void *list, const hutch_step *step)
{
    hutch__json_append(list, step_json(step));
}

static int list_steps(struct request *request, hutch_error **err)
{
    json_auto_t *steps = json_array();
    HUTCH_TRY(hutch_review_history(request->sandbox, add_step, &steps, request->cancel, err));
    return request_add_result(request, json_pack("{sO}", "steps", steps), err);
}

static int undo_step(struct request *request, hutch_error **err)
{
    AUTO_REVIEW review = { .request = request, .changes = json_array() };
    hutch_review_options options = { .size = sizeof(options),
                                     .flags = request_flag(request, "apply", HUTCH_UNDO_APPLY),
                                     .cancel = request->cancel,
                                     .on_change = add_change,
                                     .user_data = &review };
    read_step(request, "to", &options);
    if (options.flags & HUTCH_UNDO_APPLY && options.flags & HUTCH_REVIEW_STEP)
        return hutch__fail_parameter(err, "give either 'to' or 'apply'");
    HUTCH_TRY(hutch_review_undo(request->sandbox, &options, err));
    return request_add_result(request, json_pack("{sO}", "changes", review.changes), err);
}

static int record_step(struct request *request, hutch_error **err)
{
    if (!hutch_review_begin_step(request->sandbox))
        return hutch__fail(err, HUTCH_EINVALID,
                           "sandbox '%.200s' has no review volume, so it has no steps; create one "
                           "with reviewVolumes",
                           hutch_sandbox_id(request->sandbox));
    hutch_review_end_step(request->sandbox, request_text(request, "command"));
    return 0;
}

static const struct hutch__field selection_params[] = {
    SANDBOX,
    HUTCH_OPTIONAL("paths", ARRAY,
                   "Only these paths and what is below them, even if the project ignores them. By "
                   "default all.",
                   .items = HUTCH_FIELD_TEXT),
    HUTCH_OPTIONAL("ignored", BOOLEAN, "Include the paths that the project ignores."),
    HUTCH_OPTIONAL("exclude", ARRAY,
                   "Leave out what these match. Each is like a line of .gitignore.",
                   .items = HUTCH_FIELD_TEXT),
    { 0 },
};

#define GIT HUTCH_OPTIONAL("git", BOOLEAN, "Include the changes under a .git.")
#define CHECK_ONLY                                                                                 \
    HUTCH_OPTIONAL("checkOnly", BOOLEAN, "Fail if it would be refused, and otherwise do nothing.")
#define CHANGES(description) HUTCH_REQUIRED("changes", ARRAY, description, .shape = &change_shape)
#define LEFT_OUT                                                                                   \
    HUTCH_REQUIRED("leftOut", ARRAY, "The paths that were left out.", .shape = &left_out_shape)

const struct method review_methods[] = {
    { .name = "review.diff",
      .description =
          "Lists the changes that have not been applied. On the embedded engine, `paths` "
          "may instead be outside every volume, which are compared with "
          "the checkpoint or image that the sandbox was created from.",
      .params = HUTCH_FIELDS(HUTCH_INCLUDE(selection_params), GIT,
                             HUTCH_OPTIONAL("step", COUNT, "List what this step changed instead."),
                             HUTCH_OPTIONAL("streamOutput", BOOLEAN, "Send the patch as `output`."),
                             WINDOW),
      .result = RESULT(HUTCH_REQUIRED("digest", TEXT, "Stands for exactly these changes."),
                       CHANGES("The changes that were found."), LEFT_OUT),
      .run = diff_changes },
    { .name = "review.apply",
      .description = "Merges the changes into the host's files: all of them or none.",
      .params = HUTCH_FIELDS(
          HUTCH_INCLUDE(selection_params), GIT,
          HUTCH_OPTIONAL("expect", TEXT, "A diff's digest. Any other changes are refused."),
          HUTCH_OPTIONAL("onConflict", TEXT,
                         "Where edits conflict, keep one side or write both between markers, "
                         "instead of failing.",
                         .choices = conflict_choices),
          CHECK_ONLY),
      .result = RESULT(CHANGES("The changes that were applied."), LEFT_OUT),
      .run = apply_changes },
    { .name = "review.discard",
      .description = "Gives the sandbox the host's version of each changed path, also under .git.",
      .params = HUTCH_FIELDS(HUTCH_INCLUDE(selection_params), CHECK_ONLY),
      .result = RESULT(CHANGES("The changes that were dropped."), LEFT_OUT),
      .run = discard_changes },
    { .name = "review.branch",
      .description = "Brings the sandbox's commits back as a branch, and changes no other file.",
      .params = HUTCH_FIELDS(
          SANDBOX, HUTCH_REQUIRED("name", TEXT, "The branch to make or to move forward."),
          HUTCH_OPTIONAL("path", TEXT, "Chooses one of several review volumes, or a submodule.")),
      .result = &branch_shape,
      .run = make_branch },
    { .name = "review.history",
      .description = "Lists the steps that have changed reviewed files.",
      .params = HUTCH_FIELDS(SANDBOX),
      .result = RESULT(HUTCH_REQUIRED("steps", ARRAY, "Oldest first.", .shape = &step_shape)),
      .run = list_steps },
    { .name = "review.undo",
      .description =
          "Takes back the newest step that did not come from the host. It is a step too.",
      .params = HUTCH_FIELDS(
          SANDBOX,
          HUTCH_OPTIONAL("to", COUNT,
                         "Instead, set the sandbox's files to how they were after this step. 0 is "
                         "the beginning."),
          HUTCH_OPTIONAL("apply", BOOLEAN, "Instead, take back the last apply on the host.")),
      .result = RESULT(CHANGES("The changes that the undo has made.")),
      .run = undo_step },
    { .name = "review.step",
      .description = "Records the changes since the last step, if there are any, as one step.",
      .params = HUTCH_FIELDS(SANDBOX, HUTCH_REQUIRED("command", TEXT, "The name of the step.")),
      .run = record_step },
    { 0 },
};
