/* Config files, env files, and the value of each flag. The first byte chooses which. */
#include "base/file.h"
#include "config/config.h"
#include "engine/kubernetes/kubernetes.h"
#include "engine/kubernetes/objects.h"
#include "fuzz/fuzz.h"

static int load(hutch_config *config, unsigned choice, const char *text, size_t length,
                hutch_error **error)
{
    const hutch_option *option = hutch_option_at(choice - 3);
    struct hutch__path file = hutch__path("%s/file", scratch());
    if (option)
        return hutch_config_set(config, option->key, text, error);
    if (choice == 1)
        return hutch_config_set(config, "mounts", text, error);
    if (choice != 2)
        return hutch_config_load_json(config, text, length, 0, error);
    require(hutch__file_write(file.text, text, length, 0600, NULL) == 0);
    return hutch_config_load_env_file(config, file.text, error);
}

static void use(const hutch_config *config)
{
    char hash[HUTCH_CONFIG_HASH_SIZE];
    hutch_error *error = NULL;
    HUTCH_AUTO(hutch__spec) spec = NULL;
    hutch_sandbox *sandbox = NULL;
    HUTCH_AUTO_FREE char *text = NULL;
    check_outcome(hutch_config_hash(config, hash, &error), &error);
    check_outcome(hutch_sandbox_new(&sandbox, config, NULL, &error), &error);
    require(!sandbox || hutch_sandbox_instructions(sandbox, NULL, &text, NULL) == 0);
    hutch_sandbox_free(sandbox);
    struct hutch__call call = { .engine = &hutch__engine_kubernetes };
    if (hutch__spec_new(config, &spec, NULL) < 0)
        return;
    call.spec = spec;
    json_auto_t *pod = hutch__kube_pod_spec(&call, "part");
    require(pod || hutch__kube_check(&call, NULL) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    hutch_config *config;
    hutch_error *error = NULL;
    HUTCH_AUTO_BUF struct hutch__buf text = { 0 };
    if (!size)
        return 0;
    hutch__buf_append(&text, data + 1, size - 1);
    require(hutch_config_new(&config, NULL) == 0);
    int r = load(config, *data, hutch__buf_text(&text), text.length, &error);
    check_outcome(r, &error);
    if (r == 0)
        use(config);
    hutch_config_free(config);
    return 0;
}
