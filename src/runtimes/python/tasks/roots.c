#include "runtimes/python/tasks/roots.h"

#include "base/file.h"
#include "base/text.h"
#include "runtimes/python/dict.h"
#include "runtimes/python/str.h"
#include "runtimes/python/tasks/greenlets.h"
#include "space/sections.h"

#include <stdio.h>

enum { WORD = sizeof(uint64_t), MODULE_SEARCH_LIMIT = 1 << 17, ROOT_LIMIT = 1024 };

static void add_once(word_vec *words, uint64_t word)
{
	vec_each (known, words)
		if (*known == word)
			return;
	if (word && words->count < ROOT_LIMIT)
		vec_push(words, word);
}

static void add_weak_set(struct task_decoder *decoder, uint64_t object, struct task_roots *roots)
{
	if (roots->weak_sets.count < ROOT_LIMIT &&
	    types_is_instance(&decoder->types, object, "_weakrefset.WeakSet"))
		vec_push(&roots->weak_sets,
			 (struct weak_set){ attribute_find(decoder->plain, object, "data"),
					    attribute_find(decoder->plain, object, "_remove") });
}

static void add_current_tasks(struct reader *reader, uint64_t object, struct task_roots *roots)
{
	if (type_of(reader, object) == reader->symbols[SYMBOL_DICT_TYPE])
		add_once(&roots->current_tasks, object);
}

/* In 3.6 they are attributes of the class. */
static void add_asyncio(struct task_decoder *decoder, uint64_t module, struct task_roots *roots)
{
	struct reader *reader = decoder->plain;
	int version = decoder->layout->version;
	uint64_t owner = version == 306 ? attribute_find(reader, module, "_PyTask") : module;
	add_weak_set(decoder,
		     attribute_find(reader, owner, version >= 312 ? "_scheduled_tasks" : "_all_tasks"),
		     roots);
	add_current_tasks(reader, attribute_find(reader, owner, "_current_tasks"), roots);
}

static struct span segment_around(const struct region *region, uint64_t address)
{
	vec_each (header, &region->module->image.segments) {
		uint64_t start = region->bias + header->p_vaddr;
		if (header->p_type == PT_LOAD && address - start < header->p_memsz)
			return (struct span){ start, start + header->p_memsz };
	}
	return (struct span){ 0 };
}

/* 3.6 keeps the set and the dict of its tasks in C only in static variables, as it does their type. */
static bool add_static_roots(struct task_decoder *decoder, struct span variables, struct task_roots *roots)
{
	enum { SEARCH_LIMIT_BYTES = 4 << 20, DICT_DISTANCE = 2 };
	struct reader *reader = decoder->plain;
	size_t known = roots->weak_sets.count;
	uint64_t end = MIN(variables.end, variables.start + SEARCH_LIMIT_BYTES);
	for (uint64_t at = round_up(variables.start, WORD); at < end; at += WORD) {
		size_t before = roots->weak_sets.count;
		add_weak_set(decoder, read_word(reader, at, 0), roots);
		/* Whatever such a dict holds is checked against a thread's frames. */
		for (int i = -DICT_DISTANCE; roots->weak_sets.count > before && i <= DICT_DISTANCE; i++)
			add_current_tasks(reader, read_word(reader, at, i * WORD), roots);
	}
	return roots->weak_sets.count > known;
}

static bool read_task_lists(struct reader *reader, const struct region *region, struct task_lists *lists)
{
	enum {
		TASK_SIZE,
		TASK_NODE = 6,
		INTERPRETER_SIZE,
		INTERPRETER_HEAD,
		THREAD_SIZE,
		THREAD_TASK = 11,
		THREAD_HEAD,
		COUNT
	};
	enum { SIZE_LIMIT = 16 << 20 };
	uint64_t words[COUNT];
	GElf_Shdr header;
	scoped_fd fd = module_open_file(region->module);
	Elf *elf = elf_open(fd);
	bool found = elf_section_named(elf, ".AsyncioDebug", &header) && header.sh_size == sizeof words;
	elf_end(elf);
	if (!found || !reader->read(reader, region->bias + header.sh_addr, words, sizeof words) ||
	    (words[TASK_SIZE] | words[INTERPRETER_SIZE] | words[THREAD_SIZE]) >= SIZE_LIMIT ||
	    words[TASK_NODE] >= words[TASK_SIZE] || words[INTERPRETER_HEAD] >= words[INTERPRETER_SIZE] ||
	    MAX(words[THREAD_HEAD], words[THREAD_TASK]) >= words[THREAD_SIZE])
		return false;
	*lists = (struct task_lists){ (int)words[TASK_NODE], (int)words[INTERPRETER_HEAD],
				      (int)words[THREAD_HEAD], (int)words[THREAD_TASK] };
	return true;
}

static void add_c_asyncio(struct task_decoder *decoder, uint64_t module, struct task_roots *roots)
{
	int version = decoder->layout->version;
	uint64_t task = version == 306 || version >= 314 ? attribute_find(decoder->plain, module, "Task") : 0;
	if (!task)
		return;
	/* The type's destructor tells the extension's file, or the interpreter's if it is built in. */
	uint64_t destructor = read_word(decoder->plain, task, decoder->layout->type_item_size + WORD);
	const struct region *region = space_find_region(decoder->subject.space, destructor);
	/* A module that has just been loaded is not yet known. */
	if (region && !(version == 306 ? add_static_roots(decoder, segment_around(region, task), roots)
				       : read_task_lists(decoder->plain, region, &roots->lists)))
		snprintf(roots->unknown, sizeof roots->unknown, "this build of asyncio");
}

static void add_greenlet(struct reader *reader, uint64_t module, struct task_roots *roots)
{
	scoped_vec byte_vec version = { 0 };
	if (!string_append(reader, attribute_find(reader, module, "__version__"), &version))
		return;
	if (greenlet_version_is_known((char *)version.items))
		add_once(&roots->unlisted_types, attribute_find(reader, module, "greenlet"));
	else
		snprintf(roots->unknown, sizeof roots->unknown, "greenlet %.20s", version.items);
}

static void search_modules(struct task_decoder *decoder, uint64_t modules, struct task_roots *roots)
{
	struct reader *reader = decoder->plain;
	struct dict_cursor cursor = dict_open(reader, modules);
	cursor.count = MIN(cursor.count, MODULE_SEARCH_LIMIT);
	scoped_vec byte_vec text = { 0 };
	for (struct dict_item item; dict_next(&cursor, &item); text.count = 0) {
		const char *name = string_append(reader, item.key, &text) ? (char *)text.items : "";
		if (text_equal(name, "asyncio.tasks"))
			add_asyncio(decoder, item.value, roots);
		else if (text_equal(name, "_asyncio"))
			add_c_asyncio(decoder, item.value, roots);
		else if (text_equal(name, "greenlet"))
			add_greenlet(reader, item.value, roots);
		else if (is_dotted_name(name, "tornado.gen"))
			add_once(&roots->unlisted_types, attribute_find(reader, item.value, "Runner"));
	}
}

void roots_find(struct task_decoder *decoder, struct task_roots *roots)
{
	struct reader *reader = decoder->plain;
	roots_deinit(roots);
	uint64_t interpreter = first_interpreter(reader);
	for (int i = 0; interpreter && i < INTERPRETER_LIMIT;
	     i++, interpreter = read_word(reader, interpreter, reader->layout->interpreter_next))
		search_modules(decoder, read_word(reader, interpreter, reader->layout->interpreter_modules),
			       roots);
}

void roots_deinit(struct task_roots *roots)
{
	vec_deinit(&roots->weak_sets);
	vec_deinit(&roots->current_tasks);
	vec_deinit(&roots->unlisted_types);
	*roots = (struct task_roots){ 0 };
}

uint64_t count_modules(struct reader *reader)
{
	const struct layout *layout = reader->layout;
	uint64_t count = 0, interpreter = first_interpreter(reader);
	for (int i = 0; interpreter && i < INTERPRETER_LIMIT;
	     i++, interpreter = read_word(reader, interpreter, layout->interpreter_next))
		count += read_word(reader, read_word(reader, interpreter, layout->interpreter_modules),
				   layout->object_length);
	return count;
}
