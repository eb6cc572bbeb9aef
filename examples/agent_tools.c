/* Gives a model its tools, and answers one call. Here the model's part is fixed text. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hutch.h>

/* What a request to the model would carry. */
static int offer_tools(hutch_error **error)
{
    const hutch_tool *tool;
    for (size_t i = 0; (tool = hutch_tool_at(i)); i++) {
        char *schema;
        if (hutch_tool_input_schema(tool, &schema, error) < 0)
            return -1;
        if (getenv("SHOW_TOOLS"))
            printf("%s: %s\n%s\n", tool->name, tool->description, schema);
        free(schema);
    }
    return 0;
}

int main(void)
{
    hutch_error *error = NULL;
    hutch_config *config = NULL;
    hutch_sandbox *sandbox = NULL;
    hutch_workspace *workspace = NULL;
    hutch_tool_result *result = NULL;

    const char *name = "execute_command";
    const char *arguments = "{\"command\": \"seq 100; exit 3\", \"tail\": 1}";

    if (hutch_config_new(&config, &error) == 0 &&
        hutch_config_set(config, "image", "host", &error) == 0 &&
        hutch_sandbox_new(&sandbox, config, NULL, &error) == 0 &&
        hutch_workspace_new(&workspace, sandbox, &error) == 0 && offer_tools(&error) == 0 &&
        hutch_workspace_call(workspace, name, arguments, strlen(arguments), NULL, &result,
                             &error) == 0)
        puts(result->text);
    else
        fprintf(stderr, "%s\n", hutch_error_message(error));

    int status = !result || result->is_error;
    if (workspace)
        hutch_workspace_destroy(workspace, NULL, NULL);
    hutch_tool_result_free(result);
    hutch_workspace_free(workspace);
    hutch_sandbox_free(sandbox);
    hutch_config_free(config);
    hutch_error_free(error);
    return status;
}
