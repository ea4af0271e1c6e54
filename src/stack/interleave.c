#include "stack/interleave.h"

#include "stack/raw_stack.h"

static size_t count_evals_in(const struct native_stack *native, const struct build *build, size_t first,
			     size_t end)
{
	size_t count = 0;
	for (size_t i = first; build && i < end; i++)
		count += build_is_eval(build, native->frames.items[i].code);
	return count;
}

size_t count_eval_frames(const struct native_stack *native, const struct build *build)
{
	return count_evals_in(native, build, 0, native->frames.count);
}

/* Both stacks are consumed from their outer ends. */
struct merger {
	const struct native_stack *native;
	const python_frames *frames;
	const struct build *build;
	struct code_store *store;
	word_vec *raw;
	size_t frames_left, evals_to_skip;
	const struct python_stack *python; /* NULL for frames of no thread */
};

static void emit_python(struct merger *merger)
{
	size_t index = --merger->frames_left, from_root = merger->frames->count - 1 - index;
	if (index >= KEPT_AT_EACH_END && from_root >= KEPT_AT_EACH_END) {
		if (from_root == KEPT_AT_EACH_END)
			vec_push(merger->raw, raw_marker(MARKER_OMITTED));
		return;
	}
	const struct python_frame *frame = &merger->frames->items[index];
	const struct python_stack *python = merger->python;
	if (python && python->awaiters.count && frame->address == python->task_frame) {
		if (python->awaiters_omitted)
			vec_push(merger->raw, raw_marker(MARKER_OMITTED));
		append_python_frames(merger->store, python->awaiters.items, python->awaiters.count,
				     merger->raw);
	}
	const struct python_place *place = code_store_place(merger->store, frame->code, frame->position);
	vec_push(merger->raw, place ? raw_python(place) : raw_marker(MARKER_OMITTED));
}

/* Emits the frames whose anchors lie at or above `sp`. One with no anchor goes with the one before, unless it
 * is the innermost, whose native frame is just returning. */
static void emit_anchored(struct merger *merger, uint64_t sp)
{
	while (merger->frames_left) {
		uint64_t anchor = merger->frames->items[merger->frames_left - 1].anchor;
		if (anchor ? anchor < sp : merger->frames_left == 1)
			return;
		emit_python(merger);
	}
}

static void emit_all_but(struct merger *merger, size_t kept)
{
	while (merger->frames_left > kept)
		emit_python(merger);
}

/*
 * Up to 3.9 there is one call of the eval function for each frame. One call too many is the newest,
 * which has yet to link its frame; more belong to a greenlet's parent; too few were not unwound.
 */
static void align_by_count(struct merger *merger)
{
	size_t evals = count_eval_frames(merger->native, merger->build);
	if (merger->native->omitted)
		return;
	emit_all_but(merger, evals);
	if (evals > merger->frames_left + 1 || merger->native->end != UNWIND_REACHED_ROOT)
		merger->evals_to_skip = evals - merger->frames_left;
}

void interleave(const struct native_stack *native, const struct python_stack *python,
		const struct build *build, struct code_store *store, word_vec *raw)
{
	struct merger merger = { native, &python->frames, build, store, raw, build ? python->frames.count : 0,
				 0,      python };
	bool anchored = build && build->layout.version >= 310, whole = native->end == UNWIND_REACHED_ROOT;
	bool awaits_collector = build && python->may_collect;
	raw->count = 0;
	if (!whole || python->broken)
		vec_push(raw, raw_marker(MARKER_TRUNCATED));
	if (python->between_greenlets)
		vec_push(raw, raw_marker(MARKER_GREENLET_SWITCH));
	if (merger.frames_left && !anchored)
		align_by_count(&merger);
	for (size_t i = native->frames.count; i--;) {
		const struct native_frame *frame = &native->frames.items[i];
		bool is_eval = merger.frames_left && build_is_eval(build, frame->code);
		/* Frames whose native frame was not unwound go where it would have been. */
		if (anchored && !whole && i + 1 == native->frames.count && !is_eval)
			emit_anchored(&merger, frame->sp);
		if (frame->lacks_caller)
			vec_push(raw, raw_marker(MARKER_OMITTED));
		/* The flag is the whole interpreter's, and a finalizer may let other threads run. */
		if (awaits_collector && build_is_collector(build, frame->code)) {
			vec_push(raw, raw_marker(MARKER_COLLECTION));
			awaits_collector = false;
		}
		vec_push(raw, frame->code);
		if (is_eval && anchored)
			emit_anchored(&merger, frame->sp);
		else if (is_eval && merger.evals_to_skip)
			merger.evals_to_skip--;
		else if (is_eval)
			emit_python(&merger);
		if (native->omitted && i == KEPT_AT_EACH_END) {
			vec_push(raw, raw_marker(MARKER_OMITTED));
			if (anchored)
				emit_anchored(&merger, frame[-1].sp + MIN_PAGE_BYTES);
			else
				emit_all_but(&merger, count_evals_in(native, build, 0, i));
		}
	}
	emit_all_but(&merger, 0);
}

void append_python_frames(struct code_store *store, const struct python_frame *frames, size_t count,
			  word_vec *raw)
{
	python_frames borrowed = { (struct python_frame *)frames, count, count };
	emit_all_but(
		&(struct merger){ .frames = &borrowed, .store = store, .raw = raw, .frames_left = count }, 0);
}
