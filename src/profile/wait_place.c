#include "profile/wait_place.h"

#include "base/text.h"

static bool starts_with_any(const char *text, const char *const *starts)
{
	while (*starts && !text_starts(text, *starts))
		starts++;
	return *starts;
}

static bool can_wait_for_work(const struct profile *profile, uint32_t labels)
{
	static const char *const calls[] = { "epoll_", "select", "pselect", "poll",     "ppoll",
					     "accept", "futex",  "read",    "recv",     "msgrcv",
					     "mq_",    "pause",  "rt_sig",  "io_uring", NULL };
	return starts_with_any(profile_label_text(profile, labels, LABEL_WAIT), calls) &&
	       text_equal(profile_label_text(profile, labels, LABEL_STATE), STATE_TEXT_SLEEPING) &&
	       !text_equal(profile_label_text(profile, labels, LABEL_GIL), GIL_TEXT_WANTED);
}

static const char *module_of(const struct profile *profile, uint32_t frame)
{
	return profile_text(profile, profile_mapping(profile, profile_frame(profile, frame)->mapping)->path);
}

/* How many of these a wait takes says nothing of what it is for. */
static bool is_library_frame(const struct profile *profile, uint32_t id)
{
	static const char *const modules[] = { "libc.", "libc-", "libpthread", "ld-musl", NULL };
	static const char *const files[] = { "threading.py", "queue.py", "selectors.py", "socket.py", NULL };
	const struct frame *frame = profile_frame(profile, id);
	const char *file = profile_text(profile, profile_function(profile, frame->function)->file);
	return starts_with_any(path_base(module_of(profile, id)), modules) ||
	       starts_with_any(path_base(file), files) ||
	       text_starts(profile_frame_name(profile, id), "std::");
}

static uint64_t program_of(const struct profile *profile, struct id_list stack)
{
	if (stack.count < 2 || !text_starts(profile_frame_name(profile, stack.items[1]), "__libc_start_"))
		return 0;
	const char *path = module_of(profile, stack.items[0]);
	return hash_bytes(path, strlen(path));
}

struct wait_place wait_place_of(const struct profile *profile, const struct frame_roles *roles,
				uint32_t sample)
{
	const struct sample *own = profile_sample(profile, sample);
	/* CPython's own frames change when it specializes a call, although the thread waits where it did. */
	scoped_vec id_vec shown = { 0 };
	struct id_list stack = frames_shown(roles, FRAMES_MIXED, profile_stack(profile, own->stack), &shown);
	struct wait_place place = { 1, program_of(profile, profile_stack(profile, own->stack)),
				    .may_be_idle = can_wait_for_work(profile, own->labels) };
	bool in_python = false;
	for (size_t i = 0; i < stack.count; i++) {
		const char *name = profile_frame_name(profile, stack.items[i]);
		/* A worker may sleep with a timeout or without, and is idle either way. */
		if (text_starts(name, "pthread_cond_") || text_ends(name, "_[k]"))
			break;
		place.hash = (place.hash * 31 + hash_bytes(name, strlen(name))) | 1;
		place.may_be_idle &= !strstr(name, "pthread_mutex_") && !strstr(name, "pthread_rwlock_");
		bool is_python = frame_is_python(profile, profile_frame(profile, stack.items[i]));
		in_python |= is_python;
		if (is_python == in_python && !is_library_frame(profile, stack.items[i]))
			place.depth = (uint32_t)i + 1;
	}
	return place;
}
