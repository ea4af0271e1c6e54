#include "runtimes/python/locks.h"

#include "base/text.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/lock_names.h"
#include "runtimes/python/lock_objects.h"
#include "runtimes/python/number.h"
#include "runtimes/python/str.h"
#include "runtimes/python/variables.h"

#include <linux/futex.h>
#include <stdio.h>

/* The standard library's classes that are built on a lock, or on one another. */
static const struct wrapper {
	const char *type, *kind;
	const char *part;  /* the attribute that holds what is waited for */
	const char *owner; /* the one that holds a pthread_t, or NULL */
	const char *name;  /* the one that names it, or NULL */
} wrappers[] = {
	{ "_frozen_importlib._ModuleLock", "import lock", "wakeup", "owner", "name" },
	{ "importlib._bootstrap._ModuleLock", "import lock", "wakeup", "owner", "name" },
	{ "threading._RLock", "RLock", "_block", "_owner", NULL },
	{ "threading._RLock", "RLock", "_RLock__block", "_RLock__owner", NULL },
	{ "threading.Thread", "join", "_Thread__block", "_Thread__ident", NULL },
	{ "threading.Event", "Event", "_cond", NULL, NULL },
	{ "threading._Event", "Event", "_Event__cond", NULL, NULL },
	{ "threading.Semaphore", "Semaphore", "_cond", NULL, NULL },
	{ "threading._Semaphore", "Semaphore", "_Semaphore__cond", NULL, NULL },
	{ "threading.Barrier", "Barrier", "_cond", NULL, NULL },
	{ "queue.Queue", "Queue", "not_empty", NULL, NULL },
	{ "queue.Queue", "Queue", "not_full", NULL, NULL },
	{ "queue.Queue", "Queue", "all_tasks_done", NULL, NULL },
	{ "Queue.Queue", "Queue", "not_empty", NULL, NULL },
	{ "Queue.Queue", "Queue", "not_full", NULL, NULL },
	{ "Queue.Queue", "Queue", "all_tasks_done", NULL, NULL },
	{ "concurrent.futures._base.Future", "Future", "_condition", NULL, NULL },
};

static uint64_t variable_find(struct reader *reader, const struct python_frame *frame, const char *name)
{
	scoped_vec frame_variables variables = { 0 };
	frame_list_variables(reader, frame, &variables);
	vec_each (variable, &variables)
		if (string_equals(reader, variable->name, name))
			return variable->value;
	return 0;
}

/* If the frame is a method of something that is built on `lock`, that takes its place. */
static void widen(struct types *types, const struct python_frame *frame, struct lock_object *lock,
		  struct python_wait *wait)
{
	struct reader *reader = types->reader;
	uint64_t self = variable_find(reader, frame, "self");
	/* Each waiter at a condition sleeps on a lock of its own. */
	if (variable_find(reader, frame, "waiter") == lock->address &&
	    (types_is_instance(types, self, "threading.Condition") ||
	     types_is_instance(types, self, "threading._Condition"))) {
		*lock = (struct lock_object){ self, "Condition", 0 };
		return;
	}
	for (const struct wrapper *wrapper = wrappers; wrapper < wrappers + COUNT_OF(wrappers); wrapper++) {
		if (!types_is_instance(types, self, wrapper->type) ||
		    attribute_find(reader, self, wrapper->part) != lock->address)
			continue;
		*lock = (struct lock_object){
			self, wrapper->kind,
			wrapper->owner ? integer_bits(types, attribute_find(reader, self, wrapper->owner)) : 0
		};
		scoped_vec byte_vec name = { 0 };
		if (wrapper->name &&
		    string_append(reader, attribute_find(reader, self, wrapper->name), &name))
			snprintf(wait->name, sizeof wait->name, "%s", name.items);
		return;
	}
}

static struct lock_object find_import_lock(struct reader *reader, uint64_t interpreter, struct lock_core core)
{
	const struct layout *layout = reader->layout;
	struct lock_object lock = { .kind = "import lock" };
	uint64_t field = at_offset(interpreter, layout->interpreter_modules + layout->import_lock);
	if (layout->import_lock && lock_core_is_in(reader, core, field))
		return (struct lock_object){ core.address, lock.kind, lock_core_owner(reader, core, field) };
	const uint64_t *variables = reader->build->import_variables;
	for (size_t i = 0; i < COUNT_OF(reader->build->import_variables) && variables[i]; i++) {
		uint64_t value = read_word(reader, variables[i] + reader->bias, 0);
		if (value == core.address)
			lock.address = value;
		else if (value && thread_id_of_handle(reader, value) > 0)
			lock.owner = value;
	}
	return lock;
}

static struct lock_object find_object(struct types *types, const python_frames *frames, struct lock_core core,
				      struct python_wait *wait)
{
	struct reader *reader = types->reader;
	const struct python_frame *innermost = frames->count ? frames->items : NULL;
	struct lock_object lock = lock_object_find(types, core, innermost);
	uint64_t plain = lock.address;
	for (size_t i = 0; plain && i < frames->count && frame_implements_locks(&frames->items[i]); i++)
		widen(types, &frames->items[i], &lock, wait);
	uint64_t joined = lock.address == plain && innermost && frame_implements_locks(innermost)
				  ? lock_joined_thread(reader, core, plain)
				  : 0;
	if (joined)
		return (struct lock_object){ core.address, "join", joined };
	/* A thread is better known by its own name, which comes with the holder. */
	if (lock.address && !*wait->name && !text_equal(lock.kind, "join")) {
		scoped_free char *name = lock_name_find(types, frames, lock.address);
		snprintf(wait->name, sizeof wait->name, "%s", name ? name : "");
	}
	return lock;
}

/* 3.6 exports nothing of its GIL, and a program that links it in may wait on static variables of its own. */
static bool is_surely_gil(struct reader *reader, uint64_t interpreter, const struct system_call *call)
{
	enum { WORD = sizeof(uint64_t), REACH_BYTES = 256 };
	if (!gil_is_awaited_in(reader, interpreter, call))
		return false;
	if (reader->layout->version != 306)
		return true;
	/* The GIL's own note of its last holder lies beside its condition variable. */
	uint64_t holder = gil_holder(reader, interpreter), futex = call->arguments[0] / WORD * WORD;
	for (int offset = -REACH_BYTES; holder && offset <= REACH_BYTES; offset += WORD)
		if (at_offset(futex, offset) != reader->symbols[SYMBOL_CURRENT_THREAD] &&
		    read_word(reader, futex, offset) == holder)
			return true;
	return false;
}

static bool is_futex_wait(const struct system_call *call)
{
	int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
	return (call->kind == CALL_futex || call->kind == CALL_restart_syscall) &&
	       (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
	       call->arguments[0] >= MIN_PAGE_BYTES;
}

bool python_wait_find(struct python_subject subject, const struct python_stack *stack,
		      const struct system_call *call, struct python_wait *wait)
{
	*wait = (struct python_wait){ 0 };
	if (!subject.process->interpreter.build || !is_futex_wait(call))
		return false;
	scoped_vec page_plan once = { 0 };
	struct reader *reader = page_cache_begin(&subject.pythons->cache, &subject.process->interpreter,
						 subject.space, &once);
	uint64_t state = subject.thread->state;
	uint64_t interpreter = state ? read_word(reader, state, reader->layout->thread_interpreter)
				     : main_interpreter(reader);
	struct lock_object lock;
	if (is_surely_gil(reader, interpreter, call)) {
		/* The futex has a timeout, but the thread only goes back to waiting. */
		lock = (struct lock_object){ gil_address(reader, interpreter), "GIL",
					     read_word(reader, gil_holder(reader, interpreter),
						       reader->layout->thread_id) };
	} else {
		struct lock_core core = lock_core_of(reader, call->arguments[0]);
		scoped(types_deinit) struct types types;
		types_init(&types, reader);
		lock = find_import_lock(reader, interpreter, core);
		if (!lock.address)
			lock = find_object(&types, &stack->frames, core, wait);
		wait->has_timeout = call->arguments[3];
	}
	wait->kind = lock.kind;
	wait->address = lock.address;
	/* A thread that is named as the owner has just been given the lock. */
	if (lock.address && lock.owner && lock.owner != subject.thread->handle)
		wait->holder = MAX(thread_id_of_handle(reader, lock.owner), 0);
	return lock.address;
}
