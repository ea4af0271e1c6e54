#include "cli/sampling_notes.h"

#include <unistd.h>

static const char *remedy_for_unplaced(const struct batch *batch)
{
	if (*batch->perf_refusal.text)
		return batch->perf_refusal.text;
	if (batch->unplaced_for_priority && !geteuid())
		return "pidprof got no real-time priority; give it CAP_SYS_NICE, or run it outside the "
		       "container";
	if (batch->unplaced_for_priority)
		return batch->unplaced_native ? "run as root, or use --engine perf" : "run as root";
	return batch->unplaced_native ? "use --engine perf" : "";
}

static void note_cost_to_target(const struct batch *batch, struct profile *profile)
{
	enum { LEAST_NOTED_NS = 100 * MILLISECOND };
	bool lacked_cpus = batch->visited_cpu_ns + batch->sampler_cpu_ns > batch->facts.duration_ns / 2 &&
			   batch->queued_ns + batch->facts.pause_total_ns > batch->sampler_cpu_ns / 2;
	if (batch->facts.pause_total_ns > MAX(batch->visited_cpu_ns / 3, LEAST_NOTED_NS))
		profile_add_note(profile,
				 "stops held the threads for over a third as long as they ran, which slowed "
				 "the target; lower --rate");
	else if (lacked_cpus && batch->sampler_cpu_ns > MAX(batch->visited_cpu_ns / 10, LEAST_NOTED_NS))
		profile_add_note(profile, "sampling took over a tenth as much CPU time as the target, and "
					  "may have slowed it; lower --rate");
}

static void note_sampling_limits(const struct batch *batch, struct profile *profile)
{
	enum { LEAST_NOTED_STARVATION_NS = 300 * MILLISECOND };
	const char *remedy = remedy_for_unplaced(batch);
	if (batch->met_unplaced)
		profile_add_note(
			profile,
			"[unplaced] is running time of threads that could not be stopped in time%s%s",
			*remedy ? "; " : "", remedy);
	else if (*batch->perf_refusal.text)
		profile_add_note(profile, "%s", batch->perf_refusal.text);
	if (batch->met_outranking_threads)
		profile_add_note(
			profile,
			"real-time threads kept the sampler waiting, so their CPU time is missed or "
			"misplaced; outrank them with chrt, or give pidprof a CPU that they do not use");
	if (batch->starved_ns > MAX(batch->facts.duration_ns / 5, LEAST_NOTED_STARVATION_NS))
		profile_add_note(profile,
				 "pidprof had no CPU for over a fifth of the time, and wall time then went "
				 "to the last stacks that it saw; if it shares the target's CPU quota, which "
				 "it also uses up, run it outside the container");
	if (batch->doubtful.weight_ns >
	    MAX((batch->facts.user_ns + batch->facts.system_ns) / 20, CPU_NOISE_NS))
		profile_add_note(profile,
				 "a stop tends to find a short-lived thread at its next system call, so "
				 "brief calls may be overstated; perf events place those of native code");
	if (batch->held_in_calls_ns > MAX(batch->visited_cpu_ns / 20, CPU_NOISE_NS))
		profile_add_note(profile,
				 "--stop-all tends to find a running thread at its next system call, so the "
				 "wall and GIL time of brief calls may be overstated; their CPU time is not");
	if (batch->met_too_deep_stack)
		profile_add_note(profile, "some stacks are deeper than a perf event can copy; --engine "
					  "ptrace gives them whole");
	if (batch->met_lost_goroutine)
		profile_add_note(profile, "perf events could not follow some of Go's stacks back to their "
					  "goroutines; --engine ptrace gives them whole");
	if (batch->met_ignored_children)
		profile_add_note(profile, "a process ignores SIGCHLD, so the kernel keeps no account of its "
					  "ended children; what they used between ticks is missing");
	if (batch->brief_cpu_ns > MAX(batch->visited_cpu_ns / 5, CPU_NOISE_NS))
		profile_add_note(profile,
				 "threads ran for only microseconds at a time, and samples miss part of "
				 "each switch to them; the CPU share of waiting calls is uncertain, and "
				 "longer work among those bursts may be overstated");
	note_cost_to_target(batch, profile);
	if (batch->met_split_tick)
		profile_add_note(profile,
				 "some ticks do not show one instant, as the threads were too slow to stop");
	if (batch->partial_ticks > batch->facts.ticks / 4)
		profile_add_note(profile,
				 "so many threads were waking that each tick read only some of them; their "
				 "wall times rest on fewer readings than there are samples");
}

static void explain_late_stops(const struct counts *counts, struct batch *batch, struct profile *profile)
{
	static const char *const obstacles[] = {
		[OBSTACLE_REAL_TIME] =
			"stops come late to real-time threads, which pidprof does not displace",
		[OBSTACLE_AFFINITY] = "stops come late to the CPUs that pidprof may not run on; add the "
				      "target's to its own with taskset",
		[OBSTACLE_KERNEL] = "stops come late, since this kernel has no /proc/PID/sched; one with "
				    "CONFIG_SCHED_DEBUG does",
	};
	if (batch->early || counts_marker_share(counts, batch, MARKER_UNPLACED) < 0.05)
		return;
	if (batch->probe_obstacle)
		profile_add_note(profile, "%s", obstacles[batch->probe_obstacle]);
	if (batch->unplaced_python)
		profile_add_note(profile,
				 "a late stop may find the GIL released, so GIL time may be understated");
}

static void note_large_markers(const struct counts *counts, struct batch *batch, struct profile *profile)
{
	static const struct {
		enum marker marker;
		const char *note;
	} remedies[] = {
		{ MARKER_SYSTEM_TIME,
		  "[system time] has no stacks, since perf events may sample only user time; run as root" },
		{ MARKER_UNSAMPLED, "[unsampled] is CPU time of threads that ran too little to be sampled, "
				    "or of their switches; "
				    "raise --rate or --duration" },
		{ MARKER_ENDED_CHILDREN,
		  "[short-lived children] is CPU time of processes between ticks; raise --rate" },
	};
	for (size_t i = 0; i < COUNT_OF(remedies) && !batch->early; i++)
		if (counts_marker_share(counts, batch, remedies[i].marker) > 0.1 &&
		    !(remedies[i].marker == MARKER_UNSAMPLED && batch->met_outranking_threads))
			profile_add_note(profile, "%s", remedies[i].note);
}

void sampling_notes_add(const struct counts *counts, struct batch *batch, struct profile *profile)
{
	note_sampling_limits(batch, profile);
	note_large_markers(counts, batch, profile);
	explain_late_stops(counts, batch, profile);
}
