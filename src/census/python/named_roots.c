#include "census/python/named_roots.h"

#include "base/text.h"
#include "census/python/roots.h"
#include "census/python/steps.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/frames.h"
#include "runtimes/python/slots.h"
#include "runtimes/python/str.h"
#include "runtimes/python/threads.h"

#include <stdarg.h>
#include <stdio.h>

enum { WORD = sizeof(uint64_t) };

struct search {
	struct referent_visitor locals;
	struct census *census;
	struct reader *reader;
	struct root_visitor *visitor;
};

struct python_type *mark_object(struct census *census, uint64_t address)
{
	struct zone *zone =
		address % WORD || address >> ADDRESS_BITS ? NULL : marks_zone(&census->marks, address);
	if (!zone || *zone_page(zone, address) == PAGE_FOREIGN || !marks_set(&census->marks, zone, address))
		return NULL;
	return types_of_object(&census->types, address);
}

static void visit_root(struct search *search, uint64_t address, enum link_kind kind, const char *format, ...)
	printf_like(4);

static void visit_root(struct search *search, uint64_t address, enum link_kind kind, const char *format, ...)
{
	char name[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(name, sizeof name, format, arguments);
	va_end(arguments);
	search->visitor->begin_root(search->visitor, name);
	search->visitor->referents.visit(&search->visitor->referents, address, (struct link){ .kind = kind });
}

/* A module or a class: each of its attributes is a root. */
static void visit_namespace(struct search *search, const char *name, uint64_t dict, bool attributes)
{
	scoped_vec byte_vec key = { 0 };
	struct dict_cursor cursor = dict_open(search->reader, dict);
	if (!attributes)
		visit_root(search, dict, LINK_OWN_DICT, "%s.__dict__", name);
	for (struct dict_item item; attributes && dict_next(&cursor, &item); key.count = 0) {
		if (string_append(search->reader, item.key, &key))
			visit_root(search, item.value, LINK_ITEM, "%s.%s", name, key.items);
		visit_root(search, item.key, LINK_ITEM, "%s.__dict__", name);
	}
}

/* __main__ comes last: what it has imported belongs to the module that it came from. */
static void visit_modules(struct search *search, uint64_t interpreter, bool attributes)
{
	struct reader *reader = search->reader;
	scoped_vec byte_vec name = { 0 };
	struct dict_cursor all =
		dict_open(reader, read_word(reader, interpreter, reader->layout->interpreter_modules));
	uint64_t program = dict_find(all, "__main__");
	for (int main_turn = 0; main_turn < 2; main_turn++) {
		struct dict_cursor modules = all;
		for (struct dict_item item; dict_next(&modules, &item); name.count = 0) {
			uint64_t dict;
			attributes_open(reader, item.value, &dict);
			/* multiprocessing gives __main__ a second name. */
			if (!string_append(reader, item.key, &name) ||
			    (item.value == program && !text_equal((char *)name.items, "__main__")))
				continue;
			if ((item.value == program) == main_turn)
				visit_namespace(search, (char *)name.items, dict, attributes);
		}
	}
}

/* Twice over, so that no path leads through a namespace, as a function's globals would. */
static void visit_globals(struct search *search)
{
	struct reader *reader = search->reader;
	const struct table *types = &search->census->types.known;
	for (int attributes = 0; attributes < 2; attributes++) {
		uint64_t interpreter = first_interpreter(reader);
		for (int i = 0; interpreter && i < INTERPRETER_LIMIT;
		     i++, interpreter = read_word(reader, interpreter, reader->layout->interpreter_next))
			visit_modules(search, interpreter, attributes);
		for (uint32_t id = 0; id < table_count(types); id++) {
			const struct python_type *type = table_value(types, id);
			const uint64_t *key = table_key(types, id);
			if (type->on_heap || *key != type->address)
				visit_namespace(search, type->name,
						read_word(reader, *key,
							  type->on_heap ? reader->layout->type_dict
									: OLD_STYLE_DICT_AT),
						attributes);
		}
	}
}

static void visit_local(struct referent_visitor *self, uint64_t address, struct link link)
{
	struct search *search = (struct search *)self;
	scoped_free char *name = address ? local_text(search->reader, link) : NULL;
	if (name)
		visit_root(search, address, LINK_ITEM, "%s", name);
}

static void visit_variables(struct search *search, const struct python_frame *frame)
{
	struct reader *reader = search->reader;
	scoped_vec byte_vec name = { 0 };
	visit_locals(reader, frame, &search->locals);
	/* Up to 3.10 a frame is an object, which holds its cells too. */
	if (reader->layout->version <= 310 &&
	    string_append(reader, read_word(reader, frame->code_address, reader->layout->code_name), &name))
		visit_root(search, frame->address, LINK_ITEM, "running %s()", name.items);
}

/* The depth of a running frame's stack is unknown, so a slot may be stale. Only containers are worth that
 * risk. */
static void visit_temporaries(struct search *search, const struct python_frame *frame)
{
	struct reader *reader = search->reader;
	scoped_vec byte_vec name = { 0 };
	if (!string_append(reader, read_word(reader, frame->code_address, reader->layout->code_name), &name))
		return;
	const struct census_job *job = search->census->job;
	struct frame_slots slots = frame_slots_of(reader, frame->address);
	for (uint64_t at = slots.start; at < slots.end; at += WORD) {
		uint64_t object = read_reference(reader, at, 0);
		struct python_type *type = types_of_object(&search->census->types, object);
		if (type &&
		    (at < slots.live_end || !job->options->retainers ||
		     !census_job_seeks(job, types_listed(&search->census->types, type, object)->name)))
			visit_root(search, object, LINK_ITEM, "running %s()", name.items);
	}
}

static void visit_frames(struct search *search,
			 void (*visit_frame)(struct search *, const struct python_frame *))
{
	scoped_vec python_frames frames = { 0 };
	for (struct thread_state_cursor cursor = { 0 }; thread_state_next(search->reader, &cursor);)
		if (frames_walk(search->reader, cursor.state, &frames))
			for (size_t i = frames.count; i--;)
				visit_frame(search, &frames.items[i]);
	/* Often only an event loop's C code refers to a greenlet, which then is a root as a thread is. */
	const struct table *greenlets = &search->census->greenlets.stacks;
	for (uint32_t id = 0; id < table_count(greenlets); id++) {
		const python_frames *suspended = table_value(greenlets, id);
		for (size_t i = suspended->count; i--;)
			visit_frame(search, &suspended->items[i]);
	}
}

static void visit_greenlets(struct search *search)
{
	const struct table *greenlets = &search->census->greenlets.stacks;
	for (uint32_t id = 0; id < table_count(greenlets); id++)
		if (((const python_frames *)table_value(greenlets, id))->count)
			visit_root(search, *(const uint64_t *)table_key(greenlets, id), LINK_ITEM,
				   "[a suspended greenlet]");
}

/*
 * The end of the run of pointers at `span`'s start. Up to 3.13 the interpreter keeps dead lists and dicts in
 * arrays, whose entries stay when they are used again; `stale` tells whether the run is one of those.
 */
static uint64_t end_of_run(struct search *search, struct span span, bool *stale)
{
	enum { FREE_LIST_LEAST = 8 };
	struct reader *reader = search->reader;
	size_t lists = 0, dicts = 0;
	for (uint64_t word; span.start < span.end && (word = read_word(reader, span.start, 0)) &&
			    !(word >> ADDRESS_BITS) && marks_zone(&search->census->marks, word);
	     span.start += WORD) {
		lists += type_of(reader, word) == reader->symbols[SYMBOL_LIST_TYPE];
		dicts += type_of(reader, word) == reader->symbols[SYMBOL_DICT_TYPE];
	}
	*stale = reader->layout->version <= 313 && MAX(lists, dicts) >= FREE_LIST_LEAST;
	return span.start;
}

static void visit_static(void *context, struct span span, const char *file)
{
	struct search *search = context;
	visit_root(search, 0, LINK_ITEM, "[%s%s]", file ? "a variable in " : "the interpreter",
		   file ? path_base(file) : "");
	for (uint64_t end; span.start < span.end; span.start = end + WORD) {
		bool stale;
		end = end_of_run(search, span, &stale);
		if (file || !stale)
			visit_words(search->reader, (struct span){ span.start, end },
				    &search->visitor->referents);
	}
}

bool visit_named_roots(struct census *census, struct root_visitor *visitor, struct error *err)
{
	struct search search = { { visit_local }, census, &census->memory.reader, visitor };
	marks_clear(&census->marks);
	visit_globals(&search);
	if (!visitor->end_rank(visitor, err))
		return false;
	visit_frames(&search, visit_variables);
	if (!visitor->end_rank(visitor, err))
		return false;
	visit_native_roots(census, visit_static, &search);
	if (!visitor->end_rank(visitor, err))
		return false;
	visit_frames(&search, visit_temporaries);
	visit_greenlets(&search);
	return visitor->end_rank(visitor, err);
}
