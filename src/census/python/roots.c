#include "census/python/roots.h"

#include "runtimes/python/threads.h"

enum { WORD = sizeof(uint64_t) };

void visit_native_roots(struct census *census,
			void (*visit)(void *context, struct span span, const char *file), void *context)
{
	enum { THREAD_STATE_BYTES = 256, STATIC_DATA_LIMIT_BYTES = 64 << 20 };
	struct reader *reader = &census->memory.reader;
	uint64_t interpreter = 0;
	for (struct thread_state_cursor cursor = { 0 }; thread_state_next(reader, &cursor);
	     interpreter = cursor.interpreter) {
		if (cursor.interpreter != interpreter)
			visit(context,
			      (struct span){
				      cursor.interpreter,
				      at_offset(cursor.interpreter, reader->layout->interpreter_size) },
			      NULL);
		visit(context, (struct span){ cursor.state, cursor.state + THREAD_STATE_BYTES }, NULL);
	}
	vec_each (region, &census->job->space->regions)
		vec_each (segment, &region->module->image.segments) {
			uint64_t start = round_up(region->bias + segment->p_vaddr, WORD);
			struct span data = { start, start + MIN(segment->p_memsz, STATIC_DATA_LIMIT_BYTES) /
								    WORD * WORD };
			/* It may begin with a part that was made read-only after loading. */
			while (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
			       data.start < data.end) {
				const struct writable *mapping =
					vec_find_range(&census->memory.writable, data.start);
				uint64_t end =
					MIN(data.end, mapping ? mapping->end
							      : round_up(data.start + 1, MIN_PAGE_BYTES));
				if (mapping)
					visit(context, (struct span){ data.start, end },
					      region->module == reader->build->module ? NULL
										      : region->module->path);
				data.start = end;
			}
		}
}
