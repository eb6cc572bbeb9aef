/* The verb doctor, which checks that sandboxes work on this machine. */
#include <string.h>

#include "cli/output.h"
#include "cli/verbs/verbs.h"

struct findings {
    json_t *checks;
    bool as_json;
    bool healthy;
};

static const char *verdict_of(const hutch_check *check)
{
    if (check->passed)
        return "ok";
    return check->required ? "FAILED" : "note";
}

static void add_check(void *user_data, const hutch_check *check)
{
    struct findings *findings = user_data;
    if (check->required && !check->passed)
        findings->healthy = false;
    if (findings->as_json) {
        hutch__json_append(&findings->checks, check_json(check));
        return;
    }
    json_t *detail = hutch__json_text(check->detail, strlen(check->detail));
    hutch__json_append(&findings->checks,
                       json_pack("[sso]", verdict_of(check), check->name, detail));
}

int verb_doctor(const struct invocation *call, hutch_error **err)
{
    struct findings findings = { .checks = json_array(), .as_json = call->json, .healthy = true };
    int r = hutch_doctor(call->config, add_check, &findings, err);
    json_auto_t *checks = findings.checks;
    HUTCH_TRY(r);
    if (call->json)
        HUTCH_TRY(print_json(json_pack("{sbsO}", "ok", findings.healthy, "checks", checks), err));
    else
        HUTCH_TRY(print_table(HUTCH_TAKE(checks), err));
    if (findings.healthy)
        return 0;
    notice("a check failed; its line gives the remedy");
    return EXIT_HUTCH_FAILED;
}
