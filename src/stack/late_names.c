#include "stack/late_names.h"

#include "base/text.h"
#include "profile/restack.h"
#include "symbols/symbolizer.h"

struct renaming {
	struct profile *profile;
	const struct debug_places *places;
	struct frame_run *runs; /* by old frame; empty for one that stays */
	id_vec frames;
};

static bool is_offset(const char *name, const char *path)
{
	const char *module = path_base(path);
	return text_starts(name, module) && text_starts(name + strlen(module), "+0x");
}

static bool rename_frame(struct renaming *renaming, struct symbolizer *symbolizer,
			 const struct module *module, uint32_t id)
{
	struct profile *profile = renaming->profile;
	struct frame frame = *profile_frame(profile, id);
	scoped(source_frames_deinit) source_frames sources = { 0 };
	if (!symbolizer_describe(symbolizer, module, frame.address - module->bias, &sources) ||
	    !sources.count || is_offset(sources.items[0].name, module->path) ||
	    (!sources.items[0].file && !is_offset(profile_frame_name(profile, id), module->path)))
		return false;
	struct frame_run *run = &renaming->runs[id];
	run->first = (uint32_t)renaming->frames.count;
	vec_each (source, &sources) {
		/* The capture has added those that it could tell. */
		if (source->is_cython)
			continue;
		struct function function = { .name = profile_add_text(profile, source->name),
					     .start_line = (uint32_t)MAX(source->start_line, 0) };
		function.file = profile_add_text(profile, source->file);
		frame.function = profile_add_function(profile, function);
		frame.line = (uint32_t)MAX(source->line, 0);
		frame.inlined = run->count++ > 0;
		vec_push(&renaming->frames, profile_add_frame(profile, frame));
	}
	return true;
}

static void drop_note(struct profile *profile, const char *note)
{
	size_t kept = 0;
	vec_each (id, &profile->notes)
		if (!text_equal(profile_text(profile, *id), note))
			profile->notes.items[kept++] = *id;
	profile->notes.count = kept;
}

/* `ids` are the frames of all the mappings that have one build id. */
static void rename_module(struct renaming *renaming, const id_vec *ids)
{
	struct profile *profile = renaming->profile;
	const struct profile_mapping *first =
		profile_mapping(profile, profile_frame(profile, ids->items[0])->mapping);
	const char *path = profile_text(profile, first->path),
		   *build_id = profile_text(profile, first->build_id);
	bool asked = renaming->places->directories.count || table_count(&renaming->places->files),
	     has_offsets = false, renamed = false, misfits = false;
	vec_each (id, ids)
		has_offsets |= is_offset(profile_frame_name(profile, *id), path);
	if (!asked && !has_offsets)
		return;
	scoped(saved_module_close) struct module module;
	bool found = saved_module_open(&module, renaming->places, path, build_id);
	scoped(symbolizer_deinit) struct symbolizer symbolizer = { .round = 1 };
	for (size_t i = 0; found && i < ids->count; i++) {
		const struct profile_mapping *mapping =
			profile_mapping(profile, profile_frame(profile, ids->items[i])->mapping);
		if (saved_module_bias(&module, mapping->start, mapping->end, &module.bias))
			renamed |= rename_frame(renaming, &symbolizer, &module, ids->items[i]);
		else
			misfits = true;
	}
	scoped_free char *missing =
		text_format("no debug file names %s, whose build id is %s", path_base(path), build_id);
	if (renamed) {
		/* An earlier attempt may have saved it. */
		drop_note(profile, missing);
		profile_add_note(profile, "frames of %s were named after the capture, by its build id",
				 path_base(path));
	} else if (asked && has_offsets && misfits) {
		profile_add_note(profile,
				 "%s was not mapped as one whole segment, so it cannot be named afterwards",
				 path_base(path));
	} else if (asked && has_offsets) {
		profile_add_note(profile, "%s", missing);
	}
}

static void rewrite(const void *context, struct profile *to, struct id_list stack, id_vec *frames)
{
	const struct renaming *renaming = context;
	for (size_t i = 0; i < stack.count; i++) {
		struct frame_run run = renaming->runs[stack.items[i]];
		bool has_inlines = i + 1 < stack.count && profile_frame(to, stack.items[i + 1])->inlined;
		if (!run.count || has_inlines)
			vec_push(frames, stack.items[i]);
		for (uint32_t at = 0; at < run.count && !has_inlines; at++)
			vec_push(frames, renaming->frames.items[run.first + at]);
	}
}

void profile_name_late(struct profile *profile, const struct debug_places *places)
{
	scoped_free struct frame_run *runs = allocate(table_count(&profile->frames), sizeof *runs);
	scoped_table by_build_id = TABLE_OF(id_vec);
	for (uint32_t id = 0; id < table_count(&profile->frames); id++) {
		const struct frame *frame = profile_frame(profile, id);
		const struct profile_mapping *mapping = profile_mapping(profile, frame->mapping);
		if (!mapping->build_id || frame->inlined ||
		    profile_function(profile, frame->function)->file || frame->address < mapping->start ||
		    frame->address >= mapping->end)
			continue;
		id_vec *ids = table_put(&by_build_id, &mapping->build_id, sizeof mapping->build_id, NULL);
		vec_push(ids, id);
	}
	struct renaming renaming = { profile, places, runs, { 0 } };
	for (uint32_t id = 0; id < table_count(&by_build_id); id++) {
		id_vec *ids = table_value(&by_build_id, id);
		rename_module(&renaming, ids);
		vec_deinit(ids);
	}
	if (renaming.frames.count) {
		scoped_profile old = *profile;
		profile_init_restacked(profile, &old, NULL, rewrite, &renaming);
	}
	vec_deinit(&renaming.frames);
}
