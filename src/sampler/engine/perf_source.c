#include "sampler/engine/perf_source.h"

/* A sample is unwound by the modules as they are when it is read, so it must not wait for long. */
#define READ_WITHIN_NS (50 * MILLISECOND)

/*
 * A thread gets no sample until it has used a whole period on one CPU. Where CPU time is spread thinly, the
 * period is therefore cut until half a second of it would give each event a sample. Where threads or
 * processes come and go it is cut all the way, or each would be sampled at the same few points of its life.
 */
#define SPREAD_CPU_NS (SECOND / 2)
#define SHORTEST_CUT_PERIOD_NS (200 * MICROSECOND)
enum { CUT_LIMIT = 50, CHURN_THREADS = 3 };

/* A cut period is lengthened again if it gives more samples than this in so long. */
enum { SAMPLE_LIMIT = 1500 };
#define SAMPLE_LIMIT_SPAN_NS (100 * MILLISECOND)

enum { GROWTH = 4 };

/* The timer cannot be jittered. With this irrational part taken off, it keeps step with no round period. */
#define PERIOD_FACTOR 0.976393

static int64_t asked_period(const struct tick_context *context)
{
	return (int64_t)(PERIOD_FACTOR * SECOND / (double)context->batch.facts.rate_hz);
}

static int64_t choose_period(const struct perf_source *source, const struct tick_context *context,
			     const struct process_tree *tree)
{
	int64_t events = MAX((int64_t)perf_events_needed(process_tree_count_threads(tree)), 1),
		cut_ns = (int64_t)(PERIOD_FACTOR * (double)MAX(source->has_churn ? 0 : SPREAD_CPU_NS / events,
							       SHORTEST_CUT_PERIOD_NS));
	return MIN(MAX(MAX(cut_ns, asked_period(context) / CUT_LIMIT), source->least_period_ns),
		   asked_period(context));
}

static void review_period(struct perf_source *source, const struct tick_context *context,
			  const struct process_tree *tree)
{
	int64_t span_ns = clock_now() - source->counted_since_ns;
	if (!source->has_churn && source->new_threads >= CHURN_THREADS) {
		source->has_churn = true;
		source->wanted_period_ns = choose_period(source, context, tree);
	}
	if (span_ns < SAMPLE_LIMIT_SPAN_NS)
		return;
	/* The kernel reports a loss late, so a count may include samples from before its span. */
	int64_t possible = (int64_t)source->events.rings.count * span_ns / source->events.options.period_ns;
	if (MIN(source->samples, possible) > SAMPLE_LIMIT * span_ns / SAMPLE_LIMIT_SPAN_NS) {
		source->least_period_ns = GROWTH * source->events.options.period_ns;
		source->wanted_period_ns = choose_period(source, context, tree);
	}
	source->samples = 0;
	source->counted_since_ns += span_ns;
}

static bool add_threads(struct perf_source *source, const struct process *process, struct table *added,
			struct error *err)
{
	scoped_vec pid_vec tids = { 0 };
	process_list_threads(process, &tids);
	vec_each (tid, &tids) {
		bool is_new;
		table_put(added, tid, sizeof *tid, &is_new);
		if (is_new && !perf_events_add(&source->events, *tid, err))
			return false;
	}
	return true;
}

static bool add_processes(struct perf_source *source, struct process_tree *tree, struct moment now,
			  struct table *added, struct error *err)
{
	process_tree_search(tree, now);
	vec_each (table, &tree->processes)
		if (!add_threads(source, &(*table)->process, added, err))
			return false;
	return true;
}

static bool has_go(struct process_tree *tree)
{
	vec_each (table, &tree->processes)
		if (go_is_program_of(&(*table)->stack.space))
			return true;
	return false;
}

bool perf_source_open(struct perf_source *source, const struct tick_context *context,
		      struct process_tree *tree, struct error *err)
{
	source->has_churn |= tree->subprocesses && context->stopper.own_child;
	struct perf_options options = { choose_period(source, context, tree),
					MAX(source->wanted_stack_bytes, PERF_LEAST_STACK_BYTES),
					perf_find_access(err), .subprocesses = tree->subprocesses };
	options.kernel_frames = context->kernel_frames && options.access == PERF_ALL_TIME &&
				kernel_names_load_symbols(&tree->walker.kernel);
	options.user_frames = source->met_go || has_go(tree);
	if (options.access == PERF_NO_TIME ||
	    !perf_events_open(&source->events, &options, process_tree_count_threads(tree), err))
		return false;
	source->counted_since_ns = clock_now();
	/* A thread or process that begins meanwhile may have inherited nothing. If it has, twice the samples
	 * do no harm.
	 */
	scoped_table added = { 0 };
	for (int pass = 0; pass < 2; pass++) {
		if (!add_processes(source, tree, context->now, &added, err)) {
			perf_source_close(source);
			return false;
		}
	}
	source->due_ns = source->new_thread_ns = clock_now();
	source->samples = 0;
	source->wanted_period_ns = options.period_ns;
	return true;
}

bool perf_source_add_arrivals(struct perf_source *source, struct process_tree *tree)
{
	/* An ended thread's events stay open, since threads that it started may have inherited them. */
	size_t needed = process_tree_count_threads(tree) * source->events.rings.count;
	bool added = !tree->arrivals.count || source->events.fds.count <= 2 * needed;
	scoped_table tids = { 0 };
	vec_each (pid, &tree->arrivals) {
		const struct thread_table *table = process_tree_find(tree, *pid);
		added = added &&
			(!table || add_threads(source, &table->process, &tids, &(struct error){ 0 }));
	}
	tree->arrivals.count = 0;
	return added;
}

void perf_source_close(struct perf_source *source)
{
	perf_events_close(&source->events);
	stack_capture_deinit(&source->capture);
	vec_deinit(&source->mappings);
	vec_deinit(&source->joined);
}

/* Whether code that the stack passes through has been mapped since the sample, in the place of other code. */
static bool is_outdated(const struct perf_source *source, const struct perf_record *sample,
			const struct region_set *regions)
{
	vec_each (mapping, &source->mappings) {
		if (mapping->pid != sample->pid || mapping->time_ns < sample->time_ns)
			continue;
		if (!mapping->start)
			return true;
		for (size_t i = 0; i < regions->count; i++)
			if (regions->items[i]->module->kind != MODULE_GENERATED &&
			    regions->items[i]->start < mapping->end &&
			    mapping->start < regions->items[i]->end)
				return true;
	}
	return false;
}

static void note_stack_size(struct perf_source *source, const struct perf_record *sample,
			    const struct native_stack *native)
{
	uint32_t bytes = source->events.options.stack_bytes;
	if ((native->end == UNWIND_LEFT_COPY || native->end == UNWIND_SEARCHED_COPY) &&
	    sample->stack_bytes >= bytes)
		source->wanted_stack_bytes = MIN(GROWTH * bytes, PERF_MOST_STACK_BYTES);
}

/* Another CPU wrote it, and a walk would otherwise wait for one cache line at each frame. */
static void prefetch_stack(const struct perf_record *sample)
{
	enum { LINE_BYTES = 64, USUAL_STACK_BYTES = 6 << 10 };
	for (size_t at = 0; at < MIN(sample->stack_bytes, USUAL_STACK_BYTES); at += LINE_BYTES)
		__builtin_prefetch(sample->stack + at, 0, 0);
}

static void take_sample(struct perf_source *source, struct batch *batch, struct thread_table *table,
			const struct perf_record *record)
{
	struct stack_walker *walker = table->stack.walker;
	struct stack_capture *capture = &source->capture;
	struct thread *thread = thread_table_find(table, record->tid);
	/* Ticks give markers to kernel workers and 32-bit programs. */
	if (!record->registers.value[REGISTER_SP] || stack_process_runs_python(&table->stack))
		return;
	if (thread && table->user_only)
		user_time_add_sample(&thread->user_time, &thread->files, record->time_ns,
				     source->events.options.period_ns);
	prefetch_stack(record);
	capture->thread = thread ? &thread->stack : &table->unlisted_stack;
	capture->registers = record->registers;
	capture->source = REGISTERS_OF_RUNNING;
	capture->kernel.count = 0;
	/* All but the first are return addresses, which may lie past their function's end. */
	for (size_t i = 0; i < record->kernel_depth; i++)
		vec_push(&capture->kernel,
			 kernel_name_of(&walker->kernel, record->kernel_addresses[i] - (i > 0)));
	stack_capture_unwind_bytes(capture, record->stack, record->stack_bytes, record->user_returns,
				   record->user_depth);
	if (stack_process_runs_python(&table->stack) || is_outdated(source, record, &walker->native.regions))
		return;
	/* Until the copy has been enlarged no sample counts, or shallow stacks would get the deep ones' time.
	 */
	note_stack_size(source, record, &walker->native);
	source->met_go |= walker->native.end == UNWIND_NEEDS_GOROUTINE;
	if (source->wanted_stack_bytes > source->events.options.stack_bytes ||
	    (source->met_go && !source->events.options.user_frames))
		return;
	batch->met_lost_goroutine |= walker->native.end == UNWIND_NEEDS_GOROUTINE;
	batch->met_too_deep_stack |= walker->native.end == UNWIND_LEFT_COPY &&
				     record->stack_bytes >= PERF_MOST_STACK_BYTES - MIN_PAGE_BYTES;
	uint32_t stack = table_intern(&batch->stacks, walker->raw.items,
				      walker->raw.count * sizeof *walker->raw.items);
	timeline_add_cpu_sample(
		thread ? &thread->timeline : &table->unlisted,
		(struct cpu_sample){
			stack, .in_kernel = record->kernel_depth,
			.weight_ns = source->events.options.period_ns, .ns = record->time_ns,
			.in_brief_phase = thread && burst_phase_was_brief(&thread->phase, record->time_ns) });
}

static void note_mapping(struct perf_source *source, struct thread_table *table,
			 const struct perf_record *record)
{
	vec_push(&source->mappings, *record);
	space_doubt_regions(&table->stack.space);
}

static void read_records(struct perf_source *source, struct batch *batch, struct process_tree *tree,
			 const struct perf_ring *ring, enum perf_record_kind kind, int64_t until_ns)
{
	uint64_t position = ring->control->data_tail;
	size_t size;
	for (const uint64_t *words; (words = perf_ring_next(ring, &position, &source->joined, &size));) {
		if ((((const struct perf_event_header *)words)->type == PERF_RECORD_SAMPLE) !=
		    (kind == RECORD_SAMPLE))
			continue;
		struct perf_record record =
			perf_record_decode(host_arch, perf_takes_chain(&source->events.options), words, size);
		struct thread_table *table = record.kind == kind ? process_tree_find(tree, record.pid) : NULL;
		batch->facts.lost_records += record.lost;
		source->samples += record.lost + (record.kind == RECORD_SAMPLE);
		if (record.kind == RECORD_NEW_THREAD &&
		    (tree->subprocesses || process_tree_find(tree, record.pid))) {
			source->new_threads++;
			source->new_thread_ns = clock_now();
		}
		if (table && kind == RECORD_MAPPING)
			note_mapping(source, table, &record);
		else if (table && record.time_ns <= until_ns)
			take_sample(source, batch, table, &record);
	}
}

void perf_source_read(struct perf_source *source, struct tick_context *context, struct process_tree *tree,
		      int64_t until_ns)
{
	if (!perf_source_is_open(source))
		return;
	int64_t began_ns = clock_now();
	source->due_ns = began_ns + MIN(perf_events_capacity_ns(&source->events) * 3 / 4,
					MAX(source->events.options.period_ns, READ_WITHIN_NS));
	source->mappings.count = 0;
	vec_each (ring, &source->events.rings)
		perf_ring_begin(ring);
	vec_each (ring, &source->events.rings)
		read_records(source, &context->batch, tree, ring, RECORD_MAPPING, until_ns);
	vec_each (ring, &source->events.rings) {
		read_records(source, &context->batch, tree, ring, RECORD_SAMPLE, until_ns);
		perf_ring_end(ring);
	}
	review_period(source, context, tree);
	/* A real-time thread must rest, even if records are lost for it. */
	int64_t now_ns = clock_now();
	source->due_ns = MAX(source->due_ns, now_ns + (now_ns - began_ns) / 2);
}
