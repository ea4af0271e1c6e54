#include "profile/mixed.h"

#include "base/text.h"

#include <fnmatch.h>

enum role { ROLE_WORK, ROLE_DISPATCH, ROLE_PYTHON, ROLE_MARKER, ROLE_PLUMBING, ROLE_START };

/* The interpreter's functions that only pass a call on, or start a program or a thread. */
static const char *const plumbing[] = {
	"*PyEval_Eval*",
	"*PyEval_Vector*",
	"*PyEval_Call*",
	"_PyEval_*Frame*",
	"_PyEvalFrame*",
	"*PyObject_Call*",
	"_PyObject_FastCall*",
	"_PyObject_MakeTpCall",
	"*[vV]ectorcall*",
	"*VectorCall*",
	"*_FastCall*",
	"*_RawFastCall*",
	"*Function_Call",
	"_Py_Call*",
	"*_StackRef*",
	"_Py_BuiltinCall*",
	"_PyCall*",
	"_TAIL_CALL_*",
	"_PyFrame_*",
	"call_function*",
	"call_method*",
	"call_unbound*",
	"fast_function",
	"do_call*",
	"ext_do_call",
	"function_call*",
	"function_code_fastcall",
	"method_call",
	"instancemethod_call",
	"instance_call",
	"cfunction_call*",
	"object_vacall",
	"callmethod",
	"slot_*",
	"type_call",
	"wrap_*",
	"wrapper_call",
	"wrapperdescr_*",
	"*descr_call",
	"property_descr_*",
	"partial_call",
	"gen_send*",
	"gen_iternext",
	"_PyGen_Send",
	"PyGen_am_send",
	"PyIter_Send",
	"_PyForIter_*",
	"*PyRun_*",
	"pyrun_*",
	"run_mod",
	"run_eval_code_obj",
	"pymain_*",
	"Py_Main",
	"Py_BytesMain",
	"Py_RunMain",
	"_Py_UnixMain",
	"t_bootstrap",
	"thread_run",
	"pythread_wrapper",
	"context_run",
	"py_trampoline_evaluator",
	"getset_[gs]et",
	"*+0x*",
};

/* These do work of their own, except where they only lead to a property or a special method. */
static const char *const dispatch[] = {
	"*PyObject_*", "*PyNumber_*",    "PySequence_*",   "PyMapping_*",         "PyIter_*",
	"binary_*op*", "do_richcompare", "call_attribute", "builtin_[ghs]??attr",
};

static const char *const starts[] = { "_start", "_start_c", "main",  "*libc_start*", "start_thread",
				      "*clone", "*clone3",  "start", "_gevent_*+0x*" };

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static const char *path_of(const struct profile *profile, const struct frame *frame)
{
	return profile_text(profile, profile_mapping(profile, frame->mapping)->path);
}

bool frame_is_cython(const struct profile *profile, const struct frame *frame)
{
	return text_equal(path_of(profile, frame), MAPPING_CYTHON);
}

bool frame_is_python(const struct profile *profile, const struct frame *frame)
{
	return text_equal(path_of(profile, frame), MAPPING_PYTHON) || frame_is_cython(profile, frame);
}

bool profile_has_python(const struct profile *profile)
{
	for (uint32_t id = 0; id < table_count(&profile->mappings); id++)
		if (frame_is_python(profile, &(struct frame){ .mapping = id }))
			return true;
	return false;
}

/* The native frames from `first` to `end` are one call, which runs the Python frame at `end`. */
static void study_runner(const struct profile *profile, struct id_list stack, size_t first, size_t end,
			 uint8_t *roles, bool *interpreters)
{
	if (frame_is_cython(profile, profile_frame(profile, stack.items[end]))) {
		for (size_t i = first; i < end; i++)
			roles[stack.items[i]] = ROLE_PLUMBING;
	} else if (strstr(profile_frame_name(profile, stack.items[first]), "PyEval_EvalFrame")) {
		interpreters[profile_frame(profile, stack.items[first])->mapping] = true;
		/* A trampoline that no perf map names. */
		if (first &&
		    text_equal(profile_frame_name(profile, stack.items[first - 1]), "[generated code]"))
			roles[stack.items[first - 1]] = ROLE_PLUMBING;
	}
}

/*
 * The interpreter is whatever module holds the eval function, which Python frames follow. Also marks the
 * plumbing that only its place in a stack gives away.
 */
static bool *find_interpreters(const struct profile *profile, uint8_t *roles)
{
	bool *interpreters = allocate(table_count(&profile->mappings), sizeof *interpreters);
	for (uint32_t id = 0; id < table_count(&profile->stacks); id++) {
		struct id_list stack = profile_stack(profile, id);
		for (size_t i = 1; i < stack.count; i++) {
			if (roles[stack.items[i]] != ROLE_PYTHON || roles[stack.items[i - 1]] == ROLE_PYTHON)
				continue;
			size_t real = i - 1;
			while (real && profile_frame(profile, stack.items[real])->inlined)
				real--;
			study_runner(profile, stack, real, i, roles, interpreters);
		}
	}
	return interpreters;
}

static enum role native_role(const struct profile *profile, uint32_t id, const bool *interpreters)
{
	const struct frame *frame = profile_frame(profile, id);
	const char *name = profile_frame_name(profile, id);
	if (frame->mapping == NO_MAPPING)
		return ROLE_MARKER;
	/* What is inlined in the interpreter is mostly reference counting. */
	if (interpreters[frame->mapping] &&
	    (frame->inlined || matches_any(plumbing, COUNT_OF(plumbing), name)))
		return ROLE_PLUMBING;
	if (interpreters[frame->mapping] && matches_any(dispatch, COUNT_OF(dispatch), name))
		return ROLE_DISPATCH;
	const char *file = path_base(path_of(profile, frame));
	/* Cython's helpers, and the trampolines of `python -X perf`, which a C++ namespace can resemble. */
	if (fnmatch("__[pP]yx_*", name, 0) == 0 ||
	    (text_equal(file, "[generated]") && text_starts(name, "py::")))
		return ROLE_PLUMBING;
	if (text_starts(file + (*file == '_'), "greenlet."))
		return ROLE_START;
	bool nameless_libc = fnmatch("libc[.-]*+0x*", name, 0) == 0 || fnmatch("ld-musl*+0x*", name, 0) == 0;
	return nameless_libc || matches_any(starts, COUNT_OF(starts), name) ? ROLE_START : ROLE_WORK;
}

void frame_roles_init(struct frame_roles *roles, const struct profile *profile)
{
	uint32_t count = table_count(&profile->frames);
	roles->roles = profile_has_python(profile) ? allocate(count, 1) : NULL;
	if (!roles->roles)
		return;
	for (uint32_t id = 0; id < count; id++)
		roles->roles[id] =
			frame_is_python(profile, profile_frame(profile, id)) ? ROLE_PYTHON : ROLE_WORK;
	scoped_free bool *interpreters = find_interpreters(profile, roles->roles);
	for (uint32_t id = 0; id < count; id++)
		if (roles->roles[id] == ROLE_WORK)
			roles->roles[id] = (uint8_t)native_role(profile, id, interpreters);
}

void frame_roles_deinit(struct frame_roles *roles)
{
	free(roles->roles);
}

struct id_list frames_shown(const struct frame_roles *roles, enum frame_mode mode, struct id_list stack,
			    id_vec *shown)
{
	if (!roles->roles)
		return mode == FRAMES_PYTHON ? (struct id_list){ 0 } : stack;
	/* Start-up frames are hidden only where nothing else comes before the Python code. */
	size_t first = stack.count && roles->roles[stack.items[0]] == ROLE_MARKER, lead = first, python = 0;
	while (lead < stack.count && roles->roles[stack.items[lead]] >= ROLE_PLUMBING)
		lead++;
	for (size_t i = lead; i < stack.count; i++)
		python += roles->roles[stack.items[i]] == ROLE_PYTHON;
	if (!python && mode != FRAMES_NATIVE)
		return mode == FRAMES_PYTHON ? (struct id_list){ 0 } : stack;
	shown->count = 0;
	if (first)
		vec_push(shown, stack.items[0]);
	bool hide_lead = mode != FRAMES_NATIVE && roles->roles[stack.items[lead]] == ROLE_PYTHON;
	for (size_t i = hide_lead ? lead : first; i < stack.count; i++) {
		enum role role = roles->roles[stack.items[i]];
		while (mode == FRAMES_MIXED && role == ROLE_PYTHON && shown->count &&
		       roles->roles[vec_last(shown)] == ROLE_DISPATCH)
			shown->count--;
		if (mode == FRAMES_NATIVE   ? role != ROLE_PYTHON
		    : mode == FRAMES_PYTHON ? role == ROLE_PYTHON || role == ROLE_MARKER
					    : role != ROLE_PLUMBING)
			vec_push(shown, stack.items[i]);
	}
	return (struct id_list){ shown->items, shown->count };
}
