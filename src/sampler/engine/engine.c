#include "sampler/engine/engine.h"

#define QUIET_AFTER_NS (5 * SECOND)
#define SETTLED_AFTER_NS (2 * SECOND)

static bool has_short_bursts(const struct load *load)
{
	enum { LEAST_BURSTS = 8, TOLERATED_PART = 20 };
	return load->brief_bursts >= LEAST_BURSTS && load->brief_ns > load->all_ns / TOLERATED_PART;
}

/* On a CPU that it probes the sampler waits for the end of such a thread's burst, so ticks miss that part. */
static bool is_outranked(const struct load *load)
{
	enum { TOLERATED_PART = 20, LEAST_NS = 10 * MILLISECOND };
	return load->outranking_ns > MAX(load->all_ns / TOLERATED_PART, LEAST_NS);
}

/* The kernel starts and stops an event's timer at each context switch, which takes a microsecond or two. */
static bool switches_too_often(const struct load *load)
{
	enum { LEAST_BURST_NS = 10 * MICROSECOND, BUSY_PART = 10 };
	return load->all_ns > load->span_ns / BUSY_PART && load->all_ns < load->all_bursts * LEAST_BURST_NS;
}

static bool is_light_and_brief(const struct probe_schedule *probes)
{
	enum { LEAST_SPAN_NS = 250 * MILLISECOND, IDLE_PART = 100, TOLERATED_PART = 5 };
	const struct load *load = &probes->load;
	return load->span_ns >= LEAST_SPAN_NS && load_is_light(load) && !probes->is_staying &&
	       load->brief_ns > MAX(load->all_ns / TOLERATED_PART, load->span_ns / IDLE_PART);
}

/* No tick comes while they are being opened. */
static bool needs_too_many_events(const struct process_tree *tree)
{
	enum { MOST_EVENTS = 4096 };
	return perf_events_needed(process_tree_count_threads(tree)) > MOST_EVENTS;
}

/* Perf events lengthen each switch, so the last test would fail again after each turn to them. */
static bool would_perf_do_worse(const struct tick_context *context, const struct process_tree *tree)
{
	return context->batch.met_too_deep_stack || context->batch.met_lost_goroutine ||
	       needs_too_many_events(tree) || switches_too_often(&context->probes.load);
}

static void review_light_load(struct tick_context *context, const struct process_tree *tree)
{
	enum light_load *state = &context->choice.light_load;
	struct load *load = &context->probes.load;
	if (*state != LIGHT_LOAD_NOW && is_light_and_brief(&context->probes))
		*state = perf_find_access(&(struct error){ 0 }) == PERF_ALL_TIME ? LIGHT_LOAD_NOW
										 : LIGHT_LOAD_RULED_OUT;
	if (*state != LIGHT_LOAD_NOW)
		return;
	if (would_perf_do_worse(context, tree)) {
		*state = LIGHT_LOAD_RULED_OUT;
	} else if (load_is_heavy(load)) {
		*state = LIGHT_LOAD_ENDED;
		load->brief_ns = 0;
	}
}

/* The events' rate is high for such threads, so a few that have passed must not keep them open. They stay if
 * system time has got a row of its own, which the header must explain. */
static void review_short_lives(struct tick_context *context, const struct perf_source *perf,
			       const struct process_tree *tree)
{
	enum { LEAST_SAMPLES = 4, TOLERATED_PART = 20, MOST_DOUBLINGS = 4 };
	struct engine_choice *choice = &context->choice;
	struct doubtful_samples *doubtful = &context->batch.doubtful;
	if (choice->reason == REASON_SHORT_LIVES && perf_source_is_open(perf)) {
		doubtful->count = 0;
		int64_t settled_ns = SETTLED_AFTER_NS << MIN(choice->short_lives_ended, MOST_DOUBLINGS);
		if (!choice->user_only && clock_now() - perf->new_thread_ns > settled_ns)
			engine_choice_end_short_lives(choice);
	} else if (doubtful->count >= LEAST_SAMPLES && !choice->stops_python &&
		   doubtful->weight_ns > context->batch.visited_cpu_ns / TOLERATED_PART &&
		   !needs_too_many_events(tree)) {
		engine_choice_give_reason(choice, REASON_SHORT_LIVES);
	}
}

static void note_runtimes(struct engine_choice *choice, struct process_tree *tree)
{
	vec_each (table, &tree->processes) {
		bool python = stack_process_runs_python(&(*table)->stack);
		choice->stops_python |= python;
		(*table)->user_only = choice->user_only && !python;
	}
}

void engine_change_events(struct tick_context *context, struct perf_source *perf, struct process_tree *tree)
{
	struct engine_choice *choice = &context->choice;
	struct error why = choice->refusal;
	priority_expect_long_tick(&context->priority);
	perf_source_close(perf);
	if (engine_choice_wants_perf(choice) && perf_source_open(perf, context, tree, &why)) {
		choice->user_only = perf->events.options.access == PERF_USER_TIME;
		/* The CPU time so far belongs to samples that could see system time. */
		if (choice->user_only && !choice->uses_perf && context->tick_ns)
			process_tree_report(tree, &context->batch, context->now, 0);
		int64_t rate_hz = SECOND / perf->events.options.period_ns;
		choice->raised_rate_hz = rate_hz > context->batch.facts.rate_hz * 11 / 10 ? rate_hz : 0;
		choice->uses_perf = choice->has_used_perf = true;
		note_runtimes(choice, tree);
		return;
	}
	if (choice->user_only)
		process_tree_report(tree, &context->batch, context->now, 0);
	/* A refusal is final, and a reason that matters more deserves a try of its own. */
	if (*why.text && engine_choice_heeds_light_load(choice))
		choice->light_load = LIGHT_LOAD_RULED_OUT;
	else
		choice->refusal = why;
	choice->raised_rate_hz = 0;
	choice->uses_perf = choice->user_only = false;
	note_runtimes(choice, tree);
	if (choice->asked != ENGINE_PERF)
		return;
	context->notice = why;
	tree->follows = false;
	vec_each (table, &tree->processes)
		(*table)->abandoned = true;
}

bool engine_review(struct tick_context *context, struct perf_source *perf, struct process_tree *tree)
{
	struct engine_choice *choice = &context->choice;
	if (context->kernel_frames)
		engine_choice_give_reason(choice, REASON_KERNEL_FRAMES);
	if (!context->priority.level && has_short_bursts(&context->probes.load))
		engine_choice_give_reason(choice, REASON_NO_PRIORITY);
	if (context->priority.level && engine_choice_heeds_light_load(choice))
		review_light_load(context, tree);
	note_runtimes(choice, tree);
	review_short_lives(context, perf, tree);
	if (is_outranked(&context->probes.load)) {
		if (!choice->stops_python)
			engine_choice_give_reason(choice, REASON_OUTRANKED);
		context->batch.met_outranking_threads |=
			choice->stops_python || !engine_choice_wants_perf(choice);
	}
	if (switches_too_often(&context->probes.load))
		engine_choice_note_cost(choice, context->priority.level);
	if (perf_source_is_open(perf))
		return !engine_choice_wants_perf(choice) || perf_source_is_outgrown(perf) ||
		       !perf_source_add_arrivals(perf, tree);
	choice->uses_perf = false;
	if (!engine_choice_wants_perf(choice))
		return false;
	if (!tree->subprocesses && !tree->is_several && tree->processes.count &&
	    stack_process_runs_python(&tree->processes.items[0]->stack)) {
		choice->uses_perf = true;
		return false;
	}
	return true;
}

bool engine_is_quiet(const struct tick_context *context)
{
	return context->choice.uses_perf && !context->choice.stops_python && !context->stop_all &&
	       (!context->waited_ns || context->tick_ns - context->waited_ns > QUIET_AFTER_NS);
}

static void explain_missing_kernel_frames(const struct tick_context *context, const struct perf_source *perf,
					  struct error *note)
{
	const struct engine_choice *choice = &context->choice;
	bool of_blocked = kernel_stacks_are_readable(),
	     of_running = perf->events.options.kernel_frames && choice->uses_perf;
	if (!of_blocked && !of_running)
		error_set(note,
			  "there are no kernel frames; they need root, or CAP_SYS_ADMIN and CAP_SYSLOG");
	else if (!of_blocked)
		error_set(note, "blocked threads have no kernel frames; those need root, or CAP_SYS_ADMIN");
	else if (!of_running && (perf_source_is_open(perf) || !choice->uses_perf))
		error_set(note, "running threads have no kernel frames; %s",
			  choice->asked == ENGINE_PTRACE ? "those need --engine perf"
			  : *choice->refusal.text        ? choice->refusal.text
							 : "those need root, or CAP_PERFMON and CAP_SYSLOG");
	else if (choice->stops_python)
		error_set(note, "running threads of Python have no kernel frames, since their samples come "
				"from stops");
}

void engine_describe(const struct tick_context *context, const struct perf_source *perf, struct batch *batch)
{
	engine_choice_describe(&context->choice, batch->engine, sizeof batch->engine);
	if (context->stop_all && context->choice.uses_perf)
		strncat(batch->engine, "; stops for --stop-all",
			sizeof batch->engine - strlen(batch->engine) - 1);
	batch->perf_refusal = context->choice.refusal;
	if (context->kernel_frames)
		explain_missing_kernel_frames(context, perf, &batch->kernel_frames_lack);
}
