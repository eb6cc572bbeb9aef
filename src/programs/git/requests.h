/* The table of the requests that hutch-git serves. */
#pragma once

#include "programs/git/handler.h"

/* Returns NULL if no request has that name. */
hutch__git_handler *hutch__git_find_handler(const char *name);
