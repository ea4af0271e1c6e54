#include "symbols/cython.h"

#include "arch/arch.h"
#include "base/text.h"
#include "symbols/demangle.h"

enum { SOURCE_COUNT_LIMIT = 64 };

void cython_init(struct cython *cython, Elf *elf, bool is_stripped)
{
	*cython = (struct cython){ .sources = TABLE_OF(struct cython_source), .is_stripped = is_stripped };
	cython_names_init(&cython->names, elf);
}

void cython_deinit(struct cython *cython)
{
	for (uint32_t id = 0; id < table_count(&cython->sources); id++)
		cython_source_deinit(table_value(&cython->sources, id));
	table_deinit(&cython->sources);
	cython_names_deinit(&cython->names);
}

static const struct cython_source *source_at(struct cython *cython, const struct module *module,
					     const char *path)
{
	if (table_count(&cython->sources) == SOURCE_COUNT_LIMIT &&
	    table_find(&cython->sources, path, strlen(path)) == NO_ID)
		return NULL;
	bool added;
	struct cython_source *source = table_put(&cython->sources, path, strlen(path), &added);
	if (added)
		cython_source_init(source, module, path);
	return source;
}

/* With --line-directives the debug information names the source itself. */
static bool is_cython_file(const char *path)
{
	return text_ends(path, ".pyx") || text_ends(path, ".py") || text_ends(path, ".pxi") ||
	       text_ends(path, ".pxd");
}

static struct source_frame frame_of(struct cython *cython, const struct module *module,
				    const struct cython_function *function, const struct source_frame *native)
{
	struct source_frame frame = { text_copy(function->name), function->origin, .is_cython = true };
	if (!native->file)
		return frame;
	if (is_cython_file(native->file))
		return (struct source_frame){ frame.name, native->file, native->start_line, native->line,
					      true };
	const struct cython_source *source = source_at(cython, module, native->file);
	if (!source || !cython_source_defines(source, native->name, native->start_line))
		return frame;
	struct cython_place start = cython_source_place(source, native->start_line),
			    place = cython_source_place(source, native->line);
	/* The module's code follows that of its last function, and has no comment of its own. */
	if (text_equal(function->name, "<module>"))
		start = (struct cython_place){ function->origin, 1 };
	if (!start.file)
		return frame;
	frame.file = start.file;
	frame.start_line = start.line;
	if (native->line >= native->start_line && place.file && text_equal(place.file, start.file))
		frame.line = place.line;
	return frame;
}

/* The function that the instruction which ends at the address calls directly, to be freed; or NULL. */
static char *callee_at(const struct module *module, const struct symtab *symtab, uint64_t address)
{
	uint8_t code[CALL_LIMIT_BYTES];
	if (!module_read(module, address + 1 - sizeof code, code, sizeof code))
		return NULL;
	struct instruction call = module->image.arch->decode_ending_call(code);
	uint64_t start = address + 1 + (uint64_t)(int64_t)call.operand;
	const struct symbol *callee = call.operation == OP_CALL ? symtab_find(symtab, start, start) : NULL;
	return callee ? demangle(callee->name) : NULL;
}

/* Then the callee's frame stands for both. */
static bool calls_own_body(const struct cython *cython, const struct symtab *symtab,
			   const struct cython_function *function, const char *callee)
{
	if (!callee)
		return false;
	scoped(cython_function_deinit) struct cython_function next =
		cython_function_of_symbol(&cython->names, symtab, callee);
	return next.name && next.stage > function->stage && text_equal(next.name, function->name);
}

/* Cython's helpers and Python's macros, as opposed to the user's own C. */
static bool is_generated(const char *name)
{
	return text_starts(name, "__pyx_") || text_starts(name, "__Pyx_") || text_starts(name, "Py") ||
	       text_starts(name, "_Py");
}

static void move_frames(source_frames *to, source_frames *from)
{
	vec_each (frame, from)
		vec_push(to, *frame);
	from->count = 0;
}

void cython_add_frames(struct cython *cython, const struct module *module, const struct symtab *symtab,
		       uint64_t address, source_frames *frames)
{
	if (!table_count(&cython->names.modules))
		return;
	scoped_free char *callee = callee_at(module, symtab, address);
	scoped_vec source_frames natives = *frames;
	scoped_vec source_frames waiting = { 0 };
	*frames = (source_frames){ 0 };
	vec_each (native, &natives) {
		/* Cython's frames come as late as they can, since one of them ends a run of inlined calls. */
		if (!is_generated(native->name))
			move_frames(frames, &waiting);
		vec_push(frames, *native);
		scoped(cython_function_deinit) struct cython_function function =
			cython->is_stripped && !is_generated(native->name)
				? cython_function_of_method(&cython->names, native->name)
				: cython_function_of_symbol(&cython->names, symtab, native->name);
		const char *next = native == &vec_last(&natives) ? callee : native[1].name;
		if (function.name && !calls_own_body(cython, symtab, &function, next))
			vec_push(&waiting, frame_of(cython, module, &function, native));
	}
	move_frames(frames, &waiting);
}
