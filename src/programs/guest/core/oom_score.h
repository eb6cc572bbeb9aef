#pragma once

#include "wire/oom_score.h"

/* Raises the calling process's oom_score_adj to `score`, unless it is higher already. */
void oom_score_raise(int score);
