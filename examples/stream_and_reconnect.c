/* Builds a sandbox from stored JSON, streams a command's output and cancels it, then finds the
 * sandbox again by its id, as another process would. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hutch.h>

static hutch_error *error;

static void check(int code)
{
    if (code == 0)
        return;
    fprintf(stderr, "%s: %s\n", hutch_code_name(code), hutch_error_message(error));
    exit(1);
}

static void print_and_cancel(void *cancel, hutch_stream stream, const void *bytes, size_t length)
{
    fwrite(bytes, 1, length, stream == HUTCH_STDERR ? stderr : stdout);
    hutch_cancel_trigger(cancel);
}

static void first_visit(void)
{
    const char *stored =
        "{\"id\": \"hutch-example\", \"image\": \"host\", \"env\": {\"WHO\": \"me\"}}";
    hutch_sandbox *sandbox;
    check(hutch_provider_create(hutch_provider_find("hutch"), &sandbox, stored, strlen(stored),
                                NULL, NULL, &error));

    hutch_exec_options command = HUTCH_EXEC_OPTIONS_INIT;
    command.command = "echo \"left by $WHO\" >note; echo working; sleep 600";
    command.on_output = print_and_cancel;
    check(hutch_cancel_new(&command.cancel, &error));
    command.user_data = command.cancel;
    hutch_result *result;
    check(hutch_sandbox_exec(sandbox, &command, &result, &error));
    printf("ended by %s\n", hutch_result_signal(result));

    hutch_result_free(result);
    hutch_cancel_free(command.cancel);
    hutch_sandbox_free(sandbox); /* the sandbox lives on */
}

static void second_visit(void)
{
    hutch_sandbox *sandbox;
    check(hutch_sandbox_open(&sandbox, "hutch-example", NULL, NULL, &error));

    hutch_exec_options command = HUTCH_EXEC_OPTIONS_INIT;
    command.argv = (const char *[]){ "cat", "note", NULL };
    hutch_result *result;
    check(hutch_sandbox_exec(sandbox, &command, &result, &error));
    fputs(hutch_result_output(result, HUTCH_STDOUT, NULL), stdout);

    check(hutch_sandbox_destroy(sandbox, 0, NULL, &error));
    hutch_result_free(result);
    hutch_sandbox_free(sandbox);
}

int main(void)
{
    first_visit();
    second_visit();
    return 0;
}
