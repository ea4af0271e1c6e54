#include "sampler/copy_plan.h"

enum {
	FIRST_BYTES = 16 << 10,
	USUAL_LIMIT_BYTES = 256 << 10,
	LIMIT_BYTES = 16 << 20,
	SLACK_BYTES = 64,
	INTERRUPTED_LIFETIME = 64,
};

void copy_plan_spans(const struct copy_plan *plan, uint64_t sp, struct span spans[STACK_PARTS])
{
	uint64_t bytes = MAX(plan->bytes, FIRST_BYTES);
	bool top_helps = plan->top - sp <= (plan->settled ? MAX(bytes, USUAL_LIMIT_BYTES) : bytes);
	spans[0] = (struct span){ sp - RED_ZONE_BYTES, top_helps ? plan->top + SLACK_BYTES : sp + bytes };
	spans[1] = plan->interrupted;
}

/* Past the usual limit, only the inner frames that are kept are worth the pause. */
static uint64_t bytes_needed(const struct native_stack *stack, struct span used)
{
	uint64_t needed = used.end - used.start;
	if (stack->frames.count > KEPT_AT_EACH_END) {
		uint64_t inner = stack->frames.items[KEPT_AT_EACH_END - 1].sp - used.start + PAGE_BYTES;
		needed = MIN(needed, MAX(inner, USUAL_LIMIT_BYTES / 2));
	}
	return MIN(needed + SLACK_BYTES, LIMIT_BYTES);
}

static bool learn_interrupted(struct copy_plan *plan, const struct native_stack *stack)
{
	struct span used = stack->used[1], *span = &plan->interrupted;
	if (!used.start) {
		if (plan->interrupted_uses && !--plan->interrupted_uses)
			*span = (struct span){ 0 };
		return false;
	}
	plan->interrupted_uses = INTERRUPTED_LIFETIME;
	uint64_t end = used.start + bytes_needed(stack, used);
	if (span->start <= used.start && end <= span->end)
		return false;
	*span = (struct span){ (used.start - RED_ZONE_BYTES) / PAGE_BYTES * PAGE_BYTES, end };
	return true;
}

bool copy_plan_learn(struct copy_plan *plan, const struct native_stack *stack)
{
	struct span used = stack->used[0], before[STACK_PARTS], after[STACK_PARTS];
	copy_plan_spans(plan, used.start, before);
	uint64_t needed = bytes_needed(stack, used);
	if (needed > plan->bytes)
		plan->bytes =
			needed < USUAL_LIMIT_BYTES ? MIN(2 * needed, USUAL_LIMIT_BYTES) : needed + PAGE_BYTES;
	if (stack->end == UNWIND_REACHED_ROOT) {
		plan->settled = plan->top == used.end;
		plan->top = used.end;
	} else if (used.end > plan->top && plan->top >= used.start) {
		plan->top = 0;
	}
	copy_plan_spans(plan, used.start, after);
	return learn_interrupted(plan, stack) || after[0].end > before[0].end;
}
