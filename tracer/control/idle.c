#include "tracer/control/idle.h"

#include "tracer/inventory/naming.h"

enum {
	/* About what it costs to fall asleep and be woken. */
	SPIN_MICROSECONDS = 50,
	/* After so many spins that ended in sleep, only every so many waits begin with one. */
	PATIENCE = 8,
};

/* Takes turns, so that looking for work costs the same however many blocks there are. */
static bool harvest_a_little(Recorder *recorder)
{
	static guint team_turn, block_turn;

	if (recorder->teams->len == 0)
		return false;

	const Space *space =
		((const Team *)recorder->teams->pdata[team_turn % recorder->teams->len])->space;
	ThreadBlock *block =
		block_turn < space->blocks->len ? space->blocks->pdata[block_turn] : NULL;

	if (block && !block->is_discarded &&
	    harvest_ahead(&block->harvest, &recorder->recording.inventory, &block->block))
		return true;
	if (++block_turn >= space->blocks->len) {
		block_turn = 0;
		team_turn++;
	}
	return false;
}

static bool work_a_little(Recorder *recorder)
{
	Inventory *inventory = &recorder->recording.inventory;

	return recorder->output && !recorder->is_hurried && naming_is_ready(inventory) &&
	       (naming_work_ahead(inventory) || harvest_a_little(recorder));
}

void idle_until_stop(Recorder *recorder, const volatile sig_atomic_t *interrupted)
{
	static unsigned vain_spins, processors;

	if (processors == 0)
		processors = g_get_num_processors();

	bool spins = processors > 1 && (vain_spins < PATIENCE || vain_spins % PATIENCE == 0);
	int64_t deadline = g_get_monotonic_time() + (spins ? SPIN_MICROSECONDS : 0);

	while (!tracee_stop_is_ready()) {
		if (*interrupted ||
		    (!work_a_little(recorder) && g_get_monotonic_time() >= deadline)) {
			vain_spins++;
			return;
		}
	}
	vain_spins = 0;
}
