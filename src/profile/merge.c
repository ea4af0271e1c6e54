#include "profile/merge.h"

#include "base/text.h"
#include "profile/columns.h"
#include "profile/moves.h"
#include "profile/time_axis.h"

#include <stdio.h>

struct merger {
	struct profile *to;
	const struct profile *from;
	bool subtract;
	uint32_t *frames, *label_sets;         /* the new id + 1, by old id */
	const struct source_place *places;     /* by function; NULL if all stay where they are */
	const char *old_program, *new_program; /* paths, if it has been renamed */
};

static void list_columns(const struct profile *profile, char *text, size_t size)
{
	*text = 0;
	for (int column = 0; column < profile->column_count; column++) {
		size_t used = strlen(text);
		snprintf(text + used, size - used, "%s%s/%s", column ? ", " : "",
			 profile_text(profile, profile->columns[column].type),
			 profile_text(profile, profile->columns[column].unit));
	}
}

static int same_column(const struct profile *to, const struct profile *from, int column)
{
	int found = profile_find_column(to, profile_text(from, from->columns[column].type));
	bool same_unit = found != NO_COLUMN && text_equal(profile_text(to, to->columns[found].unit),
							  profile_text(from, from->columns[column].unit));
	return same_unit ? found : NO_COLUMN;
}

bool profile_check_compatible(const struct profile *to, const struct profile *from, struct error *err)
{
	bool same = to->column_count == from->column_count;
	for (int column = 0; column < from->column_count; column++)
		same &= same_column(to, from, column) != NO_COLUMN;
	char ours[300], theirs[300];
	list_columns(to, ours, sizeof ours);
	list_columns(from, theirs, sizeof theirs);
	return same || fail(err,
			    "its values (%s) cannot be merged or compared with the other profile's (%s); "
			    "give profiles of one kind",
			    theirs, ours);
}

static uint32_t copy_text(const struct merger *merger, uint32_t id)
{
	return profile_copy_text(merger->to, merger->from, id);
}

static uint32_t copy_mapping(const struct merger *merger, uint32_t id)
{
	struct profile_mapping mapping = *profile_mapping(merger->from, id);
	const char *path = profile_text(merger->from, mapping.path);
	mapping.path = profile_add_text(merger->to, path == merger->old_program ? merger->new_program : path);
	mapping.build_id = copy_text(merger, mapping.build_id);
	return profile_add_mapping(merger->to, mapping);
}

static uint32_t copy_frame(struct merger *merger, uint32_t id)
{
	if (!merger->frames[id]) {
		struct frame frame = *profile_frame(merger->from, id);
		struct function function = *profile_function(merger->from, frame.function);
		function.name = copy_text(merger, function.name);
		if (merger->places) {
			function.file = profile_add_text(merger->to, merger->places[frame.function].file);
			function.start_line = merger->places[frame.function].start_line;
		} else {
			function.file = copy_text(merger, function.file);
		}
		frame.function = profile_add_function(merger->to, function);
		frame.mapping = copy_mapping(merger, frame.mapping);
		merger->frames[id] = profile_add_frame(merger->to, frame) + 1;
	}
	return merger->frames[id] - 1;
}

static uint32_t copy_labels(struct merger *merger, uint32_t id)
{
	if (!merger->label_sets[id]) {
		size_t count;
		const struct label *old = profile_labels(merger->from, id, &count);
		scoped_free struct label *labels = allocate(count + 1, sizeof *labels);
		for (size_t i = 0; i < count; i++)
			labels[i] = (struct label){ copy_text(merger, old[i].key),
						    copy_text(merger, old[i].text), old[i].number };
		if (merger->subtract)
			labels[count++] = profile_text_label(merger->to, LABEL_BASE, "true");
		merger->label_sets[id] = profile_add_labels(merger->to, labels, count) + 1;
	}
	return merger->label_sets[id] - 1;
}

static int64_t magnitude(const struct profile *profile, int column)
{
	int64_t sum = 0;
	for (uint32_t id = 0; id < profile_sample_count(profile); id++)
		sum += llabs(profile_values(profile, id)[column]);
	return sum;
}

static const char *program_path(const struct profile *profile)
{
	return profile_text(profile, profile_mapping(profile, profile->program)->path);
}

static bool has_module(const struct profile *profile, const char *path)
{
	for (uint32_t id = 0; id < table_count(&profile->mappings); id++)
		if (text_equal(path_base(profile_text(profile, profile_mapping(profile, id)->path)),
			       path_base(path)))
			return true;
	return false;
}

/* A base is an earlier form of the same program, even if it was run as app.old. */
static void follow_renaming(struct merger *merger)
{
	const char *old = program_path(merger->from), *new = program_path(merger->to);
	if (*old == '/' && *new == '/' && !has_module(merger->to, old) && !has_module(merger->from, new)) {
		merger->old_program = old;
		merger->new_program = new;
	}
}

enum relation { SAME_CAPTURE, OTHER_CAPTURE, BASE };

/* An axis that covered only some of the samples would misplace the others. */
static bool keeps_axis(const struct profile *to, const struct profile *from, enum relation relation)
{
	return relation == SAME_CAPTURE ||
	       (relation == OTHER_CAPTURE && (to->axis.spans.count || !profile_sample_count(to)) &&
		(from->axis.spans.count || !profile_sample_count(from)));
}

static void add_axis(struct profile *to, const struct profile *from, const uint32_t *samples)
{
	to->axis.resolution_us = MAX(to->axis.resolution_us, from->axis.resolution_us);
	vec_each (span, &from->axis.spans)
		time_axis_add(to, (struct time_span){ span->start_us, span->wall_us, span->cpu_us,
						      samples[span->sample], span->flags });
}

static bool add_samples(struct profile *to, const struct profile *from, enum relation relation,
			struct error *err)
{
	int columns[COLUMN_LIMIT] = { 0 };
	if (!profile_check_compatible(to, from, err))
		return false;
	for (int column = 0; column < from->column_count; column++) {
		columns[column] = same_column(to, from, column);
		if (magnitude(from, column) > VALUE_SUM_LIMIT - magnitude(to, columns[column]))
			return fail(err,
				    "its values are too large to add to the others; merge fewer profiles");
	}
	scoped_free uint32_t *frames = allocate(table_count(&from->frames), sizeof *frames);
	scoped_free uint32_t *label_sets = allocate(table_count(&from->label_sets), sizeof *label_sets);
	scoped_free struct source_place *places = relation == SAME_CAPTURE ? NULL : moves_find(to, from);
	bool subtract = relation == BASE;
	struct merger merger = { to, from, subtract, frames, label_sets, .places = places };
	if (subtract)
		follow_renaming(&merger);
	if (to->program == NO_MAPPING)
		to->program = copy_mapping(&merger, from->program);
	bool has_axis = keeps_axis(to, from, relation);
	scoped_free uint32_t *samples = allocate(profile_sample_count(from), sizeof *samples);
	scoped_vec id_vec stack = { 0 };
	for (uint32_t id = 0; id < profile_sample_count(from); id++) {
		const struct sample *sample = profile_sample(from, id);
		struct id_list old = profile_stack(from, sample->stack);
		stack.count = 0;
		for (size_t i = 0; i < old.count; i++)
			vec_push(&stack, copy_frame(&merger, old.items[i]));
		int64_t values[COLUMN_LIMIT] = { 0 };
		for (int column = 0; column < from->column_count; column++)
			values[columns[column]] = profile_values(from, id)[column] * (subtract ? -1 : 1);
		samples[id] =
			profile_add_sample(to,
					   (struct sample){ profile_add_stack(to, stack.items, stack.count),
							    copy_labels(&merger, sample->labels) },
					   values);
	}
	if (has_axis)
		add_axis(to, from, samples);
	else
		vec_deinit(&to->axis.spans);
	return true;
}

static bool merge(struct profile *to, const struct profile *from, enum relation relation, struct error *err)
{
	const char *command = profile_text(from, from->command), *engine = profile_text(from, from->engine);
	if (!to->column_count) {
		for (int column = 0; column < from->column_count; column++)
			profile_add_column(to, profile_text(from, from->columns[column].type),
					   profile_text(from, from->columns[column].unit));
		to->default_column = from->default_column;
		to->command = profile_add_text(to, command);
	}
	if (!add_samples(to, from, relation, err))
		return false;
	if (!text_equal(profile_text(to, to->command), command))
		to->command = profile_add_text(to, "(several)");
	/* The latest engine of a capture stands for it. */
	bool is_mixed = relation != SAME_CAPTURE && to->facts.duration_ns &&
			!text_equal(profile_text(to, to->engine), engine);
	if (is_mixed || *engine)
		to->engine = profile_add_text(to, is_mixed ? "(several)" : engine);
	vec_each (note, &from->notes)
		profile_add_note(to, "%s", profile_text(from, *note));
	capture_facts_add(&to->facts, &from->facts);
	return true;
}

bool profile_merge(struct profile *to, const struct profile *from, struct error *err)
{
	return merge(to, from, SAME_CAPTURE, err);
}

bool profile_merge_saved(struct profile *to, const struct profile *from, struct error *err)
{
	return merge(to, from, OTHER_CAPTURE, err);
}

bool profile_subtract(struct profile *to, const struct profile *base, struct error *err)
{
	if (profile_is_difference(base) || profile_is_difference(to))
		return fail(err,
			    "a difference cannot be compared again; give the profiles that it was made from");
	/* A census and its reference paths have the same values, but only the paths have callers. */
	bool is_either_empty = !profile_sample_count(to) || !profile_sample_count(base);
	if (profile_lists_types(to) && !is_either_empty &&
	    profile_has_callers(to) != profile_has_callers(base))
		return fail(err, "a census cannot be compared with reference paths; take both with the same "
				 "--retainers");
	if (!add_samples(to, base, BASE, err))
		return false;
	int64_t ours = to->facts.duration_ns, theirs = base->facts.duration_ns;
	if (profile_find_column(to, COLUMN_CPU) != NO_COLUMN && llabs(ours - theirs) > ours / 20)
		profile_add_note(to, "the base lasted %s and this profile %s; figures are not scaled",
				 quantity_text(theirs, UNIT_NANOSECONDS).text,
				 quantity_text(ours, UNIT_NANOSECONDS).text);
	return true;
}

bool profile_is_difference(const struct profile *profile)
{
	for (uint32_t labels = 0; labels < table_count(&profile->label_sets); labels++)
		if (*profile_label_text(profile, labels, LABEL_BASE))
			return true;
	return false;
}
