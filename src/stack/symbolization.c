#include "stack/symbolization.h"

#include "base/rlimits.h"
#include "base/text.h"
#include "profile/columns.h"
#include "runtimes/python/threads.h"

void namer_deinit(struct namer *namer)
{
	symbolizer_deinit(&namer->symbolizer);
	if (namer->saved)
		profile_deinit(namer->saved);
	free(namer->saved);
}

void namer_release(struct namer *namer, module_vec *retired)
{
	vec_each (module, retired)
		symbolizer_forget(&namer->symbolizer, *module);
	modules_release(namer->modules, retired);
}

void naming_init(struct naming *naming, struct namer *namer, struct profile *profile)
{
	*naming = (struct naming){ .namer = namer, .profile = profile, .frames = TABLE_OF(struct frame_run) };
	symbolizer_begin_round(&namer->symbolizer);
}

void naming_deinit(struct naming *naming)
{
	for (enum shortage shortage = 0; shortage < SHORTAGE_COUNT; shortage++)
		if (shortage_note(shortage))
			profile_add_note(naming->profile, "%s", shortage_note(shortage));
	table_deinit(&naming->frames);
	vec_deinit(&naming->frame_ids);
	vec_deinit(&naming->mappings);
	vec_deinit(&naming->stack);
}

/*
 * A program that is run again and again is a new module at a random address each time, and would fill
 * the profile with copies of its frames. So once modules are being released, link-time addresses are shown.
 */
static uint64_t shown_bias(const struct naming *naming, const struct module *module)
{
	return naming->mappings_may_overlap && module->follows_release ? 0 : module->bias;
}

static uint32_t mapping_of(struct naming *naming, const struct module *module)
{
	struct profile *profile = naming->profile;
	vec_extend(&naming->mappings, module->id + 1);
	uint32_t *id = &naming->mappings.items[module->id];
	if (*id == NO_MAPPING) {
		scoped_free char *build_id = module_build_id(module);
		uint64_t shift = module->bias - shown_bias(naming, module);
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

static void name_native(struct naming *naming, code_address raw)
{
	struct profile *profile = naming->profile;
	const struct module *module = naming->namer->modules->items[code_module(raw)];
	scoped(source_frames_deinit) source_frames sources = { 0 };
	if (!symbolizer_describe(&naming->namer->symbolizer, module, code_offset(raw), &sources) &&
	    (module->fd >= 0 || !shortage_note(SHORTAGE_FILES)))
		profile_add_note(profile,
				 "%s or its debug file was written over during the capture, so names and "
				 "callers may be missing",
				 path_base(module->path));
	vec_each (source, &sources) {
		struct function function = { .name = profile_add_text(profile, source->name),
					     .start_line = (uint32_t)source->start_line };
		function.file = profile_add_text(profile, source->file);
		struct frame frame = {
			.address = code_offset(raw) + shown_bias(naming, module),
			.mapping = mapping_of(naming, module),
			.function = profile_add_function(profile, function),
			.line = (uint32_t)MAX(source->line, 0),
			.inlined = source != sources.items,
		};
		vec_push(&naming->frame_ids, profile_add_frame(profile, frame));
	}
}

static void name_python(struct naming *naming, const struct python_place *place)
{
	struct profile *profile = naming->profile;
	const struct code *code = place->code;
	scoped_free char *name = text_format("%s (%s)", code->name, path_base(code->file));
	struct function function = { .name = profile_add_text(profile, name),
				     .start_line = (uint32_t)MAX(code->first_line, 0) };
	function.file = profile_add_text(profile, code->file);
	struct frame frame = { .function = profile_add_function(profile, function),
			       .line = (uint32_t)place->line };
	frame.mapping = profile_add_mapping(
		profile, (struct profile_mapping){ .path = profile_add_text(profile, MAPPING_PYTHON) });
	vec_push(&naming->frame_ids, profile_add_frame(profile, frame));
}

code_address namer_save(struct namer *namer, code_address raw)
{
	if (!namer->saved)
		profile_init(namer->saved = allocate(1, sizeof *namer->saved));
	scoped(naming_deinit) struct naming naming = { .namer = namer, .profile = namer->saved };
	name_native(&naming, raw);
	return code_address_of(
		RAW_SAVED, profile_add_stack(namer->saved, naming.frame_ids.items, naming.frame_ids.count));
}

static uint32_t copy_text(struct profile *to, const struct profile *from, uint32_t id)
{
	return profile_add_text(to, profile_text(from, id));
}

static uint32_t copy_frame(struct profile *to, const struct profile *from, uint32_t id)
{
	struct frame frame = *profile_frame(from, id);
	struct function function = *profile_function(from, frame.function);
	struct profile_mapping mapping = *profile_mapping(from, frame.mapping);
	function.name = copy_text(to, from, function.name);
	function.file = copy_text(to, from, function.file);
	mapping.path = copy_text(to, from, mapping.path);
	mapping.build_id = copy_text(to, from, mapping.build_id);
	frame.function = profile_add_function(to, function);
	frame.mapping = profile_add_mapping(to, mapping);
	return profile_add_frame(to, frame);
}

static void name_saved(struct naming *naming, uint32_t stack)
{
	struct profile *to = naming->profile;
	const struct profile *from = naming->namer->saved;
	struct id_list ids = profile_stack(from, stack);
	for (size_t i = 0; i < ids.count; i++)
		vec_push(&naming->frame_ids, copy_frame(to, from, ids.items[i]));
	vec_each (note, &from->notes)
		profile_add_note(to, "%s", profile_text(from, *note));
}

static struct frame_run frames_of(struct naming *naming, code_address raw)
{
	static const char *const markers[] = {
		[MARKER_TRUNCATED] = FRAME_TRUNCATED, [MARKER_OMITTED] = FRAME_OMITTED,
		[MARKER_UNSAMPLED] = FRAME_UNSAMPLED, [MARKER_KERNEL_WORKER] = "[kernel worker]",
		[MARKER_32_BIT] = "[32-bit program]",
	};
	bool added;
	struct frame_run *run = table_put(&naming->frames, &raw, sizeof raw, &added);
	if (!added)
		return *run;
	run->first = (uint32_t)naming->frame_ids.count;
	if (code_module(raw) == RAW_MARKER)
		vec_push(&naming->frame_ids, profile_add_marker(naming->profile, markers[code_offset(raw)]));
	else if (code_module(raw) == RAW_PYTHON)
		name_python(naming, raw_python_place(raw));
	else if (code_module(raw) == RAW_SAVED)
		name_saved(naming, (uint32_t)code_offset(raw));
	else
		name_native(naming, raw);
	run->count = (uint32_t)naming->frame_ids.count - run->first;
	return *run;
}

uint32_t naming_stack(struct naming *naming, const struct table *raw_stacks, uint32_t id)
{
	const code_address *raw = table_key(raw_stacks, id);
	naming->stack.count = 0;
	for (size_t i = 0; i < table_key_size(raw_stacks, id) / sizeof *raw; i++) {
		struct frame_run run = frames_of(naming, raw[i]);
		for (uint32_t at = run.first; at < run.first + run.count; at++)
			vec_push(&naming->stack, naming->frame_ids.items[at]);
	}
	return profile_add_stack(naming->profile, naming->stack.items, naming->stack.count);
}

void time_profile_reset(struct profile *profile)
{
	profile_deinit(profile);
	time_profile_init(profile);
}

void time_profile_init(struct profile *profile)
{
	profile_init(profile);
	profile_add_column(profile, COLUMN_SAMPLES, "count");
	profile->default_column = profile_add_column(profile, COLUMN_CPU, "nanoseconds");
	profile_add_column(profile, COLUMN_WALL, "nanoseconds");
	profile_add_column(profile, COLUMN_GIL, "nanoseconds");
}

size_t identity_labels(const struct identity *identity, struct profile *profile, struct label *labels)
{
	size_t count = 0;
	if (*identity->process)
		labels[count++] = profile_text_label(profile, LABEL_PROCESS, identity->process);
	if (*identity->thread)
		labels[count++] = profile_text_label(profile, LABEL_THREAD, identity->thread);
	if (identity->pid)
		labels[count++] = profile_number_label(profile, LABEL_PID, identity->pid);
	if (identity->tid)
		labels[count++] = profile_number_label(profile, LABEL_TID, identity->tid);
	return count;
}

static uint32_t labels_of(struct profile *profile, const struct identity *identity,
			  struct observation observation)
{
	static const char *const states[] = {
		[STATE_RUNNING] = STATE_TEXT_RUNNING,   [STATE_QUEUED] = STATE_TEXT_QUEUED,
		[STATE_SLEEPING] = STATE_TEXT_SLEEPING, [STATE_UNINTERRUPTIBLE] = STATE_TEXT_UNINTERRUPTIBLE,
		[STATE_STOPPED] = STATE_TEXT_STOPPED,
	};
	struct label labels[IDENTITY_LABEL_LIMIT + 3];
	size_t count = identity_labels(identity, profile, labels);
	labels[count++] = profile_text_label(profile, LABEL_STATE, states[observation.state]);
	if (observation.gil != GIL_UNRELATED)
		labels[count++] = profile_text_label(
			profile, LABEL_GIL, observation.gil == GIL_HELD ? GIL_TEXT_HELD : GIL_TEXT_WANTED);
	if (observation.syscall != NO_SYSCALL) {
		const char *name = syscall_name(observation.syscall);
		scoped_free char *wait =
			name ? text_copy(name) : text_format("syscall %d", observation.syscall);
		labels[count++] = profile_text_label(profile, LABEL_WAIT, wait);
	}
	return profile_add_labels(profile, labels, count);
}

void name_batch(struct namer *namer, const struct batch *batch, struct profile *profile)
{
	scoped(naming_deinit) struct naming naming;
	naming_init(&naming, namer, profile);
	naming.mappings_may_overlap = true;
	for (uint32_t id = 0; id < table_count(&batch->rows); id++) {
		const struct batch_row *row = table_key(&batch->rows, id);
		const struct weights *weights = table_value(&batch->rows, id);
		struct sample sample = { .stack = naming_stack(&naming, &batch->stacks,
							       row->observation.stack) };
		sample.labels =
			labels_of(profile, table_key(&batch->identities, row->identity), row->observation);
		profile_add_sample(profile, sample,
				   (int64_t[]){ weights->samples, weights->cpu_ns, weights->wall_ns,
						row->observation.gil == GIL_HELD ? weights->wall_ns : 0 });
	}
	if (batch->facts.start_ns)
		capture_facts_add(&profile->facts, &batch->facts);
}
