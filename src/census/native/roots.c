#include "census/native/roots.h"

#include "allocators/glibc/chunks.h"
#include "base/text.h"
#include "census/graph/paths.h"
#include "census/native/stacks.h"

struct collector {
	struct pointer_visitor visitor;
	const struct pointer_finder *finder;
	struct root_sources sources;
	struct census_job *job;
	struct error *err;
	bool failed;
	span_vec searched;
	/* Of the roots that are being found. */
	uint32_t name;
	enum root_rank rank;
	const struct region *region; /* if they are variables that need names */
	uint8_t *ranks;              /* by node: the lowest that a root has had so far, + 1 */
};

static void add_root(struct pointer_visitor *visitor, uint64_t place, uint64_t address)
{
	struct collector *collector = (struct collector *)visitor;
	struct graph *graph = collector->finder->graph;
	uint32_t node = pointer_target(collector->finder, address);
	if (node == NO_ID || (collector->ranks[node] && collector->ranks[node] <= collector->rank + 1))
		return;
	collector->ranks[node] = (uint8_t)(collector->rank + 1);
	const struct region *region = collector->region;
	scoped_free char *variable =
		region ? symbolizer_name_variable(collector->sources.symbolizer, region->module,
						  place - region->bias, &(uint64_t){ 0 })
		       : NULL;
	uint32_t name = variable ? text_id(&graph->texts, variable) : collector->name;
	vec_push(&graph->roots, (struct graph_root){ name, node, (uint8_t)collector->rank });
}

static void begin(struct collector *collector, enum root_rank rank, char *name)
{
	collector->rank = rank;
	collector->name = text_id(&collector->finder->graph->texts, name);
	/* A thread that is inside malloc or free may have only the address of the chunk's header. */
	collector->visitor.header_bytes =
		rank == RANK_THREAD && collector->finder->is_thorough ? CHUNK_HEADER_BYTES : 0;
	free(name);
}

static void search(struct collector *collector, struct span span)
{
	enum { STEP_BYTES = 64 << 20, OVERLAP_BYTES = sizeof(uint64_t) };
	for (uint64_t at = span.start; at < span.end && !collector->failed; at += STEP_BYTES) {
		pointers_in_span(collector->finder,
				 (struct span){ at, MIN(span.end, at + STEP_BYTES + OVERLAP_BYTES) },
				 &collector->visitor);
		collector->failed =
			!census_job_may_go_on(collector->job, "finding the roots", 1,
					      graph_bytes(collector->finder->graph), collector->err);
	}
}

static void search_outside(struct collector *collector, const span_vec *left_out, struct span span)
{
	scoped_vec span_vec parts = { 0 };
	spans_complement(left_out, span, &parts);
	vec_each (part, &parts)
		search(collector, *part);
}

static void search_outside_heaps(struct collector *collector, struct span span)
{
	search_outside(collector, collector->sources.claimed, span);
	vec_push(&collector->searched, span);
}

/* Variables that have been made read-only, as the loader's are. They cannot change, so no copy has them. */
static void search_protected(struct collector *collector, struct span segment)
{
	const struct bulk *bulk = collector->finder->bulk;
	scoped_vec span_vec parts = { 0 };
	for (const struct mapping *mapping;
	     segment.start < segment.end && (mapping = vec_find_range(&bulk->maps.mappings, segment.start));
	     segment.start = mapping->end)
		if (mapping->permissions[0] != '-' && !bulk->wants(mapping)) {
			struct span range = { segment.start, MIN(segment.end, mapping->end) };
			if (bulk->leaves_swap)
				space_list_resident(bulk->space, range, &parts);
			else
				space_list_committed(bulk->space, range, &parts);
		}
	uint8_t bytes[16 * MIN_PAGE_BYTES];
	vec_each (part, &parts)
		for (uint64_t at = part->start - part->start % sizeof at; at < part->end;
		     at += sizeof bytes) {
			size_t size =
				space_read_bulk(bulk->space, at, bytes, MIN(part->end - at, sizeof bytes));
			pointers_in_bytes(collector->finder, at, (struct bytes){ bytes, size },
					  &collector->visitor);
		}
}

static void search_variables(struct collector *collector, const struct region *region)
{
	scoped_vec span_vec variables = { 0 };
	bulk_list_variables(collector->finder->bulk, region, &variables);
	begin(collector, RANK_VARIABLE, text_format("[a variable in %s]", path_base(region->module->path)));
	collector->region = collector->sources.symbolizer ? region : NULL;
	vec_each (span, &variables)
		search_outside_heaps(collector, *span);
	vec_each (segment, &region->module->image.segments) {
		uint64_t start = region->bias + segment->p_vaddr;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			search_protected(collector, (struct span){ start, start + segment->p_memsz });
	}
	collector->region = NULL;
}

/* `place` is where the thread has that word, or 0 for a register. */
static void search_record(struct collector *collector, uint64_t place, uint64_t word)
{
	/* A cache is among the thread's variables, above its frames, and has lasting pointers to itself. */
	enum { CACHE_BYTES = 1024 };
	const allocator_record_vec *records = collector->sources.records;
	size_t before = count_at_most(records->items, records->count, sizeof *records->items, word);
	const struct allocator_record *record = before ? &records->items[before - 1] : NULL;
	if (!record || record->address != word || MAX(place, word) - MIN(place, word) < CACHE_BYTES)
		return;
	if (record->block_bytes)
		for (uint64_t at = record->span.start; at < record->span.end; at += record->block_bytes)
			add_root(&collector->visitor, place, at);
	else
		search(collector, record->span);
}

/* Only the innermost frames can be the allocator's. The records are no blocks, so search_thread passes them
 * over. */
static void search_allocator_frames(struct collector *collector, const struct thread_roots *thread,
				    uint64_t next_sp)
{
	enum { ALLOCATOR_FRAMES_BYTES = 16 << 10, WORD = sizeof(uint64_t) };
	vec_each (word, &thread->registers)
		search_record(collector, 0, *word);
	uint64_t size = MIN(next_sp - thread->sp, ALLOCATOR_FRAMES_BYTES);
	for (uint64_t at = thread->sp; at - thread->sp < size; at += WORD) {
		struct bytes bytes = bulk_view(collector->finder->bulk, at, WORD);
		if (bytes.size >= WORD)
			search_record(collector, at, word_at(bytes.at));
	}
}

static void search_thread(struct collector *collector, const struct thread_roots *thread,
			  struct span between_others, bool trusts_sp)
{
	const struct pointer_finder *finder = collector->finder;
	begin(collector, RANK_THREAD, text_format("[stack of thread %d]", thread->tid));
	vec_each (word, &thread->registers)
		pointers_in_word(finder, 0, *word, &collector->visitor);
	/* Earlier calls have left the addresses of records in the unused parts of any thread's frames. */
	if (thread->may_be_in_allocator && collector->sources.records->count)
		search_allocator_frames(collector, thread, between_others.end);
	const struct maps *maps = &finder->bulk->maps;
	const struct mapping *mapping = vec_find_range(&maps->mappings, thread->sp);
	if (!mapping || vec_find_range(collector->sources.claimed, thread->sp))
		return;
	uint64_t start =
		thread->sp - MIN(finder->bulk->space->arch->red_zone_bytes, thread->sp - mapping->start);
	search_outside_heaps(collector, (struct span){ start, MIN(mapping->end, between_others.end) });
	if (between_others.start >= mapping->start || !stack_is_whole(maps, mapping, thread))
		return;
	/* Calls that have returned have left pointers there, which would hide leaks. */
	struct span dead = { mapping->start, start };
	collector->rank = RANK_DOUBTFUL;
	if (trusts_sp && !stack_may_be_nested(finder->bulk, mapping, thread->sp))
		vec_push(&collector->searched, dead);
	else
		search_outside_heaps(collector, dead);
}

static void search_threads(struct collector *collector)
{
	thread_roots_vec *threads = collector->sources.threads;
	bool trusts_sp =
		collector->finder->is_thorough && !stacks_may_have_fibers(collector->finder->bulk->space);
	vec_sort(threads, compare_leading_words);
	vec_sort(collector->sources.records, compare_leading_words);
	for (size_t i = 0; i < threads->count; i++) {
		struct span between_others = { i ? threads->items[i - 1].sp : 0,
					       i + 1 < threads->count ? threads->items[i + 1].sp
								      : UINT64_MAX };
		search_thread(collector, &threads->items[i], between_others, trusts_sp);
	}
	if (collector->finder->is_thorough)
		stacks_list_of_exited(collector->finder->bulk, threads, &collector->searched);
}

bool add_native_roots(const struct pointer_finder *finder, struct root_sources sources,
		      struct census_job *job, struct error *err)
{
	struct collector collector = { { .visit = add_root }, finder, sources, job, .err = err };
	collector.ranks = allocate(finder->graph->nodes.count, sizeof *collector.ranks);
	vec_each (region, &job->space->regions)
		search_variables(&collector, region);
	search_threads(&collector);
	vec_each (span, sources.claimed)
		vec_push(&collector.searched, *span);
	spans_normalize(&collector.searched);
	begin(&collector, RANK_OTHER, text_copy("[other memory]"));
	vec_each (span, &finder->bulk->committed)
		search_outside(&collector, &collector.searched, *span);
	begin(&collector, RANK_DOUBTFUL, text_copy(FRAME_UNREAD));
	vec_each (span, sources.unread)
		search(&collector, *span);
	vec_deinit(&collector.searched);
	free(collector.ranks);
	return !collector.failed;
}
