#include <string.h>

#include "cli/cli.h"
#include "cli/terminal.h"

struct findings {
    json_t *checks;
    bool as_json;
    bool healthy;
};

static void add_check(void *user_data, const hutch_check *check)
{
    struct findings *findings = user_data;
    findings->healthy &= check->passed || !check->required;
    const char *failure = check->required ? "FAILED" : "note";
    collect(&findings->checks,
            findings->as_json ? check_json(check)
                              : json_pack("[sso]", check->passed ? "ok" : failure, check->name,
                                          hutch__json_text(check->detail, strlen(check->detail))));
}

int verb_doctor(const struct invocation *call, hutch_error **err)
{
    struct findings findings = { json_array(), call->json, .healthy = true };
    int r = hutch_doctor(call->config, add_check, &findings, err);
    json_auto_t *checks = findings.checks;
    HUTCH_TRY(r);
    HUTCH_TRY(call->json
                  ? print_json(json_pack("{sbsO}", "ok", findings.healthy, "checks", checks), err)
                  : print_table(HUTCH_TAKE(checks), err));
    if (findings.healthy)
        return 0;
    notice("a check failed; its line gives the remedy");
    return EXIT_HUTCH_FAILED;
}
