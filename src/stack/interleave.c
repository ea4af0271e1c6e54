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
struct weave {
	const struct native_stack *native;
	const python_frames *frames;
	const struct build *build;
	struct code_store *store;
	word_vec *raw;
	size_t frames_left, evals_to_skip;
};

static void emit_python(struct weave *weave)
{
	size_t index = --weave->frames_left, from_root = weave->frames->count - 1 - index;
	if (index >= KEPT_AT_EACH_END && from_root >= KEPT_AT_EACH_END) {
		if (from_root == KEPT_AT_EACH_END)
			vec_push(weave->raw, raw_marker(MARKER_OMITTED));
		return;
	}
	const struct python_frame *frame = &weave->frames->items[index];
	const struct python_place *place = code_store_place(weave->store, frame->code, frame->position);
	vec_push(weave->raw, place ? raw_python(place) : raw_marker(MARKER_OMITTED));
}

/* Emits the frames whose anchors lie at or above `sp`. One with no anchor goes with the one before, unless it
 * is the innermost, whose native frame is just returning. */
static void emit_anchored(struct weave *weave, uint64_t sp)
{
	while (weave->frames_left) {
		uint64_t anchor = weave->frames->items[weave->frames_left - 1].anchor;
		if (anchor ? anchor < sp : weave->frames_left == 1)
			return;
		emit_python(weave);
	}
}

static void emit_all_but(struct weave *weave, size_t kept)
{
	while (weave->frames_left > kept)
		emit_python(weave);
}

/*
 * Up to 3.9 there is one call of the eval function for each frame. One call too many is the newest,
 * which has yet to link its frame; more belong to a greenlet's parent; too few were not unwound.
 */
static void align_by_count(struct weave *weave)
{
	size_t evals = count_eval_frames(weave->native, weave->build);
	if (weave->native->omitted)
		return;
	emit_all_but(weave, evals);
	if (evals > weave->frames_left + 1 || weave->native->end != UNWIND_REACHED_ROOT)
		weave->evals_to_skip = evals - weave->frames_left;
}

void interleave(const struct native_stack *native, const struct python_stack *python,
		const struct build *build, struct code_store *store, word_vec *raw)
{
	struct weave weave = {
		native, &python->frames, build, store, raw, build ? python->frames.count : 0, 0
	};
	bool anchored = build && build->layout.version >= 310, whole = native->end == UNWIND_REACHED_ROOT;
	raw->count = 0;
	if (!whole || python->broken)
		vec_push(raw, raw_marker(MARKER_TRUNCATED));
	if (weave.frames_left && !anchored)
		align_by_count(&weave);
	for (size_t i = native->frames.count; i--;) {
		const struct native_frame *frame = &native->frames.items[i];
		bool is_eval = weave.frames_left && build_is_eval(build, frame->code);
		/* Frames whose native frame was not unwound go where it would have been. */
		if (anchored && !whole && i + 1 == native->frames.count && !is_eval)
			emit_anchored(&weave, frame->sp);
		vec_push(raw, frame->code);
		if (is_eval && anchored)
			emit_anchored(&weave, frame->sp);
		else if (is_eval && weave.evals_to_skip)
			weave.evals_to_skip--;
		else if (is_eval)
			emit_python(&weave);
		if (native->omitted && i == KEPT_AT_EACH_END) {
			vec_push(raw, raw_marker(MARKER_OMITTED));
			if (anchored)
				emit_anchored(&weave, frame[-1].sp + PAGE_BYTES);
			else
				emit_all_but(&weave, count_evals_in(native, build, 0, i));
		}
	}
	emit_all_but(&weave, 0);
}
