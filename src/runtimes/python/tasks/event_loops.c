#include "runtimes/python/tasks/event_loops.h"

#include "base/clock.h"

enum { TIME_SHARE = 50 };

/* A module is listed before its code has run, so a search that follows an import is soon repeated. */
#define AFTER_IMPORT_NS (100 * MILLISECOND)
#define USUAL_NS (5 * SECOND)

struct event_loops *event_loops_get(struct event_loops **kept)
{
	if (!*kept)
		*kept = allocate(1, sizeof **kept);
	return *kept;
}

void event_loops_refresh(struct event_loops **kept, struct python_subject subject)
{
	struct event_loops *loops = event_loops_get(kept);
	const struct reader *interpreter = &subject.process->interpreter;
	int64_t now_ns = clock_now();
	bool is_new = loops->generation != subject.process->generation;
	if (!is_new && now_ns < loops->earliest_ns)
		return;
	uint64_t module_count = count_modules(
		page_cache_begin(&subject.pythons->cache, interpreter, subject.space, &loops->count_pages));
	bool changed = is_new || module_count != loops->module_count ||
		       subject.space->version != loops->space_version;
	if (!changed && now_ns < loops->due_ns)
		return;
	int64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
	scoped_vec page_plan once = { 0 };
	scoped(page_cache_deinit) struct page_cache cache = { .reads_in_bulk = true };
	/* Classes are learnt anew too, since a freed one's address may be another's by now. */
	decoder_deinit(&loops->decoder);
	decoder_init(&loops->decoder, page_cache_begin(&cache, interpreter, subject.space, &once));
	loops->decoder.subject = subject;
	roots_find(&loops->decoder, &loops->roots);
	loops->generation = subject.process->generation;
	loops->space_version = subject.space->version;
	loops->module_count = module_count;
	loops->earliest_ns = now_ns + TIME_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns);
	loops->due_ns = now_ns + (changed ? AFTER_IMPORT_NS : USUAL_NS);
}

void event_loops_destroy(struct event_loops *loops)
{
	if (!loops)
		return;
	decoder_deinit(&loops->decoder);
	roots_deinit(&loops->roots);
	table_deinit(&loops->history);
	vec_deinit(&loops->count_pages);
	heap_blocks_deinit(&loops->blocks);
	free(loops);
}
