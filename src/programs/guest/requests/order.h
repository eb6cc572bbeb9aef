/* The part that requests to run something share: their parameters, and a body that arrives in
 * pieces. A function that returns false has failed the stream. */
#pragma once

#include "programs/guest/core/stream.h"
#include "programs/guest/process/job.h"

struct order {
    struct stream stream;
    struct hutch__exec_parameters parameters;
    int body_fd; /* until the job has it */
};

bool order_open(struct order *order, struct hutch__reader *parameters);
/* Also false while more of the body is to come. */
bool order_take_body(struct order *order, const char *bytes, size_t length);
/* Takes the body. `ours` is as for stdio_open(). */
struct launch order_prepare(struct order *order, int ours[3]);
/* With the cause in errno. */
void order_fail(struct order *order);
