#include "engine/embedded/build/build.h"

int hutch__embedded_build(const struct hutch__call *call,
                          const struct hutch__build_request *request, hutch_error **err)
{
    (void)request;
    return hutch__fail(err, HUTCH_EUNSUPPORTED, "the %s engine cannot build images",
                       call->engine->name);
}
