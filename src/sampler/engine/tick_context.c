#include "sampler/engine/tick_context.h"

void observer_init(struct observer *observer, pid_t own_child)
{
	*observer = (struct observer){ .batch = EMPTY_BATCH };
	stopper_init(&observer->stopper, own_child);
	resolver_init(&observer->resolver);
	seat_init(&observer->seat);
}

void observer_deinit(struct observer *observer)
{
	for (size_t i = observer->resolved; i < observer->taken.count; i++)
		vec_push(&observer->spare, observer->taken.items[i]);
	vec_each (snapshot, &observer->spare) {
		snapshot_deinit(*snapshot);
		free(*snapshot);
	}
	vec_deinit(&observer->taken);
	vec_deinit(&observer->spare);
	vec_deinit(&observer->held);
	vec_deinit(&observer->dismissed);
	vec_deinit(&observer->visits);
	resolver_deinit(&observer->resolver);
	stopper_deinit(&observer->stopper);
	batch_deinit(&observer->batch);
}

struct snapshot *observer_new_snapshot(struct observer *observer, struct thread *thread, struct moment at)
{
	struct snapshot *snapshot = observer->spare.count ? observer->spare.items[--observer->spare.count]
							  : allocate(1, sizeof *snapshot);
	snapshot->thread = thread;
	snapshot->at = at;
	snapshot->later_at = (struct moment){ 0 };
	return snapshot;
}

void observe_marker(struct observer *observer, struct thread *thread, enum marker marker, enum state state)
{
	struct observation observation = { batch_marker_stack(&observer->batch, marker), NO_SYSCALL,
					   (uint8_t)state, GIL_UNRELATED };
	observer->batch.met_32_bit |= marker == MARKER_32_BIT;
	tally_observe(&thread->tally, observation, observer->now);
}
