#include "tracer/control/heat.h"

#include "tracer/control/threads.h"
#include "tracer/patch/hot.h"
#include "tracer/space/places.h"
#include "tracer/space/stub_memory.h"

/* A sample may be older than the code at its addresses, and a fork must not copy half a patch. */
static bool is_changing_memory(const Team *team)
{
	for (guint i = 0; i < team->threads->len; i++) {
		if (((const Thread *)team->threads->pdata[i])->watched_syscall >= 0)
			return true;
	}
	return false;
}

/* The program can write to the sample, so it must fit the event. */
static bool recall(const Space *space, const HotSample *sample, const Event *event,
		   Outcome *outcome)
{
	*outcome = (Outcome){ .from = places_known(space, sample->from),
			      .to = places_known(space, sample->to),
			      .next = sample->event + sizeof *event };
	if (event->kind == EVENT_CALL)
		return place_kind(sample->from) == PLACE_RETURN;
	if (event->kind == EVENT_POINT)
		return sample->from == event->place;
	return sample->from == event->place && place_kind(sample->to) == PLACE_TARGET &&
	       outcome->to && (outcome->to->flags & PLACE_NOTED);
}

bool heat_serve(Thread *thread)
{
	Header *header = thread->block ? thread->block->block.header : NULL;

	if (!header ||
	    header->samples_served == __atomic_load_n(&header->samples_taken, __ATOMIC_ACQUIRE) ||
	    thread->team->goal != GOAL_RUN)
		return false;

	Space *space = thread->team->space;
	HotSample sample = header->samples[header->samples_served % HOT_SAMPLES];
	StubEvent *stub = g_hash_table_lookup(space->events, KEY(sample.event));
	bool is_running = !thread->tracee.is_stopped;
	Outcome outcome;

	if (stub && !is_changing_memory(thread->team) &&
	    recall(space, &sample, &stub->event, &outcome)) {
		/* Mapping more needs a thread that is stopped, as this one will be when its samples
		 * pile up. */
		if (is_running && !(stub_memory_has_room(space, stub->origin) &&
				    stub_memory_has_room(space, place_instruction(sample.from))))
			return false;
		thread_take_in_hand(thread);
		hot_promote(space, stub, &outcome,
			    stub->event.target != 0 ? stub->event.target : sample.target);
	}
	__atomic_store_n(&header->samples_served, header->samples_served + 1, __ATOMIC_RELEASE);
	return true;
}

void heat_relieve(Thread *thread)
{
	Header *header = thread->block->block.header;

	if (header->heat < EVENTS_BEFORE_STOP)
		return;
	header->heat = 0;
	/* None was served while it ran: the controller is busy, or has to map memory first. */
	if (header->samples_served == thread->served_at_last_stop) {
		for (int i = 0; i < HOT_SAMPLES && heat_serve(thread); i++)
			continue;
	}
	thread->served_at_last_stop = header->samples_served;
}
