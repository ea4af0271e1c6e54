#include "census/python/greenlet_frames.h"

#include "runtimes/python/dict.h"
#include "runtimes/python/str.h"
#include "runtimes/python/tasks/greenlets.h"

void greenlet_frames_init(struct greenlet_frames *greenlets)
{
	*greenlets = (struct greenlet_frames){ .stacks = TABLE_OF(python_frames) };
}

void greenlet_frames_deinit(struct greenlet_frames *greenlets)
{
	for (uint32_t id = 0; id < table_count(&greenlets->stacks); id++)
		vec_deinit((python_frames *)table_value(&greenlets->stacks, id));
	table_deinit(&greenlets->stacks);
}

void greenlet_frames_add(struct greenlet_frames *greenlets, uint64_t greenlet)
{
	table_put(&greenlets->stacks, &greenlet, sizeof greenlet, NULL);
}

static bool is_release_known(struct reader *reader)
{
	uint64_t modules = read_word(reader, main_interpreter(reader), reader->layout->interpreter_modules);
	uint64_t module = dict_find(dict_open(reader, modules), "greenlet");
	scoped_vec byte_vec version = { 0 };
	return string_append(reader, attribute_find(reader, module, "__version__"), &version) &&
	       greenlet_version_is_known((char *)version.items);
}

static void read_each(struct greenlet_frames *greenlets, struct task_decoder *decoder)
{
	scoped(python_task_deinit) struct python_task task = { 0 };
	for (uint32_t id = 0; id < table_count(&greenlets->stacks); id++) {
		uint64_t address = *(const uint64_t *)table_key(&greenlets->stacks, id);
		enum task_reading reading = greenlet_read(decoder, address, &task);
		greenlets->unread += reading != TASK_READ && reading != TASK_ABSENT;
		python_frames *frames = table_value(&greenlets->stacks, id);
		for (size_t i = 0; reading == TASK_READ && i < task.frames.count; i++) {
			task.frames.items[i].code = NULL;
			vec_push(frames, task.frames.items[i]);
		}
		greenlets->bytes += frames->capacity * sizeof *frames->items;
	}
}

void greenlet_frames_read(struct greenlet_frames *greenlets, struct reader *reader)
{
	if (!table_count(&greenlets->stacks) || !is_release_known(reader)) {
		greenlets->unread = table_count(&greenlets->stacks);
		return;
	}
	scoped(pythons_deinit) struct pythons pythons;
	scoped(python_process_deinit) struct python_process process;
	scoped(decoder_deinit) struct task_decoder decoder = { { &pythons, .process = &process }, .walk = 1 };
	pythons_init(&pythons);
	python_process_init(&process);
	decoder_init(&decoder, reader);
	read_each(greenlets, &decoder);
}

const python_frames *greenlet_frames_of(const struct greenlet_frames *greenlets, uint64_t greenlet)
{
	uint32_t id = table_find(&greenlets->stacks, &greenlet, sizeof greenlet);
	return id == NO_ID ? NULL : table_value(&greenlets->stacks, id);
}
