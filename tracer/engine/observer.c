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

ThreadBlock *observer_block(const Team *team)
{
	const Space *space = team->observer;

	return space && space->blocks->len > 0 ? space->blocks->pdata[0] : NULL;
}

bool observer_record(Thread *thread, Copy *copy)
{
	Space *space = thread->team->observer;
	ThreadBlock *block = observer_block(thread->team);

	if (!block)
		return false;
	space->injector.tracee = &thread->tracee;
	space->memory.stack_copy = &copy->stack;

	NodeRef context = blocks_walk(block, copy->pc, &copy->registers);

	space->memory.stack_copy = NULL;
	return !(copy->is_cut && copy->stack.was_overrun) && blocks_add_sample(block, context);
}

void observer_harvest(const Team *team, HarvestMode mode)
{
	ThreadBlock *block = observer_block(team);

	if (block)
		blocks_harvest(block, mode);
}
