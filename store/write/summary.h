/* The closing words of a recording. */
#pragma once

#include "store/write/totals.h"

/* Whole lines: totals, the busiest functions and a query to try. The caller frees it. */
char *summary_text(const char *path, const Profile *profile, const FunctionTotals *totals);
