#include "cli/agent/program/program.h"

#include <string.h>

#include "cli/agent/program/host_copy.h"
#include "cli/agent/program/install.h"

/* A fork has the image of its checkpoint. */
static bool user_chose_image(const struct session *session)
{
    return json_object_get(session->user_options, "image") ||
           json_object_get(session->user_options, "seedCheckpointName");
}

static int set_default_image(struct session *session, const char *image, hutch_error **err)
{
    if (user_chose_image(session))
        image = hutch__json_string_or(session->user_options, "image", "");
    else
        HUTCH_TRY(hutch_config_set(session->config, "image", image, err));
    session->has_host_image = strcmp(image, "host") == 0;
    return 0;
}

static bool can_run_host_programs(const struct session *session)
{
#ifdef __linux__
    return !(session->engine_traits & HUTCH_TRAIT_VIRTUAL_MACHINE);
#else
    (void)session;
    return false;
#endif
}

int program_provide(struct session *session, hutch_error **err)
{
    const struct agent *agent = &session->agent;
    if (can_run_host_programs(session)) {
        bool has_host_image = session->engine_traits & HUTCH_TRAIT_HOST_IMAGE;
        bool is_used = false;
        HUTCH_TRY(set_default_image(session, has_host_image ? "host" : agent->image, err));
        HUTCH_TRY(host_copy_use(session, &is_used, err));
        if (is_used && session->call->updates_agent)
            return hutch__fail(err, HUTCH_EINVALID,
                               "the sandbox runs this machine's own copy of %s; update that, and "
                               "leave out --update",
                               agent->title);
        if (is_used)
            return 0;
    }
    HUTCH_TRY(set_default_image(session, agent->image, err));
    return install_use(session, err);
}
