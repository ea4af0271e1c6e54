#include "census/native/stacks.h"

#include "base/text.h"
#include "space/dynamic.h"

enum { WORD = sizeof(uint64_t) };

bool stacks_may_have_fibers(const struct space *space)
{
	/* A static program does not show what it calls. */
	const struct region *program = space_find_program(space);
	if (!program || !image_segment(&program->module->image, PT_INTERP))
		return true;
	vec_each (region, &space->regions) {
		scoped(dynamic_deinit) struct dynamic dynamic;
		dynamic_init(&dynamic, region->module);
		vec_each (symbol, &dynamic.symbols) {
			const char *name =
				symbol->st_shndx == SHN_UNDEF ? dynamic_name(&dynamic, symbol) : "";
			if (text_equal(name, "makecontext") || text_equal(name, "make_fcontext"))
				return true;
		}
	}
	return false;
}

/* The C library maps a guard, then the stack, and puts the thread's own data at the top. */
bool stack_is_whole(const struct maps *maps, const struct mapping *mapping, const struct thread_roots *thread)
{
	const struct mapping *guard = vec_find_range(&maps->mappings, mapping->start - 1);
	return text_equal(mapping->path, "[stack]") ||
	       (guard && guard->permissions[0] != 'r' && thread->sp < thread->thread_pointer &&
		thread->thread_pointer < mapping->end);
}

/* The kernel puts a stack_t in the handler's frame: the alternate stack's address, flags and size. */
bool stack_may_be_nested(struct bulk *bulk, const struct mapping *mapping, uint64_t sp)
{
	enum { SIZE_OFFSET = 2 * WORD, RECORD_BYTES = 3 * WORD };
	for (uint64_t at = round_up(sp, WORD); at + RECORD_BYTES <= mapping->end; at += WORD) {
		struct bytes bytes = bulk_view(bulk, at, RECORD_BYTES);
		if (bytes.size < RECORD_BYTES)
			continue;
		uint64_t base = word_at(bytes.at), size = word_at(bytes.at + SIZE_OFFSET);
		if (base >= mapping->start && base <= sp && size > at - base && size <= mapping->end - base)
			return true;
	}
	return false;
}

static bool is_used_by_any(const thread_roots_vec *threads, struct span span)
{
	vec_each (thread, threads)
		if (!thread->thread_pointer || span_holds(span, thread->sp) ||
		    span_holds(span, thread->thread_pointer))
			return true;
	return false;
}

/* Further on, glibc's record of a thread has the address and size of the stack with its guard. */
static bool describes_stack(struct bulk *bulk, uint64_t record, const struct mapping *guard,
			    const struct mapping *stack)
{
	for (uint64_t at = record; at + WORD < MIN(record + MIN_PAGE_BYTES, stack->end); at += WORD) {
		uint64_t start = bulk_word(bulk, at);
		if (start >= guard->start && start < guard->end &&
		    bulk_word(bulk, at + WORD) == stack->end - start)
			return true;
	}
	return false;
}

/*
 * That record is at the top of the stack, but on arm64 below the thread's variables. It points to its own
 * first block of keys. Returns 0 if there is none.
 */
static uint64_t find_thread_record(struct bulk *bulk, const struct mapping *guard,
				   const struct mapping *stack)
{
	enum { SEARCH_BYTES = 256 << 10 };
	const struct pthread_layout *layout = &bulk->space->arch->pthread;
	uint64_t lowest = stack->end - MIN(stack->end - stack->start, SEARCH_BYTES);
	for (uint64_t at = stack->end - WORD; at > lowest + (uint64_t)layout->glibc_keys; at -= WORD) {
		uint64_t record = at - (uint64_t)layout->glibc_keys;
		if ((at + WORD) % MIN_PAGE_BYTES == 0 && !vec_find_range(&bulk->committed, at))
			at -= MIN_PAGE_BYTES - WORD;
		else if (bulk_word(bulk, at) == record + (uint64_t)layout->glibc_first_keys)
			return describes_stack(bulk, record, guard, stack) ? record : 0;
	}
	return 0;
}

/* A thread that a fork has left behind has not exited, and the child may still use what is on its stack. */
static bool has_exited(struct bulk *bulk, uint64_t record)
{
	enum { EXITING_FLAG = 0x10 };
	return bulk_word(bulk, record + (uint64_t)bulk->space->arch->pthread.glibc_cancel_state) &
	       EXITING_FLAG;
}

/* The record itself is left, since it has the thread's result. */
void stacks_list_of_exited(struct bulk *bulk, const thread_roots_vec *threads, span_vec *stacks)
{
	vec_each (mapping, &bulk->maps.mappings) {
		const struct mapping *guard = vec_find_range(&bulk->maps.mappings, mapping->start - 1);
		if (mapping->inode || !guard || guard->permissions[0] == 'r')
			continue;
		uint64_t record = find_thread_record(bulk, guard, mapping);
		if (record && has_exited(bulk, record) &&
		    !is_used_by_any(threads, (struct span){ mapping->start, mapping->end }))
			vec_push(stacks, (struct span){ mapping->start, record });
	}
}
