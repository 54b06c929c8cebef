/*
 * --sample. A perf clock of the thread's user time sends it SIGSTOP, which it can neither block nor
 * catch, and which the controller drops. Where the system refuses perf, the controller looks at
 * each tick for threads that are running, and interrupts them.
 */
#pragma once

#include "tracer/control/recorder.h"

/* Does nothing unless samples are wanted now and the thread has no sampler. */
void sampler_start(Thread *thread);
void sampler_stop(Thread *thread);

bool sampler_owns(const Thread *thread, const siginfo_t *signal);
void sampler_take(Thread *thread);

/* Without perf. */
long sampler_tick_microseconds(const Settings *settings);
void sampler_tick(Recorder *recorder);
void sampler_interrupted(Thread *thread);
