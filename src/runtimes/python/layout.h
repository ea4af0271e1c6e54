/*
 * Where each version of CPython keeps what pidprof reads: byte offsets, unless named otherwise.
 * What a version lacks is 0. scripts/python-layouts writes the tables from each version's headers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct layout {
	int version; /* 311 is 3.11 */
	int free_threaded;
	int runtime_size; /* of _PyRuntime, where that tells a version's layouts apart */

	int runtime_interpreters, runtime_gil, runtime_current_thread;
	int interpreter_size, interpreter_next, interpreter_threads, interpreter_modules, interpreter_gil;
	int runtime_collector, interpreter_collector, collector_running;
	int mutex_bytes;
	int gil_size, gil_holder, gil_locked;
	int thread_size, thread_next, thread_interpreter, thread_id, thread_frame, thread_cframe;
	int cframe_previous, cframe_frame;

	int frame_previous, frame_code, frame_position, frame_locals;
	int frame_owner, frame_is_entry, frame_executing, frame_generator, frame_bytecode_index;
	int owner_generator, owner_entry; /* values of frame_owner */
	int code_name, code_file, code_first_line, code_lines, code_local_names;
	int code_version, code_instructions, code_first_traceable, code_bytecode_copies;
	int code_local_count, code_stack_size, frame_stack, frame_stack_end, frame_stack_depth;
	int frame_object_frame, frame_object_data, generator_frame, generator_state;
	int state_cleared; /* a value of generator_state */

	int object_type, object_length, managed_dict;
	int bytes_data, string_state, string_ascii_size, string_compact_size, string_utf8_length;
	int string_kind_bit, string_compact_bit, string_ascii_bit;
	int type_name, type_qualified_name, type_basic_size, type_item_size, type_flags, type_base, type_dict;
	int type_dict_offset, type_weak_list_offset, type_members, type_shared_keys;
	int tuple_items, list_items, list_capacity, set_mask, set_table, bytearray_capacity, bytearray_buffer;
	int dict_mask, dict_keys, dict_values, values_items;
	int keys_size, keys_log2_size, keys_log2_index_bytes, keys_kind, keys_usable, keys_entry_count,
		keys_indices;

	int frame_globals, code_cell_names, code_free_names, code_local_kinds;
	int kinds_in_cell; /* bits of a local's kind */
	int cell_value, float_value, long_digits, bytearray_data, builtin_self, weak_referent, function_name;
	int import_lock;      /* counted from interpreter_modules, since the target publishes only that */
	int thread_join_lock; /* a weak reference to the lock that the thread releases as it ends */

	int type_subclasses, function_code, function_closure, method_function, method_self;
	int code_bytecode, generator_frame_object;
	int state_created,
		state_executing; /* values of generator_state; those between are for a suspended one */

	/* From 3.13: which of the above the target publishes, and where in its _Py_DebugOffsets. */
	struct {
		uint16_t field, position;
	} debug[32];
};

enum { DEBUG_OFFSETS_BYTES = 1024 };

/* The size of a pthread_mutex_t for which the table is written. */
enum { USUAL_MUTEX_BYTES = 40 };

/* False if the table has no such entry. */
bool layout_find(int version, bool free_threaded, uint64_t runtime_size, int mutex_bytes,
		 struct layout *layout);

/* Takes the offsets that the target publishes. Fails if they are not believable. */
bool layout_adopt(struct layout *layout, const uint8_t published[DEBUG_OFFSETS_BYTES]);
