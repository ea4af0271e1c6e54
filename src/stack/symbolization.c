#include "stack/symbolization.h"

#include "base/rlimits.h"
#include "base/text.h"
#include "profile/columns.h"

#include <inttypes.h>

void stack_symbolizer_deinit(struct stack_symbolizer *symbolizer)
{
	symbolizer_deinit(&symbolizer->native);
	if (symbolizer->saved)
		profile_deinit(symbolizer->saved);
	free(symbolizer->saved);
}

void stack_symbolizer_release(struct stack_symbolizer *symbolizer, module_vec *retired)
{
	vec_each (module, retired)
		symbolizer_forget(&symbolizer->native, *module);
	modules_release(symbolizer->modules, retired);
}

void symbolization_init(struct symbolization *symbolization, struct stack_symbolizer *symbolizer,
			struct profile *profile)
{
	*symbolization = (struct symbolization){ .symbolizer = symbolizer,
						 .profile = profile,
						 .frames = TABLE_OF(struct frame_run) };
	symbolizer_begin_round(&symbolizer->native);
}

static void explain_gaps(struct symbolization *symbolization)
{
	const struct stack_symbolizer *symbolizer = symbolization->symbolizer;
	for (uint32_t id = 0; id < symbolization->mappings.count; id++) {
		const struct module *module = symbolization->mappings.items[id] == NO_MAPPING
						      ? NULL
						      : symbolizer->modules->items[id];
		scoped_free char *note = module ? symbolizer_explain_gaps(&symbolizer->native, module) : NULL;
		if (note)
			profile_add_note(symbolization->profile, "%s", note);
	}
}

void symbolization_deinit(struct symbolization *symbolization)
{
	explain_gaps(symbolization);
	for (enum shortage shortage = 0; shortage < SHORTAGE_COUNT; shortage++)
		if (shortage_note(shortage))
			profile_add_note(symbolization->profile, "%s", shortage_note(shortage));
	table_deinit(&symbolization->frames);
	vec_deinit(&symbolization->frame_ids);
	vec_deinit(&symbolization->mappings);
	vec_deinit(&symbolization->stack);
}

/*
 * A program that is run again and again is a new module at a random address each time, and would fill
 * the profile with copies of its frames. So once modules are being released, link-time addresses are shown.
 */
static uint64_t shown_bias(const struct symbolization *symbolization, const struct module *module)
{
	return symbolization->mappings_may_overlap && module->follows_release ? 0 : module->bias;
}

static uint32_t mapping_of(struct symbolization *symbolization, const struct module *module)
{
	struct profile *profile = symbolization->profile;
	vec_extend(&symbolization->mappings, module->id + 1);
	uint32_t *id = &symbolization->mappings.items[module->id];
	if (*id == NO_MAPPING) {
		scoped_free char *build_id = module_build_id(module);
		uint64_t shift = module->bias - shown_bias(symbolization, module);
		struct profile_mapping mapping = { module->code.start - shift, module->code.end - shift,
						   module->code.offset,
						   profile_add_text(profile, module->path), 0 };
		mapping.build_id = profile_add_text(profile, build_id);
		*id = profile_add_mapping(profile, mapping);
		if (module->is_program && profile->program == NO_MAPPING)
			profile->program = *id;
	}
	return *id;
}

static void add_python_frame(struct symbolization *symbolization, const char *mapping, const char *bare_name,
			     const char *file, int start_line, int line)
{
	struct profile *profile = symbolization->profile;
	scoped_free char *name = text_format("%s (%s)", bare_name, path_base(file));
	struct function function = { .name = profile_add_text(profile, name),
				     .start_line = (uint32_t)MAX(start_line, 0) };
	function.file = profile_add_text(profile, file);
	struct frame frame = { .function = profile_add_function(profile, function), .line = (uint32_t)line };
	frame.mapping = profile_add_mapping(
		profile, (struct profile_mapping){ .path = profile_add_text(profile, mapping) });
	vec_push(&symbolization->frame_ids, profile_add_frame(profile, frame));
}

static void name_native(struct symbolization *symbolization, code_address raw)
{
	struct profile *profile = symbolization->profile;
	const struct module *module = symbolization->symbolizer->modules->items[code_module(raw)];
	scoped(source_frames_deinit) source_frames sources = { 0 };
	if (!symbolizer_describe(&symbolization->symbolizer->native, module, code_offset(raw), &sources) &&
	    (module->fd >= 0 || !shortage_note(SHORTAGE_FILES)))
		profile_add_note(profile,
				 "%s or its debug file was written over during the capture, so names and "
				 "callers may be missing",
				 path_base(module->path));
	uint64_t address = module->perf_history ? perf_history_address(module->perf_history, code_offset(raw))
						: code_offset(raw) + shown_bias(symbolization, module);
	vec_each (source, &sources) {
		if (source->is_cython) {
			add_python_frame(symbolization, MAPPING_CYTHON, source->name, source->file,
					 source->start_line, source->line);
			/* What follows is a call of its own, and one address must not count as two. */
			address = 0;
			continue;
		}
		struct function function = { .name = profile_add_text(profile, source->name),
					     .start_line = (uint32_t)source->start_line };
		function.file = profile_add_text(profile, source->file);
		struct frame frame = {
			.address = address,
			.mapping = mapping_of(symbolization, module),
			.function = profile_add_function(profile, function),
			.line = (uint32_t)MAX(source->line, 0),
			.inlined = source != sources.items && !source[-1].is_cython,
		};
		vec_push(&symbolization->frame_ids, profile_add_frame(profile, frame));
	}
}

static void name_python(struct symbolization *symbolization, const struct python_place *place)
{
	const struct code *code = place->code;
	add_python_frame(symbolization, MAPPING_PYTHON, code->name, code->file, code->first_line,
			 (int)place->line);
}

static void name_kernel(struct symbolization *symbolization, const char *function)
{
	scoped_free char *name = text_format("%s_[k]", function);
	vec_push(&symbolization->frame_ids,
		 profile_add_item(symbolization->profile, MAPPING_KERNEL, name, 0));
}

static void name_group(struct symbolization *symbolization, const char *group)
{
	scoped_free char *name = text_format("[%s]", group);
	vec_push(&symbolization->frame_ids, profile_add_marker(symbolization->profile, name));
}

code_address stack_symbolizer_save(struct stack_symbolizer *symbolizer, code_address raw)
{
	if (!symbolizer->saved)
		profile_init(symbolizer->saved = allocate(1, sizeof *symbolizer->saved));
	scoped(symbolization_deinit) struct symbolization symbolization = { .symbolizer = symbolizer,
									    .profile = symbolizer->saved };
	name_native(&symbolization, raw);
	return code_address_of(RAW_SAVED, profile_add_stack(symbolizer->saved, symbolization.frame_ids.items,
							    symbolization.frame_ids.count));
}

static void name_saved(struct symbolization *symbolization, uint32_t stack)
{
	struct profile *to = symbolization->profile;
	const struct profile *from = symbolization->symbolizer->saved;
	struct id_list ids = profile_stack(from, stack);
	for (size_t i = 0; i < ids.count; i++)
		vec_push(&symbolization->frame_ids, profile_copy_frame(to, from, ids.items[i], true));
	vec_each (note, &from->notes)
		profile_add_note(to, "%s", profile_text(from, *note));
}

static struct frame_run frames_of(struct symbolization *symbolization, code_address raw)
{
	static const char *const markers[] = {
		[MARKER_TRUNCATED] = FRAME_TRUNCATED,
		[MARKER_OMITTED] = FRAME_OMITTED,
		[MARKER_UNSAMPLED] = FRAME_UNSAMPLED,
		[MARKER_KERNEL_WORKER] = "[kernel worker]",
		[MARKER_32_BIT] = "[32-bit program]",
		[MARKER_UNPLACED] = "[unplaced]",
		[MARKER_UNPLACED_WITHOUT_ROOT] = "[unplaced: run as root]",
		[MARKER_SYSTEM_TIME] = "[system time]",
		[MARKER_ENDED_CHILDREN] = "[short-lived children]",
		[MARKER_COLLECTION] = "[garbage collection]",
		[MARKER_GREENLET_SWITCH] = "[greenlet switch]",
	};
	bool added;
	struct frame_run *run = table_put(&symbolization->frames, &raw, sizeof raw, &added);
	if (!added)
		return *run;
	run->first = (uint32_t)symbolization->frame_ids.count;
	if (code_module(raw) == RAW_MARKER)
		vec_push(&symbolization->frame_ids,
			 profile_add_marker(symbolization->profile, markers[code_offset(raw)]));
	else if (code_module(raw) == RAW_PYTHON)
		name_python(symbolization, raw_python_place(raw));
	else if (code_module(raw) == RAW_KERNEL)
		name_kernel(symbolization, raw_text(raw));
	else if (code_module(raw) == RAW_GROUP)
		name_group(symbolization, raw_text(raw));
	else if (code_module(raw) == RAW_SAVED)
		name_saved(symbolization, (uint32_t)code_offset(raw));
	else
		name_native(symbolization, raw);
	run->count = (uint32_t)symbolization->frame_ids.count - run->first;
	return *run;
}

uint32_t symbolize_stack(struct symbolization *symbolization, const struct table *raw_stacks, uint32_t id)
{
	const code_address *raw = table_key(raw_stacks, id);
	symbolization->stack.count = 0;
	for (size_t i = 0;
	     i < table_key_size(raw_stacks, id) / sizeof *raw && raw[i] != raw_marker(MARKER_WAITS_FOR);
	     i++) {
		struct frame_run run = frames_of(symbolization, raw[i]);
		for (uint32_t at = run.first; at < run.first + run.count; at++)
			vec_push(&symbolization->stack, symbolization->frame_ids.items[at]);
	}
	return profile_add_stack(symbolization->profile, symbolization->stack.items,
				 symbolization->stack.count);
}

uint32_t symbolize_wait_object(struct symbolization *symbolization, const struct table *raw_stacks,
			       uint32_t id)
{
	const code_address *raw = table_key(raw_stacks, id);
	size_t count = table_key_size(raw_stacks, id) / sizeof *raw;
	if (count < 2 || raw[count - 2] != raw_marker(MARKER_WAITS_FOR))
		return NO_TEXT;
	code_address object = raw[count - 1];
	if (code_module(object) == RAW_TEXT)
		return profile_add_text(symbolization->profile, raw_text(object));
	struct stack_symbolizer *symbolizer = symbolization->symbolizer;
	const struct module *module =
		code_module(object) == RAW_ADDRESS ? NULL : symbolizer->modules->items[code_module(object)];
	scoped_free char *name = module ? symbolizer_name_variable(&symbolizer->native, module,
								   code_offset(object), &(uint64_t){ 0 })
					: NULL;
	if (!name)
		name = text_format("%s%s%#" PRIx64, module ? path_base(module->path) : "", module ? "+" : "",
				   code_offset(object));
	return profile_add_text(symbolization->profile, name);
}
