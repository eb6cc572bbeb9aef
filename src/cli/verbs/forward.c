/* The verb forward, which passes connections from the host to a port in a sandbox. */
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/pattern.h"
#include "cli/output.h"
#include "cli/verbs/verbs.h"

/* A forward serves 256 connections at once, and each holds three descriptors. */
enum { WANTED_FDS = 1024 };

static void report_refusal(void *unused, const hutch_error *error)
{
    (void)unused;
    notice("warning: %s", hutch_error_message(error));
}

static int print_address(const struct invocation *call, unsigned host_port, unsigned port,
                         hutch_error **err)
{
    if (call->json)
        HUTCH_TRY(print_json(
            json_pack("{sssisi}", "address", "127.0.0.1", "hostPort", host_port, "port", port),
            err));
    else
        printf("127.0.0.1:%u\n", host_port);
    fflush(stdout);
    if (isatty(STDERR_FILENO))
        notice("forwarding to port %u in the sandbox, until Ctrl-C", port);
    return 0;
}

int verb_forward(const struct invocation *call, hutch_error **err)
{
    static struct hutch__pattern ports_pattern = { .source = "([0-9]{0,9}:)?[0-9]{1,9}" };
    const char *ports = call->operands[1];
    bool is_valid;
    HUTCH_TRY(hutch__pattern_match(&ports_pattern, ports, &is_valid, err));
    if (!is_valid)
        return hutch__fail(
            err, HUTCH_EINVALID,
            "'%.100s' is not a valid TCP port; write PORT or HOST_PORT:PORT, such as 8080:80",
            ports);
    const char *colon = strchr(ports, ':');
    unsigned port = (unsigned)strtoul(colon ? colon + 1 : ports, NULL, 10);
    /* strtoul() stops at the colon. Without a colon, the host's port is the same number as the
     * sandbox's. */
    hutch_forward_options options = { .size = sizeof(options),
                                      .host_port = strtoul(ports, NULL, 10),
                                      .cancel = call->cancel,
                                      .on_refused = report_refusal };
    HUTCH_AUTO(hutch_sandbox) sandbox = NULL;
    HUTCH_AUTO(hutch_forward) forward = NULL;
    hutch__raise_open_file_limit(WANTED_FDS);
    HUTCH_TRY(sandbox_from_operand(call, &sandbox, err));
    int r = hutch_forward_new(&forward, sandbox, port, &options, err);
    if (!colon && (r == HUTCH_EIN_USE || r == HUTCH_EDENIED)) {
        hutch__error_clear(err);
        notice("port %u of the host is not available, so another is used", port);
        options.host_port = 0;
        r = hutch_forward_new(&forward, sandbox, port, &options, err);
    }
    HUTCH_TRY(r);
    HUTCH_TRY(print_address(call, hutch_forward_host_port(forward), port, err));
    return hutch_forward_serve(forward, err);
}
