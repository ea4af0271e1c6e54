#include "profile/view.h"

#include "base/text.h"
#include "profile/columns.h"
#include "profile/merge.h"
#include "profile/restack.h"
#include "profile/short_names.h"
#include "profile/wait_leaf.h"

#include <inttypes.h>

/* What a set of labels means for the stacks that carry it. */
struct labelling {
	bool known, running, queued, base;
	uint32_t thread, state;
	uint32_t roots[2], root_count;
	int64_t samples;
	uint32_t leaf; /* or NO_ID */
};

struct builder {
	struct view *view;
	struct node_index index;
	struct labelling *labellings; /* by label set */
	struct table threads, states;
	id_vec key, shown;
	int samples, wall; /* columns */
};

static uint32_t intern_thread(struct builder *builder, uint32_t labels)
{
	const struct profile *profile = builder->view->profile;
	struct view_thread thread = {
		.pid = profile_label_number(profile, labels, LABEL_PID),
		.tid = profile_label_number(profile, labels, LABEL_TID),
		.process = profile_label_text(profile, labels, LABEL_PROCESS),
		.name = profile_label_text(profile, labels, LABEL_THREAD),
	};
	uint32_t id = table_intern(&builder->threads, &thread, offsetof(struct view_thread, values));
	if (id == builder->view->threads.count)
		vec_push(&builder->view->threads, thread);
	return id;
}

static uint32_t root_node(struct builder *builder, const char *kind, int64_t id, const char *name)
{
	scoped_free char *text = id ? text_format("[%s %" PRId64 " %s]", kind, id, name)
				    : text_format("[short-lived %s %s]", kind, name);
	return node_index_marker(&builder->index, text);
}

static uint32_t wait_node(struct builder *builder, uint32_t labels)
{
	scoped_free char *text =
		wait_leaf_text(builder->view->profile, labels, builder->view->options->lines);
	return text ? node_index_marker(&builder->index, text) : NO_ID;
}

static struct labelling *labelling_of(struct builder *builder, uint32_t labels)
{
	struct view *view = builder->view;
	struct labelling *labelling = &builder->labellings[labels];
	if (labelling->known)
		return labelling;
	struct view_state state = { profile_label_text(view->profile, labels, LABEL_STATE),
				    profile_label_text(view->profile, labels, LABEL_WAIT),
				    profile_label_text(view->profile, labels, LABEL_GIL), 0 };
	*labelling = (struct labelling){
		.known = true,
		.base = *profile_label_text(view->profile, labels, LABEL_BASE),
		.running = text_equal(state.state, STATE_TEXT_RUNNING),
		.queued = text_equal(state.state, STATE_TEXT_QUEUED),
		.thread = intern_thread(builder, labels),
		.state = table_intern(&builder->states, &state, sizeof state),
		.leaf = view->by == builder->wall && view->options->frames != FRAMES_PYTHON
				? wait_node(builder, labels)
				: NO_ID,
	};
	if (labelling->state == view->states.count)
		vec_push(&view->states, state);
	const struct view_thread *thread = &view->threads.items[labelling->thread];
	if (view->options->threads && *thread->process)
		labelling->roots[labelling->root_count++] =
			root_node(builder, "process", thread->pid, thread->process);
	if (view->options->threads && (thread->tid || *thread->name))
		labelling->roots[labelling->root_count++] =
			root_node(builder, "thread", thread->tid, thread->name);
	return labelling;
}

static void count_in_summaries(struct builder *builder, struct labelling *labelling, struct id_list stack,
			       const int64_t *values)
{
	struct view *view = builder->view;
	struct view_thread *thread = &view->threads.items[labelling->thread];
	values_add(view->totals, values, view->profile->column_count);
	values_add(thread->values, values, view->profile->column_count);
	if (builder->wall != NO_COLUMN) {
		view->states.items[labelling->state].wall += values[builder->wall];
		thread->running += labelling->running ? values[builder->wall] : 0;
		thread->queued += labelling->queued ? values[builder->wall] : 0;
	}
	if (builder->samples == NO_COLUMN || !values[builder->samples])
		return;
	labelling->samples += values[builder->samples];
	if (labelling->samples > thread->main_state_samples) {
		thread->main_state = labelling->state;
		thread->main_state_samples = labelling->samples;
	}
	if (stack.count && text_equal(profile_frame_name(view->profile, stack.items[0]), FRAME_TRUNCATED))
		view->truncated_samples += values[builder->samples];
}

/* Fills `frames`, and returns the marker that must follow them for want of any code, or NULL. */
static const char *choose_frames(const struct view *view, struct id_list stack, id_vec *frames)
{
	/* The list may lie in `frames` itself, which is then only ever written at or before what is read. */
	struct id_list shown = frames_shown(&view->roles, view->options->frames, stack, frames);
	bool has_code = false;
	frames->count = 0;
	for (size_t i = 0; i < shown.count; i++) {
		uint32_t frame = shown.items[i];
		if (view->hidden && view->hidden[frame])
			continue;
		has_code = has_code || !frame_is_marker(view->profile, frame);
		vec_push(frames, frame);
	}
	if (!shown.count)
		return stack.count ? FRAME_NO_PYTHON : "[no stack]";
	return !has_code && view->hidden && view->hidden[shown.items[shown.count - 1]] ? FRAME_HIDDEN : NULL;
}

static void rewrite_stack(const void *view, struct profile *to, struct id_list stack, id_vec *frames)
{
	const char *marker = choose_frames(view, stack, frames);
	/* A function whose host is hidden must not seem to be inlined into another. */
	for (size_t i = 0; i < frames->count; i++) {
		struct frame frame = *profile_frame(to, frames->items[i]);
		const struct frame *before = i ? profile_frame(to, frames->items[i - 1]) : NULL;
		if (frame.inlined &&
		    (!before || before->address != frame.address || before->mapping != frame.mapping)) {
			frame.inlined = false;
			frames->items[i] = profile_add_frame(to, frame);
		}
	}
	if (marker)
		vec_push(frames, profile_add_marker(to, marker));
}

void view_to_profile(const struct view *view, struct profile *profile)
{
	profile_init_restacked(profile, view->profile, view->kept, rewrite_stack, view);
	scoped_free char *note = view->hidden ? filter_hiding_text(&view->options->filter) : NULL;
	if (note)
		profile_add_note(profile, "%s", note);
}

static void add_sample(struct builder *builder, uint32_t id)
{
	struct view *view = builder->view;
	const struct sample *sample = profile_sample(view->profile, id);
	const int64_t *values = profile_values(view->profile, id);
	view->row_of_sample[id] = NO_ID;
	view->unfiltered_total += values[view->by];
	if (view->kept && !view->kept[id])
		return;
	struct id_list stack = profile_stack(view->profile, sample->stack);
	struct labelling *labelling = labelling_of(builder, sample->labels);

	id_vec *key = &builder->key;
	key->count = 0;
	vec_push(key, labelling->thread);
	for (uint32_t i = 0; i < labelling->root_count; i++)
		vec_push(key, labelling->roots[i]);
	const char *marker = choose_frames(view, stack, &builder->shown);
	vec_each (frame, &builder->shown)
		vec_push(key, node_index_frame(&builder->index, *frame));
	if (marker)
		vec_push(key, node_index_marker(&builder->index, marker));
	if (labelling->leaf != NO_ID)
		vec_push(key, labelling->leaf);
	int columns = view->profile->column_count;
	view->row_of_sample[id] = table_intern(&view->rows, key->items, key->count * sizeof *key->items);
	int64_t *row = table_value(&view->rows, view->row_of_sample[id]);
	values_add(row, values, columns);
	for (int column = 0; labelling->base && column < columns; column++) {
		row[columns + column] -= values[column];
		view->whole[column] -= values[column];
	}
	if (!view->difference)
		values_add(view->whole, values, columns);
	count_in_summaries(builder, labelling, stack, values);
}

/* A CPU profile of a process that is idle or hung would be empty, or noise. */
static bool is_idle(const struct profile *profile)
{
	int cpu = profile_find_column(profile, COLUMN_CPU), wall = profile_find_column(profile, COLUMN_WALL);
	if (profile->default_column != cpu || wall == NO_COLUMN)
		return false;
	int64_t used = 0, watched = 0;
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		used += llabs(profile_values(profile, id)[cpu]);
		watched += llabs(profile_values(profile, id)[wall]);
	}
	/* A profile that was saved through a filter may cover only a little of the capture. */
	return used < MIN(profile->facts.duration_ns, watched) / 100;
}

bool view_init(struct view *view, const struct profile *profile, const struct view_options *options,
	       struct error *err)
{
	*view = (struct view){ .profile = profile,
			       .options = options,
			       .difference = profile_is_difference(profile) };
	view->rows.value_size = profile->samples.value_size * (view->difference ? 2 : 1);
	struct builder builder = {
		.view = view,
		.samples = profile_find_column(profile, COLUMN_SAMPLES),
		.wall = profile_find_column(profile, COLUMN_WALL),
	};
	view->idle = !options->by && is_idle(profile);
	view->by = view->idle ? builder.wall : profile->default_column;
	if (options->by && !column_choose(profile, options->by, &view->by, err))
		return false;

	function_names_init(&view->names, profile);
	if (!filter_apply(&options->filter, profile, &view->names, &view->kept, err) ||
	    !filter_hide(&options->filter, profile, &view->names, &view->hidden, err))
		return false;
	node_index_init(&builder.index, profile, &view->names, &view->nodes, options->lines);
	frame_roles_init(&view->roles, profile);
	view->row_of_sample = allocate(profile_sample_count(profile), sizeof *view->row_of_sample);
	builder.labellings = allocate(table_count(&profile->label_sets), sizeof *builder.labellings);
	for (uint32_t id = 0; id < profile_sample_count(profile); id++)
		add_sample(&builder, id);
	node_index_deinit(&builder.index);
	table_deinit(&builder.threads);
	table_deinit(&builder.states);
	free(builder.labellings);
	free(builder.key.items);
	free(builder.shown.items);
	if (options->names == NAMES_SHORT)
		nodes_shorten(&view->nodes, &view->names, &view->short_names);
	return true;
}

void view_deinit(struct view *view)
{
	vec_each (node, &view->nodes)
		free(node->name);
	vec_deinit(&view->nodes);
	function_names_deinit(&view->names);
	vec_deinit(&view->threads);
	vec_deinit(&view->states);
	table_deinit(&view->rows);
	frame_roles_deinit(&view->roles);
	table_deinit(&view->short_names);
	free(view->hidden);
	free(view->kept);
	free(view->row_of_sample);
}

char *view_thread_title(const struct view_thread *thread)
{
	if (thread->tid)
		return text_format("%s (thread %" PRId64 " of %" PRId64 ")", thread->name, thread->tid,
				   thread->pid);
	return *thread->name ? text_format("%s (short-lived threads)", thread->name)
			     : text_copy(*thread->process ? thread->process : "all");
}

char *view_state_text(const struct view_state *state)
{
	return text_format("%s%s%s%s%s", state->state, *state->wait ? " in " : "", state->wait,
			   *state->gil ? ", " : "", state->gil);
}

void view_sum_by_label(const struct view *view, const char *key, struct table *sums)
{
	const struct profile *profile = view->profile;
	for (uint32_t id = 0; id < profile_sample_count(profile); id++) {
		const char *text = profile_label_text(profile, profile_sample(profile, id)->labels, key);
		if (*text && (!view->kept || view->kept[id]))
			values_add(table_put(sums, text, strlen(text), NULL), profile_values(profile, id),
				   profile->column_count);
	}
}
