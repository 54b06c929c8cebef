/* Since when a thread has been asleep, from the scheduler's statistics. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
	int64_t since;	/* as g_get_monotonic_time(), and never too early; 0 if it is not known */
	uint64_t count; /* how often the thread has fallen asleep */
} Sleep;

Sleep sleep_of(pid_t tid);
/* Whether the thread has gone from that sleep straight to the stop that it is in. */
bool sleep_has_lasted(const Sleep *sleep, pid_t tid);
