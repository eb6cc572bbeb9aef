/* Writes a page, serves it from a background process, and fetches it from a sandbox that has no
 * network. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <hutch.h>

static hutch_error *error;

static void check(int code)
{
    if (code == 0)
        return;
    fprintf(stderr, "%s: %s\n", hutch_code_name(code), hutch_error_message(error));
    exit(1);
}

static hutch_connection *connect_when_ready(hutch_sandbox *sandbox, unsigned port)
{
    hutch_connection *connection;
    for (int attempt = 0; attempt < 500; attempt++) {
        if (hutch_connection_open(&connection, sandbox, port, NULL, NULL) == 0)
            return connection;
        nanosleep(&(struct timespec){ .tv_nsec = 20000000 }, NULL);
    }
    check(hutch_connection_open(&connection, sandbox, port, NULL, &error));
    return connection;
}

static void print_page(hutch_connection *connection)
{
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    check(hutch_connection_write(connection, request, strlen(request), 0, &error));
    char response[4096] = "";
    for (size_t length = 0, got = 1; got; length += got)
        check(hutch_connection_read(connection, response + length, sizeof(response) - 1 - length,
                                    &got, &error));
    const char *body = strstr(response, "\r\n\r\n");
    fputs(body ? body + 4 : response, stdout);
}

int main(void)
{
    hutch_config *config;
    hutch_sandbox *sandbox;
    check(hutch_config_new(&config, &error));
    check(hutch_config_set(config, "image", "host", &error));
    check(hutch_config_set(config, "network", "none", &error));
    check(hutch_sandbox_new(&sandbox, config, NULL, &error));
    hutch_config_free(config);

    check(hutch_file_write(sandbox, "site/index.html", "hello\n", 6, NULL, &error));
    hutch_exec_options server = HUTCH_EXEC_OPTIONS_INIT;
    server.command = "busybox httpd -f -p 8080 -h site";
    uint64_t id;
    check(hutch_process_spawn(sandbox, &server, &id, &error));

    hutch_connection *connection = connect_when_ready(sandbox, 8080);
    print_page(connection);
    hutch_connection_free(connection);

    hutch_result *result;
    check(hutch_process_kill(sandbox, id, "TERM", NULL, NULL, &error));
    check(hutch_process_wait(sandbox, id, 0, &result, NULL, &error));
    printf("the server exited with %d\n", hutch_result_exit_code(result));
    hutch_result_free(result);

    check(hutch_sandbox_destroy(sandbox, 0, NULL, &error));
    hutch_sandbox_free(sandbox);
    return 0;
}
