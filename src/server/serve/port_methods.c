/* The method that forwards a port of the host into a sandbox. */
#include "server/serve/method.h"

HUTCH_DEFINE_AUTO(hutch_forward)

static void report_refusal(void *request, const hutch_error *error)
{
    request_warn(request, hutch_error_message(error));
}

static int forward_port(struct request *request, hutch_error **err)
{
    uint64_t port = request_number(request, "port");
    hutch_forward_options options = { .size = sizeof(options),
                                      .host_port = request_number(request, "hostPort"),
                                      .cancel = request->cancel,
                                      .on_refused = report_refusal,
                                      .user_data = request };
    HUTCH_AUTO(hutch_forward) forward = NULL;
    HUTCH_TRY(hutch_forward_new(&forward, request->sandbox, (unsigned)HUTCH_MIN(port, UINT32_MAX),
                                &options, err));
    request_notify(request, "listening",
                   json_pack("{si}", "hostPort", (int)hutch_forward_host_port(forward)));
    return hutch_forward_serve(forward, err);
}

const struct method port_methods[] = {
    { .name = "port.forward",
      .description = "Sends `listening`, and then forwards connections until it is cancelled.",
      .params = HUTCH_FIELDS(
          SANDBOX, HUTCH_REQUIRED("port", COUNT, "A port on the sandbox's loopback."),
          HUTCH_OPTIONAL("hostPort", COUNT, "The port on 127.0.0.1. By default any free one.")),
      .run = forward_port },
    { 0 },
};
