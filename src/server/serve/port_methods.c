/* Ports. */
#include <string.h>

#include "server/serve/method.h"

HUTCH_DEFINE_AUTO(hutch_forward)

static void report_refusal(void *request, const hutch_error *error)
{
    const char *message = hutch_error_message(error);
    request_notify(request, "warning",
                   json_pack("{so}", "message", hutch__json_text(message, strlen(message))));
}

static int forward_port(struct request *request, hutch_error **err)
{
    uint64_t port = hutch__field_number(request->params, "port");
    hutch_forward_options options = { sizeof(options),
                                      hutch__field_number(request->params, "hostPort"),
                                      request->cancel, report_refusal, request };
    HUTCH_AUTO(hutch_forward) forward = NULL;
    HUTCH_TRY(hutch_forward_new(&forward, request->sandbox, (unsigned)HUTCH_MIN(port, UINT32_MAX),
                                &options, err));
    request_notify(request, "listening",
                   json_pack("{si}", "hostPort", (int)hutch_forward_host_port(forward)));
    return hutch_forward_serve(forward, err);
}

const struct method port_methods[] = {
    { "port.forward",
      PARAMS(SANDBOX, { "port", HUTCH_FIELD_COUNT, true }, { "hostPort", HUTCH_FIELD_COUNT }),
      forward_port },
    { 0 },
};
