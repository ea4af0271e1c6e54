/* Prints one entry of src/runtimes/python/layouts.inc from the headers that it is compiled against. */
#include <patchlevel.h>

#define V (PY_MAJOR_VERSION * 100 + PY_MINOR_VERSION)
#if V >= 307
#define Py_BUILD_CORE 1
#endif

#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if V <= 310
#include <longintrepr.h>
#endif
#if V == 307
#include <internal/pystate.h>
#elif V >= 308
#include <pycore_pystate.h>
#endif
#if V >= 309
#include <pycore_interp.h>
#include <pycore_runtime.h>
#endif
#if V >= 311
#include <pycore_code.h>
#include <pycore_dict.h>
#include <pycore_frame.h>
#include <pycore_object.h>
#endif
#if V >= 314
#include <pycore_debug_offsets.h>
#include <pycore_interpframe_structs.h>
#endif

#if V >= 311
typedef _PyInterpreterFrame frame_type;
#else
typedef PyFrameObject frame_type;
#endif

#define VALUE(name, value) printf("\t.%s = %ld,\n", #name, (long)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))
#define DEBUG(name, member)                                                                                  \
	printf("\t\t{ offsetof(struct layout, %s), %zu },\n", #name, offsetof(_Py_DebugOffsets, member))

static void print_threads(void)
{
	FIELD(interpreter_next, PyInterpreterState, next);
	VALUE(interpreter_size, sizeof(PyInterpreterState));
	FIELD(thread_next, PyThreadState, next);
	FIELD(thread_interpreter, PyThreadState, interp);
	FIELD(thread_id, PyThreadState, thread_id);
#if V >= 311
	FIELD(interpreter_threads, PyInterpreterState, threads.head);
#else
	FIELD(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if V >= 312
	FIELD(interpreter_modules, PyInterpreterState, imports.modules);
	FIELD(interpreter_gil, PyInterpreterState, ceval.gil);
#else
	FIELD(interpreter_modules, PyInterpreterState, modules);
#endif
#if V >= 307
	FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
	FIELD(gil_holder, struct _gil_runtime_state, last_holder);
	FIELD(gil_locked, struct _gil_runtime_state, locked);
	VALUE(gil_size, sizeof(struct _gil_runtime_state));
#endif
#if V == 307
	/* 3.7.4 realigned the collector's state, which moved the GIL. */
	VALUE(runtime_size, sizeof(_PyRuntimeState));
#endif
#if V >= 307 && V <= 311
	FIELD(runtime_gil, _PyRuntimeState, ceval.gil);
	FIELD(runtime_current_thread, _PyRuntimeState, gilstate.tstate_current);
#endif
#if V >= 313
	FIELD(thread_frame, PyThreadState, current_frame);
#elif V <= 310
	FIELD(thread_frame, PyThreadState, frame);
#endif
#if V == 310
	FIELD(thread_cframe, PyThreadState, cframe);
	FIELD(cframe_previous, CFrame, previous);
	VALUE(thread_size, sizeof(PyThreadState));
#elif V == 311 || V == 312
	FIELD(thread_cframe, PyThreadState, cframe);
	FIELD(cframe_previous, _PyCFrame, previous);
	FIELD(cframe_frame, _PyCFrame, current_frame);
#endif
}

static void print_collector(void)
{
#if V >= 309
	FIELD(interpreter_collector, PyInterpreterState, gc);
#elif V >= 307
	FIELD(runtime_collector, _PyRuntimeState, gc);
#endif
#if V >= 307
	FIELD(collector_running, struct _gc_runtime_state, collecting);
#endif
}

static void print_frames(void)
{
	FIELD(code_file, PyCodeObject, co_filename);
	FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if V >= 310
	FIELD(code_lines, PyCodeObject, co_linetable);
#else
	FIELD(code_lines, PyCodeObject, co_lnotab);
#endif
#if V <= 310
	FIELD(frame_previous, frame_type, f_back);
	FIELD(frame_position, frame_type, f_lasti);
	FIELD(frame_locals, frame_type, f_localsplus);
	FIELD(code_name, PyCodeObject, co_name);
	FIELD(code_local_names, PyCodeObject, co_varnames);
#else
	FIELD(frame_previous, frame_type, previous);
	FIELD(frame_owner, frame_type, owner);
	FIELD(frame_locals, frame_type, localsplus);
	VALUE(owner_generator, FRAME_OWNED_BY_GENERATOR);
	FIELD(code_name, PyCodeObject, co_qualname);
	FIELD(code_local_names, PyCodeObject, co_localsplusnames);
	FIELD(code_instructions, PyCodeObject, co_code_adaptive);
	FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if V == 309
	FIELD(frame_executing, frame_type, f_executing);
#elif V == 310
	FIELD(frame_generator, frame_type, f_gen);
#elif V == 311
	FIELD(frame_is_entry, frame_type, is_entry);
#endif
#if V == 311 || V == 312
	FIELD(frame_position, frame_type, prev_instr);
#endif
#if V >= 312
	FIELD(code_version, PyCodeObject, co_version);
#endif
#if V >= 313
	FIELD(frame_code, frame_type, f_executable);
	FIELD(frame_position, frame_type, instr_ptr);
#else
	FIELD(frame_code, frame_type, f_code);
#endif
#if V >= 314
	VALUE(owner_entry, FRAME_OWNED_BY_INTERPRETER);
#elif V >= 312
	VALUE(owner_entry, FRAME_OWNED_BY_CSTACK);
#endif
#if V >= 314 && defined(Py_GIL_DISABLED)
	FIELD(frame_bytecode_index, frame_type, tlbc_index);
	FIELD(code_bytecode_copies, PyCodeObject, co_tlbc);
#endif
}

static void print_frame_slots(void)
{
	FIELD(code_stack_size, PyCodeObject, co_stacksize);
#if V <= 309
	FIELD(frame_stack_end, frame_type, f_stacktop);
#elif V == 310
	FIELD(frame_stack_depth, frame_type, f_stackdepth);
#elif V <= 313
	FIELD(frame_stack_depth, frame_type, stacktop);
#else
	FIELD(frame_stack_end, frame_type, stackpointer);
#endif
#if V <= 310
	FIELD(frame_stack, frame_type, f_valuestack);
#else
	FIELD(code_local_count, PyCodeObject, co_nlocalsplus);
	FIELD(frame_object_frame, PyFrameObject, f_frame);
	FIELD(frame_object_data, PyFrameObject, _f_frame_data);
	FIELD(generator_frame, PyGenObject, gi_iframe);
	FIELD(generator_state, PyGenObject, gi_frame_state);
	VALUE(state_cleared, FRAME_CLEARED);
#endif
}

static void print_strings(void)
{
#if V >= 306
#define STATE_BIT(name, member)                                                                              \
	do {                                                                                                 \
		PyASCIIObject string = { 0 };                                                                \
		uint32_t state;                                                                              \
		string.state.member = 1;                                                                     \
		memcpy(&state, &string.state, sizeof state);                                                 \
		VALUE(name, __builtin_ctz(state));                                                           \
	} while (0)
	FIELD(bytes_data, PyBytesObject, ob_sval);
	FIELD(string_state, PyASCIIObject, state);
	VALUE(string_ascii_size, sizeof(PyASCIIObject));
	VALUE(string_compact_size, sizeof(PyCompactUnicodeObject));
	FIELD(string_utf8_length, PyCompactUnicodeObject, utf8_length);
	STATE_BIT(string_kind_bit, kind);
	STATE_BIT(string_compact_bit, compact);
	STATE_BIT(string_ascii_bit, ascii);
#else
	FIELD(bytes_data, PyStringObject, ob_sval);
#endif
}

static void print_objects(void)
{
	FIELD(object_type, PyObject, ob_type);
	FIELD(object_length, PyVarObject, ob_size);
	FIELD(type_name, PyTypeObject, tp_name);
	FIELD(type_basic_size, PyTypeObject, tp_basicsize);
	FIELD(type_item_size, PyTypeObject, tp_itemsize);
	FIELD(type_flags, PyTypeObject, tp_flags);
	FIELD(type_base, PyTypeObject, tp_base);
	FIELD(type_dict, PyTypeObject, tp_dict);
	FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
	FIELD(type_weak_list_offset, PyTypeObject, tp_weaklistoffset);
	FIELD(type_members, PyTypeObject, tp_members);
	FIELD(tuple_items, PyTupleObject, ob_item);
	FIELD(list_items, PyListObject, ob_item);
	FIELD(list_capacity, PyListObject, allocated);
	FIELD(set_mask, PySetObject, mask);
	FIELD(set_table, PySetObject, table);
	FIELD(bytearray_capacity, PyByteArrayObject, ob_alloc);
#if V >= 306
	FIELD(type_qualified_name, PyHeapTypeObject, ht_qualname);
	FIELD(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
	FIELD(dict_keys, PyDictObject, ma_keys);
	FIELD(dict_values, PyDictObject, ma_values);
#else
	FIELD(dict_mask, PyDictObject, ma_mask);
	FIELD(dict_keys, PyDictObject, ma_table);
#endif
#if V >= 311
	FIELD(keys_log2_size, PyDictKeysObject, dk_log2_size);
	FIELD(keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
	FIELD(keys_kind, PyDictKeysObject, dk_kind);
	FIELD(keys_usable, PyDictKeysObject, dk_usable);
	FIELD(keys_entry_count, PyDictKeysObject, dk_nentries);
	FIELD(keys_indices, PyDictKeysObject, dk_indices);
	FIELD(values_items, PyDictValues, values);
#elif V >= 306
	/* From Objects/dict-common.h, which is not installed. */
	VALUE(keys_size, 8);
	VALUE(keys_usable, 24);
	VALUE(keys_entry_count, 32);
	VALUE(keys_indices, 40);
#endif
#if V >= 313
	VALUE(managed_dict, MANAGED_DICT_OFFSET);
#elif V >= 311
	VALUE(managed_dict, -3 * (long)sizeof(PyObject *));
#endif
#if V >= 315
	FIELD(bytearray_buffer, PyByteArrayObject, ob_bytes_object);
#endif
}

static void print_values(void)
{
	FIELD(frame_globals, frame_type, f_globals);
	FIELD(cell_value, PyCellObject, ob_ref);
	FIELD(float_value, PyFloatObject, ob_fval);
	FIELD(builtin_self, PyCFunctionObject, m_self);
	FIELD(weak_referent, PyWeakReference, wr_object);
#if V >= 306
	FIELD(function_name, PyFunctionObject, func_qualname);
	FIELD(bytearray_data, PyByteArrayObject, ob_start);
#else
	FIELD(function_name, PyFunctionObject, func_name);
	FIELD(bytearray_data, PyByteArrayObject, ob_bytes);
#endif
#if V >= 311
	FIELD(code_local_kinds, PyCodeObject, co_localspluskinds);
	VALUE(kinds_in_cell, CO_FAST_CELL | CO_FAST_FREE);
#else
	FIELD(code_cell_names, PyCodeObject, co_cellvars);
	FIELD(code_free_names, PyCodeObject, co_freevars);
#endif
#if V >= 312
	FIELD(long_digits, PyLongObject, long_value.ob_digit);
	VALUE(import_lock, offsetof(struct _import_state, lock) - offsetof(struct _import_state, modules));
#else
	FIELD(long_digits, PyLongObject, ob_digit);
#endif
#if V >= 306 && V <= 312
	FIELD(thread_join_lock, PyThreadState, on_delete_data);
#endif
}

static void print_tasks(void)
{
	FIELD(type_subclasses, PyTypeObject, tp_subclasses);
	FIELD(function_code, PyFunctionObject, func_code);
	FIELD(function_closure, PyFunctionObject, func_closure);
	FIELD(method_function, PyMethodObject, im_func);
	FIELD(method_self, PyMethodObject, im_self);
#if V <= 310
	FIELD(code_bytecode, PyCodeObject, co_code);
	FIELD(generator_frame_object, PyGenObject, gi_frame);
#else
	VALUE(state_created, FRAME_CREATED);
	VALUE(state_executing, FRAME_EXECUTING);
#endif
}

static void print_debug_offsets(void)
{
#if V >= 313
	puts("\t.debug = {");
	DEBUG(runtime_interpreters, runtime_state.interpreters_head);
	DEBUG(interpreter_size, interpreter_state.size);
	DEBUG(interpreter_next, interpreter_state.next);
	DEBUG(interpreter_threads, interpreter_state.threads_head);
	DEBUG(interpreter_modules, interpreter_state.imports_modules);
	DEBUG(interpreter_gil, interpreter_state.ceval_gil);
	DEBUG(interpreter_collector, interpreter_state.gc);
	DEBUG(collector_running, gc.collecting);
	DEBUG(thread_next, thread_state.next);
	DEBUG(thread_interpreter, thread_state.interp);
	DEBUG(thread_frame, thread_state.current_frame);
	DEBUG(thread_id, thread_state.thread_id);
	DEBUG(frame_previous, interpreter_frame.previous);
	DEBUG(frame_code, interpreter_frame.executable);
	DEBUG(frame_position, interpreter_frame.instr_ptr);
	DEBUG(frame_locals, interpreter_frame.localsplus);
	DEBUG(frame_owner, interpreter_frame.owner);
	DEBUG(code_file, code_object.filename);
	DEBUG(code_name, code_object.qualname);
	DEBUG(code_lines, code_object.linetable);
	DEBUG(code_first_line, code_object.firstlineno);
	DEBUG(code_local_names, code_object.localsplusnames);
	DEBUG(code_instructions, code_object.co_code_adaptive);
	puts("\t},");
#endif
}

int main(void)
{
	puts("{");
	VALUE(version, V);
#ifdef Py_GIL_DISABLED
	VALUE(free_threaded, 1);
#endif
	print_threads();
	print_collector();
	print_frames();
	print_frame_slots();
	print_strings();
	print_objects();
	print_values();
	print_tasks();
	print_debug_offsets();
	puts("},");
	return 0;
}
