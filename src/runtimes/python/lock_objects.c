#include "runtimes/python/lock_objects.h"

#include "runtimes/python/slots.h"
#include "runtimes/python/threads.h"

enum { WORD = sizeof(uint64_t), SLOT_LIMIT = 1024 };

static bool is_in_circular_list(struct reader *reader, uint64_t node)
{
	return read_word(reader, read_word(reader, node, 0), WORD) == node &&
	       read_word(reader, read_word(reader, node, WORD), 0) == node;
}

/* A parked thread has an entry on its own stack: the address, a semaphore, and a node in its bucket's list.
 */
struct lock_core lock_core_of(struct reader *reader, uint64_t futex)
{
	/* A sem_t; or a mutex, a condition variable with its two futexes, and a count. */
	uint64_t mutex = (uint64_t)reader->layout->mutex_bytes;
	const struct {
		uint64_t futex_at, size;
	} semaphores[] = { { 0, 32 }, { mutex + 40, mutex + 56 }, { mutex + 44, mutex + 56 } };
	for (size_t i = 0; reader->layout->version >= 313 && i < COUNT_OF(semaphores); i++) {
		uint64_t semaphore = futex - semaphores[i].futex_at;
		if (semaphore % WORD == 0 && is_in_circular_list(reader, semaphore + semaphores[i].size))
			return (struct lock_core){ read_word(reader, semaphore, -WORD), true };
	}
	return (struct lock_core){ futex, false };
}

bool lock_core_is_in(struct reader *reader, struct lock_core core, uint64_t field)
{
	return core.address &&
	       ((core.parked && field == core.address) || read_word(reader, field, 0) == core.address);
}

uint64_t lock_core_owner(struct reader *reader, struct lock_core core, uint64_t field)
{
	bool held =
		core.parked ? read_byte(reader, core.address, 0) & 1 : read_int(reader, core.address, 0) <= 0;
	return held ? read_word(reader, field, WORD) : 0;
}

static struct lock_object examine(struct types *types, struct lock_core core, uint64_t object)
{
	static const struct {
		const char *type, *kind;
		bool has_owner;
	} kinds[] = { { "_thread.lock", "Lock", false },
		      { "thread.lock", "Lock", false },
		      { "_thread.RLock", "RLock", true },
		      { "_queue.SimpleQueue", "Queue", false } };
	struct reader *reader = types->reader;
	uint64_t field = at_offset(object, reader->layout->object_length);
	for (size_t i = 0; object && i < COUNT_OF(kinds) && lock_core_is_in(reader, core, field); i++)
		if (types_is_instance(types, object, kinds[i].type))
			return (struct lock_object){ object, kinds[i].kind,
						     kinds[i].has_owner ? lock_core_owner(reader, core, field)
									: 0 };
	return (struct lock_object){ 0 };
}

/*
 * A semaphore does not point back to its object, but the caller has the object or a method of it in a slot.
 * A stale slot does no harm, since only one live object has this semaphore.
 */
struct lock_object lock_object_find(struct types *types, struct lock_core core,
				    const struct python_frame *frame)
{
	struct reader *reader = types->reader;
	struct lock_object found = { 0 };
	if (core.parked)
		found = examine(types, core, at_offset(core.address, -reader->layout->object_length));
	if (found.address || !frame)
		return found;
	struct frame_slots slots = frame_slots_of(reader, frame->address);
	for (uint64_t i = 1; !found.address && i <= MIN((slots.end - slots.start) / WORD, SLOT_LIMIT); i++) {
		uint64_t object = read_reference(reader, slots.end - i * WORD, 0),
			 type = type_of(reader, object);
		/* A method that is told its class, as SimpleQueue's are, is of a subtype. */
		if (type == reader->symbols[SYMBOL_BUILTIN_TYPE] ||
		    read_word(reader, type, reader->layout->type_base) ==
			    reader->symbols[SYMBOL_BUILTIN_TYPE])
			object = read_word(reader, object, reader->layout->builtin_self);
		found = examine(types, core, object);
	}
	return found;
}

/* From 3.13 a thread has a handle: two list nodes, its id twice, a flag, a state, a mutex and an event. */
static uint64_t thread_of_event(struct reader *reader, uint64_t event)
{
	enum { ID_AT = 32, PTHREAD_AT = 40, HAS_PTHREAD_AT = 48, STATE_AT = 52, EVENT_AT = 57, RUNNING = 3 };
	uint64_t handle = event - EVENT_AT, id = read_word(reader, handle, ID_AT);
	return handle % WORD == 0 && is_in_circular_list(reader, handle) &&
			       read_int(reader, handle, STATE_AT) == RUNNING &&
			       (!read_int(reader, handle, HAS_PTHREAD_AT) ||
				read_word(reader, handle, PTHREAD_AT) == id)
		       ? id
		       : 0;
}

uint64_t lock_joined_thread(struct reader *reader, struct lock_core core, uint64_t lock)
{
	const struct layout *layout = reader->layout;
	if (!lock)
		return core.parked ? thread_of_event(reader, core.address) : 0;
	for (struct thread_state_cursor cursor = { 0 };
	     layout->thread_join_lock && thread_state_next(reader, &cursor);)
		if (read_word(reader, read_word(reader, cursor.state, layout->thread_join_lock),
			      layout->weak_referent) == lock)
			return read_word(reader, cursor.state, layout->thread_id);
	return 0;
}
