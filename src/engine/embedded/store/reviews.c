#include "engine/embedded/store/reviews.h"

#include "engine/embedded/shim.h"
#include "engine/embedded/store/reserve.h"
#include "engine/embedded/store/scratch.h"

static int take_over(const struct hutch__call *call, const struct hutch__volume *volume,
                     hutch_error **err)
{
    if (!hutch__identity_current().is_rootless)
        return 0;
    return hutch__shim_give_to_caller(call, hutch__volume_state_file(volume, HUTCH_CLONE_NAME).text,
                                      err);
}

const struct hutch__review_ops hutch__embedded_review = {
    .delete_tree = hutch__scratch_delete_later,
    .take_over = take_over,
    .release_reserve = hutch__reserve_release_if_full,
};
