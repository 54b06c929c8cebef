#include "tracer/engine/observer.h"

#include "tracer/space/mappings.h"

void observer_follow(Thread *thread, Range changed)
{
	Team *team = thread->team;

	if (!team->observer) {
		team->observer = space_new(team->space->recording, team->space->pid);
		memory_init(&team->observer->memory, thread->tracee.tid);
		if (space_furnish(team->observer, NULL))
			blocks_take(team->observer, (Range){ 0 });
	}
	team->observer->injector.tracee = &thread->tracee;
	mappings_sync(team->observer, thread->tracee.tid, changed);
}

bool observer_record(Thread *thread, Copy *copy)
{
	Space *space = thread->team->observer;

	if (space->blocks->len == 0)
		return false;

	ThreadBlock *block = space->blocks->pdata[0];

	space->injector.tracee = &thread->tracee;
	space->memory.stack_copy = &copy->stack;

	NodeRef context = blocks_walk(block, copy->pc, &copy->registers);

	space->memory.stack_copy = NULL;
	return !(copy->is_cut && copy->stack.was_overrun) && blocks_add_sample(block, context);
}

void observer_harvest(const Team *team, HarvestMode mode)
{
	if (team->observer && team->observer->blocks->len > 0)
		blocks_harvest(team->observer->blocks->pdata[0], mode);
}
