#include "stack/wait_object.h"

#include "base/text.h"
#include "proc/open_files.h"
#include "stack/raw_stack.h"
#include "stack/variables.h"

/* A server may go through files and heap addresses without end, and each would be a row of the profile. */
enum { OBJECT_LIMIT = 2000 };

/* NULL once there are too many. */
static const char *keep(struct table *objects, const void *bytes, size_t size)
{
	uint32_t id = table_count(objects) < OBJECT_LIMIT ? table_intern(objects, bytes, size)
							  : table_find(objects, bytes, size);
	return id == NO_ID ? NULL : table_key(objects, id);
}

static code_address lock_of(struct stack_process *process, uint64_t futex)
{
	code_address variable = static_data_address(&process->space, futex);
	return variable                                              ? variable
	       : keep(&process->walker->locks, &futex, sizeof futex) ? code_address_of(RAW_ADDRESS, futex)
								     : 0;
}

static code_address file_of(const struct stack_thread *thread, int descriptor)
{
	scoped_free char *link = open_file_link((struct open_file){ thread->tid, descriptor });
	/* The number in "socket:[1234]" tells a reader nothing, and is another for each connection. */
	size_t length = !link                                                        ? 0
			: text_starts(link, "socket:") || text_starts(link, "pipe:") ? strcspn(link, ":")
										     : strlen(link);
	const char *name = length ? keep(&thread->process->walker->files, link, length) : NULL;
	return name ? code_address_of(RAW_TEXT, (uintptr_t)name) : 0;
}

void wait_object_append(const struct stack_capture *capture)
{
	const struct system_call *call = &capture->call;
	struct stack_process *process = capture->thread->process;
	code_address object = call->kind == CALL_futex ? lock_of(process, call->arguments[0])
			      : syscall_descriptor_use(call->kind) != USE_NONE
				      ? file_of(capture->thread, (int)call->arguments[0])
				      : 0;
	if (!object)
		return;
	vec_push(&process->walker->raw, raw_marker(MARKER_WAITS_FOR));
	vec_push(&process->walker->raw, object);
}
