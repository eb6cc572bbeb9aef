/* Searches the content of files on several threads. The walk collects files in batches, any thread
 * searches a batch, and the batches are reported in the order in which they were made.
 * So the output does not depend on the number or the speed of the threads.
 *
 * Only the walk's thread calls these functions. The others end when the worker exits. */
#pragma once

#include "programs/guest/search/findings.h"

void batches_init(struct report *report);
/* Returns the findings of the batch that is being filled, for the walk to add its own to. They are
 * valid until the next of the calls below. */
struct findings *batches_current(void);
/* `path` starts at the current directory. This and the next return false if the search should
 * end. */
bool batches_add_file(const char *path);
/* A search without a pattern has no files to add, and reports the current findings with this. */
bool batches_report_listed(void);
/* Waits for the remaining batches, and reports them. */
void batches_finish(void);
