/*
 * --sample. A perf clock of the thread's user time sends it SIGSTOP, which it can neither block nor
 * catch, and which the controller drops. Where no notes are taken, a walk needs only the stack, so
 * the clock copies that and the thread runs on. Where the system refuses perf, the controller looks
 * at each tick for threads that are running, and interrupts them.
 */
#pragma once

#include "tracer/control/recorder.h"

/* Does nothing unless samples are wanted now and the thread has no sampler. */
void sampler_start(Thread *thread);
void sampler_stop(Thread *thread);

bool sampler_owns(const Thread *thread, const siginfo_t *signal);
void sampler_take(Thread *thread);

/* The thread has mapped or unmapped code in that range. */
void sampler_follow(Thread *thread, Range changed);

/* For copies, and without perf. */
long sampler_tick_microseconds(const Settings *settings);
void sampler_tick(Recorder *recorder);
void sampler_interrupted(Thread *thread);
