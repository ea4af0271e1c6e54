#include "runtimes/python/tasks/futures.h"

#include "base/text.h"
#include "runtimes/python/number.h"
#include "runtimes/python/str.h"
#include "runtimes/python/tasks/awaits.h"

enum { WORD = sizeof(uint64_t), CALLBACK_LIMIT = 1 << 16 };

bool is_future(const struct object_class *class)
{
	return class->role == ROLE_C_TASK || class->role == ROLE_C_FUTURE ||
	       class->role == ROLE_PYTHON_TASK || class->role == ROLE_PYTHON_FUTURE ||
	       class->role == ROLE_TORNADO_FUTURE;
}

bool is_task(const struct object_class *class)
{
	return class->role == ROLE_C_TASK || class->role == ROLE_PYTHON_TASK ||
	       class->role == ROLE_TORNADO_RUNNER;
}

static bool is_set(struct task_decoder *decoder, uint64_t object, const char *flag)
{
	uint64_t value = field_of(decoder, object, flag);
	/* 2.7's bool is no long. */
	return decoder->layout->version == 207
		       ? read_word(decoder->plain, value, decoder->layout->object_length)
		       : integer_bits(&decoder->types, value);
}

/* False for an object that is no future. */
static bool is_done(struct task_decoder *decoder, uint64_t future, const struct object_class *class)
{
	if (class->role == ROLE_TORNADO_FUTURE)
		return is_set(decoder, future, "_done");
	if (class->state)
		return read_int(decoder->watched, future, class->state);
	/* Until it is done, the state is only the class's. */
	uint64_t state = is_future(class) ? field_of(decoder, future, "_state") : 0;
	return state && !string_equals(decoder->plain, state, "PENDING");
}

void future_list_callbacks(struct task_decoder *decoder, uint64_t future, word_vec *callbacks)
{
	const struct layout *layout = decoder->layout;
	const struct object_class *class = class_of(decoder, future);
	struct reader *plain = decoder->plain, *watched = decoder->watched;
	uint64_t first = class->first_callback ? read_word(watched, future, class->first_callback) : 0;
	if (first)
		vec_push(callbacks, first);
	uint64_t list = class->callbacks ? read_word(watched, future, class->callbacks)
					 : field_of(decoder, future, "_callbacks");
	if (type_of(plain, list) != plain->symbols[SYMBOL_LIST_TYPE])
		return;
	uint64_t count = read_word(watched, list, layout->object_length),
		 items = read_word(watched, list, layout->list_items);
	for (int i = 0; (uint64_t)i < MIN(count, CALLBACK_LIMIT); i++) {
		uint64_t item = read_word(watched, items, i * WORD);
		/* From 3.7 each comes with its context. */
		bool is_pair = type_of(plain, item) == plain->symbols[SYMBOL_TUPLE_TYPE];
		vec_push(callbacks, is_pair ? read_word(watched, item, layout->tuple_items) : item);
	}
}

uint64_t task_awaited(struct task_decoder *decoder, uint64_t task)
{
	const struct object_class *class = class_of(decoder, task);
	if (class->role == ROLE_C_TASK)
		return read_word(decoder->watched, task, class->waiter);
	uint64_t future =
		field_of(decoder, task, class->role == ROLE_TORNADO_RUNNER ? "future" : "_fut_waiter");
	const char *type = class_of(decoder, future)->name;
	return type && !text_equal(type, "NoneType") ? future : 0;
}

enum task_reading task_read(struct task_decoder *decoder, uint64_t address, struct python_task *task)
{
	const struct object_class *class = class_of(decoder, address);
	bool is_runner = class->role == ROLE_TORNADO_RUNNER;
	python_task_begin(task, is_runner ? PYTHON_TASK_TORNADO : PYTHON_TASK_ASYNCIO, address);
	uint64_t coroutine = class->role == ROLE_C_TASK
				     ? read_word(decoder->watched, address, class->coroutine)
				     : field_of(decoder, address, is_runner ? "gen" : "_coro");
	task->future = is_runner ? field_of(decoder, address, "result_future") : address;
	if (!coroutine || !is_future(class_of(decoder, task->future)) ||
	    (is_runner ? is_set(decoder, address, "finished") : is_done(decoder, address, class)))
		return TASK_ABSENT;
	task->awaited = task_awaited(decoder, address);
	const struct object_class *awaited = class_of(decoder, task->awaited);
	if (awaited->role == ROLE_UNKNOWN_LAYOUT)
		return TASK_UNKNOWN_LAYOUT;
	enum await_chain chain = awaits_follow(decoder, coroutine, task);
	if (chain == AWAITS_BROKEN || (task->awaited && awaited->role == ROLE_NONE))
		return TASK_BROKEN;
	task->state = chain == AWAITS_RUNNING                                      ? PYTHON_TASK_RUNNING
		      : task->awaited && !is_done(decoder, task->awaited, awaited) ? PYTHON_TASK_AWAITING
										   : PYTHON_TASK_READY;
	task->awaited_type = task->state == PYTHON_TASK_AWAITING ? awaited->name : NULL;
	return TASK_READ;
}

void task_read_name(struct task_decoder *decoder, struct python_task *task)
{
	const struct object_class *class = class_of(decoder, task->address);
	uint64_t name = class->role == ROLE_PYTHON_TASK ? field_of(decoder, task->address, "_name")
			: class->task_name ? read_word(decoder->watched, task->address, class->task_name)
					   : 0;
	if (!name || string_append(decoder->watched, name, &task->name) ||
	    type_of(decoder->plain, name) != decoder->plain->symbols[SYMBOL_LONG_TYPE])
		return;
	/* From 3.12 a task keeps only its number until it is asked for its name. */
	scoped_free char *number = long_text(decoder->watched, name);
	scoped_free char *text = text_format("Task-%s", number ? number : "");
	for (size_t i = 0; number && i <= strlen(text); i++)
		vec_push(&task->name, (uint8_t)text[i]);
}
