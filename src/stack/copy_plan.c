#include "stack/copy_plan.h"

enum {
	FIRST_BYTES = 16 << 10,
	USUAL_LIMIT_BYTES = 256 << 10,
	WHOLE_LIMIT_BYTES = 1 << 20, /* past this, frames that will be left out are not worth the pause */
	LIMIT_BYTES = 16 << 20,
	SLACK_BYTES = 64,
	INTERRUPTED_LIFETIME = 64,
	WHOLE_COPIES_AFTER_A_FAILURE = 256,
};

bool copy_plan_spans(const struct copy_plan *plan, uint64_t sp, struct span spans[STACK_PARTS])
{
	uint64_t bytes = MAX(plan->bytes, FIRST_BYTES), depth = plan->top - sp;
	bool very_deep = depth > WHOLE_LIMIT_BYTES && depth <= 2 * plan->deepest;
	if (very_deep && depth > plan->inner_bytes + plan->outer_bytes &&
	    (!plan->whole_copies || depth > LIMIT_BYTES)) {
		spans[0] = (struct span){ sp, sp + plan->inner_bytes };
		spans[1] = (struct span){ plan->top - plan->outer_bytes, plan->top + SLACK_BYTES };
		return true;
	}
	bool top_helps = (very_deep && depth <= LIMIT_BYTES) ||
			 depth <= (plan->settled ? MAX(bytes, USUAL_LIMIT_BYTES) : bytes);
	spans[0] = (struct span){ sp, top_helps ? plan->top + SLACK_BYTES : sp + bytes };
	spans[1] = plan->interrupted;
	return false;
}

static uint64_t bytes_needed(struct span used)
{
	return MIN(used.end - used.start + SLACK_BYTES, LIMIT_BYTES);
}

static void widen(uint64_t *bytes, uint64_t needed)
{
	if (needed > *bytes)
		*bytes = needed < WHOLE_LIMIT_BYTES ? MIN(2 * needed, WHOLE_LIMIT_BYTES)
						    : needed + MIN_PAGE_BYTES;
}

/* False unless the stack is so deep that only its ends are copied. */
static bool learn_ends(struct copy_plan *plan, const struct native_stack *stack)
{
	struct span used = stack->used[0];
	if (!stack->omitted || stack->used[1].start || used.end - used.start <= WHOLE_LIMIT_BYTES)
		return false;
	const struct native_frame *gap = stack->frames.items + KEPT_AT_EACH_END;
	widen(&plan->inner_bytes, bytes_needed((struct span){ used.start, gap[-1].sp + MIN_PAGE_BYTES }));
	widen(&plan->outer_bytes, bytes_needed((struct span){ gap->sp - MIN_PAGE_BYTES, used.end }));
	plan->deepest = MAX(plan->deepest, used.end - used.start);
	return true;
}

static bool learn_interrupted(struct copy_plan *plan, const struct native_stack *stack,
			      const struct arch *arch)
{
	struct span used = stack->used[1], *span = &plan->interrupted;
	if (!used.start) {
		if (plan->interrupted_uses && !--plan->interrupted_uses)
			*span = (struct span){ 0 };
		return false;
	}
	plan->interrupted_uses = INTERRUPTED_LIFETIME;
	uint64_t end = used.start + bytes_needed(used);
	if (span->start <= used.start && end <= span->end)
		return false;
	*span = (struct span){ (used.start - arch->red_zone_bytes) / MIN_PAGE_BYTES * MIN_PAGE_BYTES, end };
	return true;
}

bool copy_plan_close_gap(struct copy_plan *plan)
{
	bool had_gap = !plan->whole_copies;
	plan->whole_copies = WHOLE_COPIES_AFTER_A_FAILURE;
	return had_gap;
}

bool copy_plan_learn(struct copy_plan *plan, const struct native_stack *stack, const struct arch *arch)
{
	struct span used = stack->used[0], before[STACK_PARTS], after[STACK_PARTS];
	bool had_gap = copy_plan_spans(plan, used.start, before);
	widen(&plan->bytes, learn_ends(plan, stack) ? WHOLE_LIMIT_BYTES - 1 : bytes_needed(used));
	if (stack->end == UNWIND_REACHED_ROOT) {
		plan->settled = plan->top == used.end;
		plan->top = used.end;
	} else if (used.end > plan->top && plan->top >= used.start) {
		plan->top = 0;
	}
	bool has_gap = copy_plan_spans(plan, used.start, after);
	plan->whole_copies -= plan->whole_copies > 0;
	return learn_interrupted(plan, stack, arch) || after[0].end > before[0].end || has_gap > had_gap;
}
