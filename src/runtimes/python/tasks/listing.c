#include "runtimes/python/tasks/listing.h"

#include "base/clock.h"
#include "runtimes/python/tasks/awaiters.h"
#include "runtimes/python/tasks/futures.h"
#include "runtimes/python/tasks/greenlets.h"
#include "runtimes/python/tasks/instances.h"
#include "runtimes/python/tasks/registry.h"
#include "runtimes/python/tasks/watch.h"

enum { ATTEMPTS = 6, SHARED_PAGE_LIMIT = 512, TIME_LIMIT_SECONDS = 10 };

/* Of an entry of the registry, over the last two listings. */
struct history {
	uint64_t hash;
	bool unchanged;
};

struct listing {
	struct event_loops *loops;
	struct python_subject subject;
	struct task_listener *listener;
	/* Neighbours share pages, so a first attempt uses what has been fetched. The others fetch anew. */
	struct page_cache shared, fresh;
	page_plan shared_plan, fresh_plan;
	struct watch watch;
	struct python_task task;
	size_t dropped;
	int64_t deadline_ns;
};

static void note(struct listing *listing, const char *format, ...) printf_like(2);

static void note(struct listing *listing, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	scoped_free char *text = text_format_list(format, arguments);
	va_end(arguments);
	listing->listener->note(listing->listener, text);
}

static void note_unknown(struct listing *listing, const char *what)
{
	note(listing, "tasks may be missing: this pidprof does not know the structures of %s", what);
}

static bool has_time(struct listing *listing)
{
	if (clock_now() < listing->deadline_ns)
		return true;
	note(listing, "tasks may be missing: reading them was given up after %d s", TIME_LIMIT_SECONDS);
	return false;
}

static struct reader *begin(struct listing *listing, struct page_cache *cache, page_plan *plan)
{
	return page_cache_begin(cache, &listing->subject.process->interpreter, listing->subject.space, plan);
}

static struct reader *forget_shared_pages(struct listing *listing)
{
	listing->shared_plan.count = 0;
	return begin(listing, &listing->shared, &listing->shared_plan);
}

/* A coroutine that is not Python's own does not show that it runs. */
static bool is_current(struct listing *listing, uint64_t address)
{
	scoped_vec word_vec running = { 0 };
	registry_list_running(listing->loops->decoder.plain, &listing->loops->roots, 0, &running);
	vec_each (task, &running)
		if (*task == address)
			return true;
	return false;
}

static enum task_reading read_coroutine_task(struct listing *listing, uint64_t address)
{
	struct task_decoder *decoder = &listing->loops->decoder;
	struct python_task *task = &listing->task;
	enum task_reading reading = task_read(decoder, address, task);
	if (reading != TASK_READ)
		return reading;
	if (task->state == PYTHON_TASK_READY && (!task->frames.count || !vec_last(&task->frames).address) &&
	    is_current(listing, address))
		task->state = PYTHON_TASK_RUNNING;
	if (listing->listener->is_sampling && task->state != PYTHON_TASK_RUNNING)
		return awaiters_follow(decoder, task) ? TASK_READ : TASK_BROKEN;
	/* Its time is its thread's. To read it again once it has yielded would count that time twice. */
	if (listing->listener->is_sampling)
		return TASK_ABSENT;
	task_read_name(decoder, task);
	awaiters_list(decoder, task);
	return TASK_READ;
}

static enum task_reading read_once(struct listing *listing, uint64_t entry, bool is_registered)
{
	struct task_decoder *decoder = &listing->loops->decoder;
	uint64_t address = is_registered ? registry_resolve(decoder, &listing->loops->roots, entry) : entry;
	const struct object_class *class = class_of(decoder, address);
	listing->task.address = address;
	listing->task.state = PYTHON_TASK_READY;
	if (is_task(class))
		return read_coroutine_task(listing, address);
	if (is_registered)
		return address ? TASK_UNKNOWN_LAYOUT : TASK_BROKEN;
	enum task_reading reading =
		class->role == ROLE_GREENLET ? greenlet_read(decoder, address, &listing->task) : TASK_ABSENT;
	if (reading == TASK_READ && !listing->listener->is_sampling)
		greenlet_read_name(decoder, &listing->task);
	return reading;
}

/* Returns a hash of what it saw. `known_hash` is of a reading that has held before, and needs no second
 * check. */
static uint64_t read_entry(struct listing *listing, uint64_t entry, bool is_registered, uint64_t known_hash)
{
	struct task_decoder *decoder = &listing->loops->decoder;
	struct python_task *task = &listing->task;
	if (listing->shared_plan.count > SHARED_PAGE_LIMIT)
		forget_shared_pages(listing);
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		struct reader *plain = attempt ? begin(listing, &listing->fresh, &listing->fresh_plan)
					       : &listing->shared.reader;
		decoder_read_through(decoder, plain, watch_begin(&listing->watch, plain));
		enum task_reading reading = read_once(listing, entry, is_registered);
		if (reading == TASK_READ && listing->listener->wants_locals)
			python_locals_read(listing->subject, &decoder->types, &task->frames, &task->locals);
		uint64_t hash = watch_hash(&listing->watch);
		/* A task that seems to be over may be an old page's, whose entry now leads to another. */
		bool needs_check =
			reading != TASK_ABSENT || (is_registered && task->state != PYTHON_TASK_RUNNING);
		/* An object that is being made or freed is strange only for a moment. */
		if (reading == TASK_BROKEN || (reading == TASK_UNKNOWN_LAYOUT && attempt + 1 < ATTEMPTS) ||
		    (needs_check && hash != known_hash &&
		     !watch_holds(&listing->watch, listing->subject.space)))
			continue;
		if (reading == TASK_READ)
			listing->listener->add(listing->listener, task);
		else if (reading == TASK_UNKNOWN_LAYOUT)
			note_unknown(listing, class_of(decoder, task->address)->name);
		return needs_check && reading != TASK_UNKNOWN_LAYOUT ? hash : 0;
	}
	listing->dropped++;
	return 0;
}

static struct history history_of(const struct table *history, uint64_t entry)
{
	uint32_t id = table_find(history, &entry, sizeof entry);
	return id == NO_ID ? (struct history){ 0 } : *(const struct history *)table_value(history, id);
}

/* Sorted: those above `after` that were, or were not, unchanged. */
static void list_entries(struct listing *listing, const struct table *history, bool unchanged, uint64_t after,
			 word_vec *entries)
{
	entries->count = 0;
	if (!registry_list(listing->subject, &listing->loops->roots, entries))
		note(listing,
		     "tasks may be missing: asyncio's list of them was too long, or changed too fast");
	size_t kept = 0;
	vec_each (entry, entries)
		if (*entry > after && history_of(history, *entry).unchanged == unchanged)
			entries->items[kept++] = *entry;
	entries->count = kept;
	vec_sort(entries, compare_leading_words);
	forget_shared_pages(listing);
}

/*
 * A list that has aged lacks the youngest tasks, so a profile would undercount short ones. Busy tasks are
 * therefore read in order of address, from a list that is renewed on the way.
 */
static void read_entries(struct listing *listing, const struct table *history, bool unchanged)
{
	enum { LISTING_TIME_SHARE = 4, FRESH_NS = 100000 };
	scoped_vec word_vec entries = { 0 };
	for (uint64_t last = 0, next = 0; !last || next < entries.count;) {
		int64_t began_ns = clock_now();
		list_entries(listing, history, unchanged, last, &entries);
		int64_t renewal_ns =
			unchanged || !listing->listener->is_sampling
				? NEVER
				: began_ns + FRESH_NS + LISTING_TIME_SHARE * (clock_now() - began_ns);
		for (next = 0; next < entries.count && (!next || clock_now() < renewal_ns); next++) {
			if (!has_time(listing))
				return;
			last = entries.items[next];
			uint64_t before = history_of(history, last).hash,
				 hash = read_entry(listing, last, true, before);
			*(struct history *)table_put(&listing->loops->history, &last, sizeof last, NULL) =
				(struct history){ hash, hash && hash == before };
		}
		if (!entries.count)
			return;
	}
}

static void read_registered(struct listing *listing)
{
	scoped_table history = listing->loops->history;
	listing->loops->history = TABLE_OF(struct history);
	read_entries(listing, &history, false);
	if (table_count(&history))
		read_entries(listing, &history, true);
}

static void read_unlisted(struct listing *listing)
{
	scoped(instance_search_deinit) struct instance_search search = { .blocks = &listing->loops->blocks,
									 .part = listing->loops->part };
	scoped_vec word_vec found = { 0 };
	instance_search_init(&search, forget_shared_pages(listing), listing->subject.space,
			     &listing->loops->roots.unlisted_types);
	while (has_time(listing) && instance_search_next(&search, &found)) {
		forget_shared_pages(listing);
		for (size_t i = 0; i < found.count && has_time(listing); i++)
			read_entry(listing, found.items[i], false, 0);
	}
	if (search.swapped_bytes)
		note(listing, "greenlets and Tornado coroutines may be missing: memory that is in swap was "
			      "not searched, "
			      "so that it stays there");
}

size_t python_tasks_list(struct event_loops *loops, struct python_subject subject,
			 struct task_listener *listener)
{
	struct listing listing = { loops, subject, listener, .shared.reads_in_bulk = true,
				   .deadline_ns = clock_now() + TIME_LIMIT_SECONDS * SECOND };
	loops->decoder.subject = subject;
	loops->decoder.walk = ++subject.pythons->walks;
	if (*loops->roots.unknown)
		note_unknown(&listing, loops->roots.unknown);
	if (loops->part != HEAP_REST)
		read_registered(&listing);
	read_unlisted(&listing);
	page_cache_deinit(&listing.shared);
	page_cache_deinit(&listing.fresh);
	vec_deinit(&listing.shared_plan);
	vec_deinit(&listing.fresh_plan);
	watch_deinit(&listing.watch);
	python_task_deinit(&listing.task);
	return listing.dropped;
}
