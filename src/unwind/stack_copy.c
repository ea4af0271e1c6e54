#include "unwind/stack_copy.h"

enum { WINDOW_BYTES = 4 * MIN_PAGE_BYTES };

void stack_part_copy(struct stack_part *part, const struct space *space, struct span span)
{
	part->start = span.start;
	part->bytes.count = 0;
	if (span.end <= span.start)
		return;
	vec_reserve(&part->bytes, span.end - span.start);
	part->bytes.count = space_read_some(space, span.start, part->bytes.items, span.end - span.start);
}

void stack_part_fill(struct stack_part *part, uint64_t start, const uint8_t *bytes, size_t size)
{
	part->start = start;
	vec_reserve(&part->bytes, size);
	memcpy(part->bytes.items, bytes, size);
	part->bytes.count = size;
}

void stack_copy_take(struct stack_copy *stack, const struct space *space,
		     const struct span spans[STACK_PARTS])
{
	stack->space = space;
	stack->live = stack->missed = false;
	stack->window.bytes.count = 0;
	stack->goroutine.presence = GOROUTINE_UNKNOWN;
	stack->goroutine.stack.bytes.count = stack->goroutine.system_stack.bytes.count = 0;
	for (int i = 0; i < STACK_PARTS; i++) {
		stack_part_copy(&stack->parts[i], space, spans[i]);
		/* The red zone can reach into a page that is not mapped yet. */
		if (!stack->parts[i].bytes.count)
			stack_part_copy(
				&stack->parts[i], space,
				(struct span){ round_up(spans[i].start, MIN_PAGE_BYTES), spans[i].end });
	}
}

void stack_copy_deinit(struct stack_copy *stack)
{
	for (int i = 0; i < STACK_PARTS; i++)
		vec_deinit(&stack->parts[i].bytes);
	vec_deinit(&stack->window.bytes);
	vec_deinit(&stack->goroutine.stack.bytes);
	vec_deinit(&stack->goroutine.system_stack.bytes);
}

bool stack_read_elsewhere(struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	if (stack_part_read(&stack->parts[1], address, word) ||
	    stack_part_read(&stack->goroutine.stack, address, word) ||
	    stack_part_read(&stack->goroutine.system_stack, address, word) ||
	    stack_part_read(&stack->window, address, word))
		return true;
	if (!stack->live) {
		stack->missed = true;
		return false;
	}
	uint64_t page = address - address % MIN_PAGE_BYTES;
	stack_part_copy(&stack->window, stack->space, (struct span){ page, page + WINDOW_BYTES });
	return stack_part_read(&stack->window, address, word);
}
