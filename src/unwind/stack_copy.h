/* A thread's stack as it was at one instant: the memory that unwinding reads. */
#pragma once

#include "space/space.h"

struct stack_part {
	uint64_t start;
	byte_vec bytes;
};

/* The second part is for what a handler on an alternate stack interrupted, or for a deep stack's far end. */
enum { STACK_PARTS = 2 };

/* The rest of the stack of a Go thread that is on a stack of its own; see goroutine_step.h. */
struct goroutine_copy {
	enum { GOROUTINE_UNKNOWN, GOROUTINE_ABSENT, GOROUTINE_COPIED } presence;
	struct registers saved; /* at its switch to the system stack */
	struct stack_part stack;
	struct stack_part system_stack; /* only if the thread is in a signal handler */
};

/* The return addresses that the kernel found by following frame pointers, from `fp` on. */
struct frame_chain {
	uint64_t fp;
	const uint64_t *returns;
	size_t count;
};

struct stack_copy {
	struct stack_part parts[STACK_PARTS];
	const struct space *space;
	int64_t taken_ns;         /* 0 for a perf event's, which has records of later libraries */
	bool has_gap;             /* the parts are the two ends of one stack */
	bool live;                /* what was not copied may be read from the target now */
	bool missed;              /* a read has failed because it lay outside the copy */
	struct stack_part window; /* the latest live read */
	struct goroutine_copy goroutine;
	struct frame_chain chain; /* a perf event copies one stack, and this leads into the goroutine's */
};

void stack_part_copy(struct stack_part *part, const struct space *space, struct span span);
void stack_part_fill(struct stack_part *part, uint64_t start, const uint8_t *bytes, size_t size);

/* Copies as much of each span as is mapped. An empty span is skipped. */
void stack_copy_take(struct stack_copy *stack, const struct space *space,
		     const struct span spans[STACK_PARTS]);
void stack_copy_deinit(struct stack_copy *stack);

/* The slow path of stack_read_word: the other parts, and then the target itself if `live`. */
bool stack_read_elsewhere(struct stack_copy *stack, uint64_t address, uint64_t *word);

static inline bool stack_part_read(const struct stack_part *part, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - part->start;
	if (offset >= part->bytes.count || part->bytes.count - offset < sizeof *word)
		return false;
	memcpy(word, part->bytes.items + offset, sizeof *word);
	return true;
}

static inline bool stack_read_word(struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	return stack_part_read(&stack->parts[0], address, word) || stack_read_elsewhere(stack, address, word);
}
