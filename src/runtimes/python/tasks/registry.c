#include "runtimes/python/tasks/registry.h"

#include "base/text.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/tasks/futures.h"

enum { WORD = sizeof(uint64_t), ATTEMPTS = 8, LOOP_LIMIT = 4096 };

struct set_entry {
	uint64_t key, hash;
};

struct list_node {
	uint64_t next, previous;
};

static uint64_t word_now(const struct space *space, uint64_t address, int offset)
{
	uint64_t word;
	return space_read(space, at_offset(address, offset), &word, sizeof word) ? word : 0;
}

/* An entry never moves within a table, so one that stays is found unless the whole table is replaced. */
static bool list_set(const struct space *space, const struct layout *layout, uint64_t set, word_vec *entries)
{
	scoped_vec VEC(struct set_entry) slots = { 0 };
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		uint64_t table = word_now(space, set, layout->set_table),
			 mask = word_now(space, set, layout->set_mask);
		uint64_t used = word_now(space, set, layout->object_length + WORD);
		if (mask >= 8 * PYTHON_TASK_LIMIT)
			continue;
		vec_reserve(&slots, slots.count = mask + 1);
		size_t size = slots.count * sizeof *slots.items, before = entries->count;
		if (space_read_bulk(space, table, slots.items, size) != size ||
		    table != word_now(space, set, layout->set_table) ||
		    mask != word_now(space, set, layout->set_mask))
			continue;
		vec_each (slot, &slots)
			if (slot->key && slot->hash != UINT64_MAX && entries->count < PYTHON_TASK_LIMIT)
				vec_push(entries, slot->key);
		/* A new table is in place before it is filled. */
		if (entries->count - before >= MIN(used, word_now(space, set, layout->object_length + WORD)))
			return true;
		if (attempt + 1 < ATTEMPTS)
			entries->count = before;
	}
	return false;
}

/* A task that ends is unlinked, and its memory may soon be a new one's at the list's end. So the walk
 * believes only links that both ends agree on, and otherwise backs up. */
static bool list_nodes(const struct space *space, uint64_t head, int node_offset, word_vec *entries)
{
	enum { RETREAT_LIMIT = 10000 };
	scoped_vec word_vec path = { 0 };
	uint64_t node = word_now(space, head, 0);
	vec_push(&path, head);
	for (int retreats = 0;
	     node != head && retreats < RETREAT_LIMIT && entries->count + path.count < PYTHON_TASK_LIMIT;) {
		struct list_node links;
		if (space_read(space, node, &links, sizeof links) && links.previous == vec_last(&path) &&
		    links.next) {
			vec_push(&path, node);
			node = links.next;
			continue;
		}
		path.count -= path.count > 1;
		node = word_now(space, vec_last(&path), 0);
		retreats++;
	}
	for (size_t i = 1; i < path.count; i++)
		vec_push(entries, at_offset(path.items[i], -node_offset));
	return node == head;
}

/* Those of a thread that has ended pass to its interpreter. */
static bool list_linked(struct python_subject subject, const struct task_lists *lists, word_vec *entries)
{
	scoped_vec page_plan once = { 0 };
	struct reader *reader = page_cache_begin(&subject.pythons->cache, &subject.process->interpreter,
						 subject.space, &once);
	bool whole = true;
	uint64_t interpreter = 0;
	for (struct thread_state_cursor cursor = { 0 }; thread_state_next(reader, &cursor);) {
		if (cursor.interpreter != interpreter)
			whole &= list_nodes(subject.space,
					    at_offset(cursor.interpreter, lists->interpreter_head),
					    lists->task_node, entries);
		interpreter = cursor.interpreter;
		whole &= list_nodes(subject.space, at_offset(cursor.state, lists->thread_head),
				    lists->task_node, entries);
	}
	return whole;
}

bool registry_list(struct python_subject subject, const struct task_roots *roots, word_vec *entries)
{
	bool whole = !roots->lists.task_node || list_linked(subject, &roots->lists, entries);
	vec_each (weak_set, &roots->weak_sets)
		whole &= list_set(subject.space, subject.process->interpreter.layout, weak_set->set, entries);
	return whole;
}

uint64_t registry_resolve(struct task_decoder *decoder, const struct task_roots *roots, uint64_t entry)
{
	const struct object_class *class = class_of(decoder, entry);
	if (class->role != ROLE_WEAK_REFERENCE)
		return is_task(class) || class->role == ROLE_UNKNOWN_LAYOUT ? entry : 0;
	uint64_t task = read_word(decoder->watched, entry, decoder->layout->weak_referent),
		 callback = read_word(decoder->watched, entry, decoder->layout->weak_referent + WORD);
	const char *type = class_of(decoder, task)->name;
	vec_each (weak_set, &roots->weak_sets)
		if (callback == weak_set->remover && type && !text_equal(type, "NoneType"))
			return task;
	return 0;
}

void registry_list_running(struct reader *reader, const struct task_roots *roots, uint64_t thread_state,
			   word_vec *tasks)
{
	vec_each (dict, &roots->current_tasks) {
		if (!read_word(reader, *dict, reader->layout->object_length))
			continue;
		struct dict_cursor cursor = dict_open(reader, *dict);
		cursor.count = MIN(cursor.count, LOOP_LIMIT);
		for (struct dict_item item; dict_next(&cursor, &item);)
			vec_push(tasks, item.value);
	}
	int field = roots->lists.thread_running_task;
	if (field && thread_state)
		vec_push(tasks, read_word(reader, thread_state, field));
	for (struct thread_state_cursor cursor = { 0 };
	     field && !thread_state && thread_state_next(reader, &cursor);)
		vec_push(tasks, read_word(reader, cursor.state, field));
}
