#include "runtimes/python/threads.h"

#include "runtimes/python/dict.h"
#include "runtimes/python/str.h"

#include <stdio.h>

bool thread_state_next(struct reader *reader, struct thread_state_cursor *cursor)
{
	const struct layout *layout = reader->layout;
	cursor->state = read_word(reader, cursor->state, layout->thread_next);
	while (!cursor->state ||
	       read_word(reader, cursor->state, layout->thread_interpreter) != cursor->interpreter) {
		cursor->interpreter = cursor->interpreters++ ? read_word(reader, cursor->interpreter,
									 layout->interpreter_next)
							     : first_interpreter(reader);
		if (!cursor->interpreter || cursor->interpreters > INTERPRETER_LIMIT)
			return false;
		cursor->state = read_word(reader, cursor->interpreter, layout->interpreter_threads);
	}
	return ++cursor->states <= THREAD_STATE_LIMIT;
}

/* Is there a record of the C library's, of the kind that keeps its id at `offset`? See space/thread_record.h.
 */
static bool is_record(struct reader *reader, uint64_t handle, int offset)
{
	const struct pthread_layout *at = &reader->build->module->image.arch->pthread;
	return handle && (offset == at->glibc_id ? read_word(reader, handle, at->glibc_keys) ==
							   at_offset(handle, at->glibc_first_keys)
						 : read_word(reader, handle, 0) == handle);
}

/*
 * In musl a thread that has ended has the id 0, and before 1.2.2 that place always holds 0. So only a process
 * in which no thread has anything there runs the older musl.
 */
static int find_id_offset(struct reader *reader)
{
	const struct pthread_layout *at = &reader->build->module->image.arch->pthread;
	for (struct thread_state_cursor cursor = { 0 }; thread_state_next(reader, &cursor);) {
		uint64_t handle = read_word(reader, cursor.state, reader->layout->thread_id);
		if (is_record(reader, handle, at->glibc_id))
			return at->glibc_id;
		if (is_record(reader, handle, at->musl_id) && read_int(reader, handle, at->musl_id))
			return at->musl_id;
	}
	return at->old_musl_id;
}

static pid_t read_id(struct reader *reader, uint64_t handle, int offset)
{
	return is_record(reader, handle, offset) ? read_int(reader, handle, offset) : 0;
}

pid_t thread_id_of_handle(struct reader *reader, uint64_t handle)
{
	return read_id(reader, handle, find_id_offset(reader));
}

/* A blocked thread does not show its thread pointer, which is its pthread_t; but what that points to holds
 * its id. */
void threads_list_handles(struct reader *reader, struct table *handles)
{
	table_deinit(handles);
	int offset = find_id_offset(reader);
	for (struct thread_state_cursor cursor = { 0 }; thread_state_next(reader, &cursor);) {
		uint64_t handle = read_word(reader, cursor.state, reader->layout->thread_id);
		pid_t id = read_id(reader, handle, offset);
		bool added;
		struct listed_thread *listed = table_put(handles, &id, sizeof id, &added);
		*listed = (struct listed_thread){ handle, added ? cursor.state : 0 };
	}
}

static bool is_main_thread_object(struct reader *reader, uint64_t object)
{
	static const char wanted[] = "_MainThread";
	char name[sizeof wanted];
	return reader->read(reader, read_word(reader, type_of(reader, object), reader->layout->type_name),
			    name, sizeof name) &&
	       memcmp(name, wanted, sizeof name) == 0;
}

/* True if one of the threads is the one that started the interpreter. */
static bool list_names_in(struct reader *reader, uint64_t interpreter, struct table *names)
{
	bool has_main = false;
	uint64_t threading = dict_find(
		dict_open(reader, read_word(reader, interpreter, reader->layout->interpreter_modules)),
		"threading");
	struct dict_cursor active = dict_open(reader, attribute_find(reader, threading, "_active"));
	active.count = MIN(active.count, THREAD_STATE_LIMIT);
	scoped_vec byte_vec text = { 0 };
	/* The keys are pthread_t values, and such an integer is its own hash. */
	for (struct dict_item item; dict_next(&active, &item); text.count = 0) {
		has_main = has_main || is_main_thread_object(reader, item.value);
		if (!string_append(reader,
				   attribute_find(reader, item.value,
						  reader->layout->version == 207 ? "_Thread__name" : "_name"),
				   &text))
			continue;
		size_t length = MIN(text.count - 1, NAME_BYTES - 1);
		while (length && (text.items[length] & 0xc0) == 0x80)
			length--;
		snprintf(table_put(names, &item.hash, sizeof item.hash, NULL), NAME_BYTES, "%.*s",
			 (int)length, text.items);
	}
	return has_main;
}

/* The thread that forks becomes the child's main thread, but `threading` leaves it the name of its old job.
 */
static void rename_forked_thread(struct reader *reader, const struct space *space, struct table *names)
{
	struct code_owner process;
	if (!table_count(names) || !space->backend->read_owner(space->backend, &process))
		return;
	int offset = find_id_offset(reader);
	for (uint32_t id = 0; id < table_count(names); id++)
		if (read_id(reader, *(const uint64_t *)table_key(names, id), offset) == process.inner_pid)
			snprintf(table_value(names, id), NAME_BYTES, "MainThread");
}

void threads_list_names(struct reader *reader, const struct space *space, struct table *names)
{
	table_deinit(names);
	bool has_main = false;
	uint64_t interpreter = first_interpreter(reader);
	for (int i = 0; interpreter && i < INTERPRETER_LIMIT;
	     i++, interpreter = read_word(reader, interpreter, reader->layout->interpreter_next))
		has_main = list_names_in(reader, interpreter, names);
	if (!has_main)
		rename_forked_thread(reader, space, names);
}

static uint64_t gil_of(struct reader *reader, uint64_t interpreter)
{
	const struct layout *layout = reader->layout;
	return layout->runtime_gil ? at_offset(reader->symbols[SYMBOL_RUNTIME], layout->runtime_gil)
				   : read_word(reader, interpreter, layout->interpreter_gil);
}

uint64_t gil_address(struct reader *reader, uint64_t interpreter)
{
	return reader->layout->gil_size ? gil_of(reader, interpreter)
					: reader->symbols[SYMBOL_CURRENT_THREAD];
}

uint64_t gil_holder(struct reader *reader, uint64_t interpreter)
{
	if (reader->symbols[SYMBOL_CURRENT_THREAD])
		return read_word(reader, reader->symbols[SYMBOL_CURRENT_THREAD], 0);
	uint64_t gil = gil_of(reader, interpreter);
	return read_int(reader, gil, reader->layout->gil_locked) > 0
		       ? read_word(reader, gil, reader->layout->gil_holder)
		       : 0;
}

bool gil_is_awaited_in(struct reader *reader, uint64_t interpreter, const struct system_call *call)
{
	enum { SEMAPHORE_BYTES = 32 };
	uint64_t futex = call->arguments[0];
	if (call->kind != CALL_futex && call->kind != CALL_restart_syscall)
		return false;
	if (reader->layout->gil_size)
		return futex - gil_of(reader, interpreter) < (uint64_t)reader->layout->gil_size;
	if (reader->layout->version == 207)
		return futex - read_word(reader, reader->symbols[SYMBOL_INTERPRETER_LOCK], 0) <
		       SEMAPHORE_BYTES;
	/* In 3.6 the GIL is the only lock among the interpreter's static variables. */
	vec_each (segment, &reader->build->module->image.segments)
		if (segment->p_type == PT_LOAD && futex - reader->bias - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}
