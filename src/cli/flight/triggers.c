#include "cli/flight/triggers.h"

#include "base/clock.h"
#include "cli/log.h"
#include "profile/columns.h"

#include <inttypes.h>

/* A level must fall this far before it fires again, or one that hovers would fill the disk. */
#define REARMING_SHARE 0.9

/* A second, less what stretches that are meant to add up to one may fall short by. */
#define CPU_WINDOW_NS (950 * MILLISECOND)

/* Takes over `reason`. */
static void fire(struct triggers *triggers, char *reason)
{
	scoped_free char *earlier = triggers->reason;
	triggers->reason = earlier ? text_format("%s, and %s", earlier, reason) : text_copy(reason);
	free(reason);
}

/* It waits for the stall's end, unless the start would soon be lost. */
static void take_stall(struct stall_finder *finder, const struct stall *stall)
{
	struct triggers *triggers = (struct triggers *)finder;
	int64_t length_ns = stall->length_us * NS_IN_US;
	if (triggers->reason || stall->start_us < triggers->fired_us ||
	    (stall->is_open && !triggers->is_last && 2 * length_ns < triggers->options->flight.last_ns))
		return;
	triggers->fired_us = stall->start_us + stall->length_us;
	fire(triggers, text_format("thread %" PRId64 " %s for %s", stall->tid,
				   stall->is_open ? "has been stalled" : "stalled",
				   quantity_text(length_ns, UNIT_NANOSECONDS).text));
}

static void check_stalls(struct triggers *triggers, const struct profile *stretch)
{
	stall_finder_add(&triggers->stalls, stretch);
	int64_t shortest_ns = shortest_sparse_stall_ns(stretch);
	if (shortest_ns <= MAX(triggers->options->flight.stall_ns, triggers->told_shortest_ns))
		return;
	/* With a margin, so that it is seldom told again. */
	triggers->told_shortest_ns = shortest_ns + shortest_ns / 2;
	log_message("while very many threads are waking, stalls of under %s may be missed",
		    quantity_text(triggers->told_shortest_ns, UNIT_NANOSECONDS).text);
}

void triggers_init(struct triggers *triggers, const struct options *options, struct selection *selection)
{
	*triggers = (struct triggers){ { options->flight.stall_ns / NS_IN_US, .take = take_stall },
				       .options = options,
				       .selection = selection };
}

void triggers_deinit(struct triggers *triggers)
{
	stall_finder_deinit(&triggers->stalls);
	vec_deinit(&triggers->cpu_uses);
	free(triggers->reason);
}

static bool rises(bool *is_high, double level, double limit)
{
	bool was_high = *is_high;
	*is_high = level >= (was_high ? REARMING_SHARE : 1) * limit;
	return *is_high && !was_high;
}

/* Drops the stretches that the latest second can do without, and adds up the rest. */
static struct cpu_use latest_second(struct triggers *triggers)
{
	struct cpu_use sum = { 0 }, *uses = triggers->cpu_uses.items;
	size_t first = triggers->cpu_uses.count;
	while (first && sum.duration_ns < CPU_WINDOW_NS) {
		sum.cpu_ns += uses[--first].cpu_ns;
		sum.duration_ns += uses[first].duration_ns;
	}
	triggers->cpu_uses.count -= first;
	memmove(uses, uses + first, triggers->cpu_uses.count * sizeof *uses);
	return sum;
}

static void check_cpu(struct triggers *triggers, const struct profile *stretch)
{
	int cpu = profile_find_column(stretch, COLUMN_CPU);
	struct cpu_use use = { .duration_ns = stretch->facts.duration_ns };
	for (uint32_t id = 0; id < profile_sample_count(stretch); id++)
		use.cpu_ns += profile_values(stretch, id)[cpu];
	vec_push(&triggers->cpu_uses, use);
	use = latest_second(triggers);
	if (use.duration_ns >= CPU_WINDOW_NS &&
	    rises(&triggers->cpu_is_high, 100 * (double)use.cpu_ns / (double)use.duration_ns,
		  triggers->options->flight.cpu_percent))
		fire(triggers, text_format("CPU use reached %s of a core",
					   percent_text(use.cpu_ns, use.duration_ns).text));
}

static void check_size(struct triggers *triggers)
{
	scoped_vec pid_vec pids = { 0 };
	selection_list_families(triggers->selection, triggers->options->target.subprocesses, &pids);
	int64_t resident = 0;
	vec_each (pid, &pids) {
		scoped(process_close) struct process process = { .tasks = -1 };
		struct status status;
		if (process_open(&process, *pid) && status_read(process_live_thread(&process), &status))
			resident += status.anonymous_bytes - status.swapped_bytes + status.file_bytes;
	}
	if (rises(&triggers->size_is_high, (double)resident,
		  (double)triggers->options->flight.resident_bytes))
		fire(triggers,
		     text_format("resident memory reached %s", quantity_text(resident, UNIT_BYTES).text));
}

const char *triggers_check(struct triggers *triggers, const struct profile *stretch, bool is_last)
{
	const struct flight_options *flight = &triggers->options->flight;
	free(triggers->reason);
	triggers->reason = NULL;
	triggers->is_last = is_last;
	if (flight->stall_ns)
		check_stalls(triggers, stretch);
	if (flight->cpu_percent > 0)
		check_cpu(triggers, stretch);
	if (flight->resident_bytes)
		check_size(triggers);
	return triggers->reason;
}
