/* Runs one command in a sandbox that lasts as long as this program. */
#include <stdio.h>

#include <hutch.h>

int main(void)
{
    hutch_error *error = NULL;
    hutch_config *config = NULL;
    hutch_sandbox *sandbox = NULL;
    hutch_result *result = NULL;

    hutch_sandbox_options options = HUTCH_SANDBOX_OPTIONS_INIT;
    options.flags = HUTCH_SANDBOX_EPHEMERAL;
    hutch_exec_options command = HUTCH_EXEC_OPTIONS_INIT;
    command.command = "echo \"$((6 * 7)) from $PWD\"";
    command.timeout_ms = 10000;

    int status = 1;
    if (hutch_config_new(&config, &error) == 0 &&
        hutch_config_set(config, "image", "host", &error) == 0 &&
        hutch_sandbox_new(&sandbox, config, &options, &error) == 0 &&
        hutch_sandbox_exec(sandbox, &command, &result, &error) == 0) {
        fputs(hutch_result_output(result, HUTCH_STDOUT, NULL), stdout);
        status = hutch_result_exit_code(result);
    } else {
        fprintf(stderr, "%s\n", hutch_error_message(error));
    }

    if (sandbox)
        hutch_sandbox_destroy(sandbox, 0, NULL, NULL);
    hutch_result_free(result);
    hutch_sandbox_free(sandbox);
    hutch_config_free(config);
    hutch_error_free(error);
    return status;
}
