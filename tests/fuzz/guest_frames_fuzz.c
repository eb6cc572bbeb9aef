/* Fuzzes the library with a guest that answers a public call with arbitrary bytes. The input's
 * first byte chooses the call. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/file.h"
#include "fuzz/fuzz.h"
#include "sandbox/sandbox.h"

struct guest {
    int socket;
    const uint8_t *answer;
    size_t length;
};

static void *send_answer(void *argument)
{
    const struct guest *guest = argument;
    char request[4096];
    if (read(guest->socket, request, sizeof(request)) > 0)
        send(guest->socket, guest->answer, guest->length, MSG_NOSIGNAL);
    shutdown(guest->socket, SHUT_WR);
    return NULL;
}

static void check_process(__attribute__((unused)) void *unused, const hutch_process *process)
{
    HUTCH_AUTO_FREE char *json = NULL;
    require(hutch_process_to_json(process, &json, NULL) == 0);
}

static void check_file(__attribute__((unused)) void *unused, const hutch_file *file)
{
    require(file->type >= HUTCH_TYPE_FILE && file->type <= HUTCH_TYPE_OTHER);
    require(strlen(file->name) + (file->link_target ? strlen(file->link_target) : 0) < 1 << 20);
}

static int run_command(hutch_sandbox *sandbox, bool waits, hutch_error **error)
{
    hutch_result *result = NULL;
    HUTCH_AUTO_FREE char *json = NULL;
    hutch_exec_options command = { .size = sizeof(command),
                                   .command = "x",
                                   .max_retained_bytes = 8 };
    int r = waits ? hutch_process_wait(sandbox, 1, 0, &result, NULL, error)
                  : hutch_sandbox_exec(sandbox, &command, &result, error);
    require(r < 0 || hutch_result_to_json(result, &json, NULL) == 0);
    hutch_result_free(result);
    return r;
}

static int copy_out(hutch_sandbox *sandbox, hutch_error **error)
{
    struct hutch__path around = hutch__path("%s/around", scratch());
    require(mkdir(around.text, 0700) == 0);
    int r =
        hutch_file_copy_out(sandbox, "x", hutch__path("%s/copy", around.text).text, NULL, error);
    remove_tree(hutch__path("%s/copy", around.text).text);
    require(rmdir(around.text) == 0);
    return r;
}

static int read_port(hutch_sandbox *sandbox, hutch_error **error)
{
    hutch_connection *connection = NULL;
    char bytes[7];
    int r = hutch_connection_open(&connection, sandbox, 80, NULL, error);
    for (size_t length = 1; r == 0 && length;)
        r = hutch_connection_read(connection, bytes, sizeof(bytes), &length, error);
    hutch_connection_free(connection);
    return r;
}

static int call_tool(hutch_sandbox *sandbox, const char *name, const char *arguments)
{
    hutch_workspace *workspace;
    hutch_tool_result *result;
    require(hutch_workspace_new(&workspace, sandbox, NULL) == 0);
    require(hutch_workspace_call(workspace, name, arguments, strlen(arguments), NULL, &result,
                                 NULL) == 0);
    json_auto_t *text = json_string(result->text);
    require(text);
    hutch_tool_result_free(result);
    hutch_workspace_free(workspace);
    return 0;
}

static int make_call(hutch_sandbox *sandbox, unsigned choice, hutch_error **error)
{
    static const char *const tools[][2] = { { "execute_command", "{\"command\":\"x\",\"tail\":2}" },
                                            { "get_process_output", "{\"pid\":1}" },
                                            { "read_file", "{\"path\":\"x\",\"offset\":2}" },
                                            { "list_files", "{}" } };
    switch (choice % 12) {
    case 0:
    case 1:
        return run_command(sandbox, choice % 2, error);
    case 2:
        return hutch_process_list(sandbox, check_process, NULL, NULL, error);
    case 3:
        return hutch_process_spawn(
            sandbox, &(hutch_exec_options){ .size = sizeof(hutch_exec_options), .command = "x" },
            NULL, error);
    case 4:
        return hutch_file_list(sandbox, "x", check_file, NULL, error);
    case 5:
        return hutch_file_stat(sandbox, "x", check_file, NULL, error);
    case 6:
        return copy_out(sandbox, error);
    case 7:
        return read_port(sandbox, error);
    default:
        return call_tool(sandbox, tools[choice % 4][0], tools[choice % 4][1]);
    }
}

static int connect_to_script(hutch_sandbox *sandbox)
{
    int ends[2];
    char greeting[256];
    HUTCH_AUTO_BUF struct hutch__buf hello = { 0 };
    HUTCH_AUTO_ROUTE route = { 0 };
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && hutch__set_nonblocking(ends[0]) == 0);
    hutch__hello_write(&hello, &(struct hutch__hello){ .min_version = 1,
                                                       .max_version = 1,
                                                       .request_kinds = UINT64_MAX,
                                                       .stream_window = 1 << 18 });
    require(hutch__write_all(ends[1], hello.data, hello.length) == 0);
    require(hutch__link_open(
                &route.link,
                &(struct hutch__transport){ .relay = { .in = -1, .out = ends[0], .errors = -1 } },
                60000, NULL, NULL) == 0);
    require(read(ends[1], greeting, sizeof(greeting)) > 0);
    hutch__sandbox_set_route(sandbox, &route);
    return ends[1];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    hutch_sandbox *sandbox;
    hutch_error *error = NULL;
    hutch_sandbox_options options = { .size = sizeof(options),
                                      .flags = HUTCH_SANDBOX_MANUAL_START };
    if (!size || !scratch())
        return 0;
    require(hutch_sandbox_new(&sandbox, NULL, &options, NULL) == 0);
    struct guest guest = { .socket = connect_to_script(sandbox),
                           .answer = data + 1,
                           .length = size - 1 };
    pthread_t thread;
    require(pthread_create(&thread, NULL, send_answer, &guest) == 0);
    check_outcome(make_call(sandbox, *data, &error), &error);
    hutch_sandbox_free(sandbox);
    pthread_join(thread, NULL);
    close(guest.socket);
    return 0;
}
