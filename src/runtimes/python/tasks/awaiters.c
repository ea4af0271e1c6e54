#include "runtimes/python/tasks/awaiters.h"

#include "base/text.h"
#include "runtimes/python/str.h"
#include "runtimes/python/tasks/futures.h"

enum { WORD = sizeof(uint64_t), HOP_LIMIT = 24, STEP_LIMIT = 1 << 17, DEPTH_LIMIT = 32, NAME_LIMIT = 256 };

/* The closures through which a library passes on the end of a future, and the variable that says to what. */
static const struct relay {
	const char *file, *function, *variable; /* no variable: a partial's first argument */
} relays[] = {
	{ "asyncio/tasks.py", "_done_callback", "outer" },
	{ "asyncio/tasks.py", "_inner_done_callback", "outer" },
	{ "asyncio/tasks.py", "_on_completion", "waiter" },
	{ "asyncio/tasks.py", "_release_waiter", NULL },
	{ "tornado/gen.py", "callback", "future" },
	{ "tornado/gen.py", "inner", "self" },
	{ "tornado/gen.py", "<lambda>", "self" },
	{ "tornado/concurrent.py", "copy", "b" },
	{ "tornado/ioloop.py", "<lambda>", "callback" },
	{ "tornado/stack_context.py", "null_wrapper", "fn" },
	{ "tornado/stack_context.py", "wrapped", "fn" },
};

struct search {
	struct task_decoder *decoder;
	awaiter_vec *found;
	size_t wanted;
	int steps;
};

static const struct relay *relay_of(struct task_decoder *decoder, uint64_t function)
{
	const struct code *code =
		code_of(decoder, read_word(decoder->plain, function, decoder->layout->function_code));
	for (size_t i = 0; code && i < COUNT_OF(relays); i++)
		if (text_ends(code->file, relays[i].file) && is_dotted_name(code->name, relays[i].function))
			return &relays[i];
	return NULL;
}

/* From 3.11 a code's free variables are the last of all its names. */
static uint64_t free_variable(struct task_decoder *decoder, uint64_t function, const char *name)
{
	const struct layout *layout = decoder->layout;
	struct reader *plain = decoder->plain;
	uint64_t cells = read_word(decoder->watched, function, layout->function_closure);
	uint64_t names =
		read_word(plain, read_word(plain, function, layout->function_code),
			  layout->code_free_names ? layout->code_free_names : layout->code_local_names);
	int count = read_int(plain, cells, layout->object_length),
	    total = read_int(plain, names, layout->object_length);
	for (int i = 0; i < count && count <= total && total <= NAME_LIMIT; i++)
		if (string_equals(plain,
				  read_word(plain, names, layout->tuple_items + (total - count + i) * WORD),
				  name))
			return read_word(decoder->watched,
					 read_word(decoder->watched, cells, layout->tuple_items + i * WORD),
					 layout->cell_value);
	return 0;
}

static uint64_t called_by_partial(struct task_decoder *decoder, uint64_t partial)
{
	uint64_t function = field_of(decoder, partial, "func");
	const struct relay *relay =
		class_of(decoder, function)->role == ROLE_FUNCTION ? relay_of(decoder, function) : NULL;
	return relay && !relay->variable ? read_word(decoder->watched, field_of(decoder, partial, "args"),
						     decoder->layout->tuple_items)
					 : function;
}

/* One step from a callback towards what it wakes; 0 if that is nothing known. */
static uint64_t woken_by(struct task_decoder *decoder, uint64_t callback, enum role role)
{
	const struct relay *relay = role == ROLE_FUNCTION ? relay_of(decoder, callback) : NULL;
	switch (role) {
	case ROLE_BUILTIN:
		return read_word(decoder->watched, callback, decoder->layout->builtin_self);
	case ROLE_METHOD:
		return read_word(decoder->watched, callback, decoder->layout->method_self);
	case ROLE_WRAPPER:
		return wrapped_by(decoder, callback);
	case ROLE_PARTIAL:
		return called_by_partial(decoder, callback);
	case ROLE_TASK_GROUP:
		return field_of(decoder, callback, "_on_completed_fut");
	default:
		return relay && relay->variable ? free_variable(decoder, callback, relay->variable) : 0;
	}
}

static bool goes_on(struct search *search, int hops)
{
	return hops < HOP_LIMIT && search->steps++ < STEP_LIMIT && search->found->count < search->wanted;
}

static void search_from(struct search *search, uint64_t future, int hops)
{
	struct task_decoder *decoder = search->decoder;
	scoped_vec word_vec callbacks = { 0 };
	future_list_callbacks(decoder, future, &callbacks);
	search->steps += (int)callbacks.count / WORD;
	vec_each (callback, &callbacks) {
		/* A future that is a method's own object is cancelled or told something, but not completed.
		 */
		enum role via = ROLE_METHOD;
		int hop = hops;
		for (uint64_t object = *callback; object && goes_on(search, hop); hop++) {
			const struct object_class *class = class_of(decoder, object);
			if (is_task(class) && task_awaited(decoder, object) == future)
				vec_push(search->found, (struct awaiter){ object, future });
			else if (is_future(class) && !is_task(class) && via != ROLE_METHOD &&
				 via != ROLE_BUILTIN)
				search_from(search, object, hop + 1);
			object = woken_by(decoder, object, via = class->role);
		}
	}
}

void awaiters_list(struct task_decoder *decoder, struct python_task *task)
{
	search_from(&(struct search){ decoder, &task->awaiters, .wanted = SIZE_MAX }, task->future, 0);
}

bool awaiters_follow(struct task_decoder *decoder, struct python_task *task)
{
	scoped(python_task_deinit) struct python_task awaiter = { .future = task->future };
	scoped_vec awaiter_vec path = { 0 };
	vec_push(&path, (struct awaiter){ .task = task->address });
	for (struct search search = { decoder, &path, .wanted = 2 };; search.wanted++) {
		search_from(&search, awaiter.future, 0);
		if (path.count < search.wanted)
			return true;
		/* Tasks can wait for each other. */
		for (size_t i = 0; i + 1 < path.count; i++)
			if (path.items[i].task == vec_last(&path).task)
				return true;
		task->awaiters_omitted = path.count > DEPTH_LIMIT;
		if (task->awaiters_omitted)
			return true;
		if (task_read(decoder, vec_last(&path).task, &awaiter) != TASK_READ ||
		    awaiter.state == PYTHON_TASK_RUNNING)
			return false;
		vec_each (frame, &awaiter.frames)
			vec_push(&task->awaiter_frames, *frame);
	}
}
