#include "runtimes/go/layout.h"

#include "base/text.h"
#include "runtimes/go/types.h"
#include "space/elf_file.h"
#include "space/go_table.h"

enum { WORD = 8 };

struct search {
	const struct space *space;
	struct go_table table;
	uint64_t bias;
};

/* A field, or with `inner` a field of that field, and where its offset goes. */
struct wanted_field {
	const char *name, *inner;
	uint64_t bytes;
	uint32_t *offset;
};

static bool has_variable(const struct go_variables *variables, uint64_t address)
{
	for (size_t i = 0; i < variables->count; i++)
		if (variables->items[i] == address)
			return true;
	return false;
}

static struct go_variables variables_of(const struct search *search, const char *name)
{
	enum { FUNCTION_LIMIT_BYTES = 64 << 10 };
	struct go_variables found = { 0 };
	struct go_function function;
	if (!go_function_named(&search->table, name, &function))
		return found;
	struct go_bytes code = go_function_code(&search->table, &function);
	struct variable_scan scan = { code.at, MIN(code.size, FUNCTION_LIMIT_BYTES),
				      .address = search->bias + function.start };
	for (struct variable_use use;
	     found.count < GO_VARIABLE_LIMIT && search->space->arch->next_variable(&scan, &use);)
		if (!has_variable(&found, use.address))
			found.items[found.count++] = use.address;
	return found;
}

static bool locate_field(const struct space *space, const go_fields *fields,
			 const struct wanted_field *wanted)
{
	const struct go_field *field = go_fields_find(fields, wanted->name);
	scoped_vec go_fields inner = { 0 };
	uint64_t base = 0;
	if (field && wanted->inner) {
		base = field->offset;
		field = go_type_read_fields(space, field->type, &inner)
				? go_fields_find(&inner, wanted->inner)
				: NULL;
	}
	if (!field || field->bytes != wanted->bytes || base + field->offset > GO_STRUCT_LIMIT_BYTES - WORD)
		return false;
	*wanted->offset = (uint32_t)(base + field->offset);
	return true;
}

static bool locate_fields(const struct space *space, const go_fields *fields,
			  const struct wanted_field *wanted, size_t count, uint32_t *bytes)
{
	for (size_t i = 0; i < count; i++) {
		if (!locate_field(space, fields, &wanted[i]))
			return false;
		*bytes = MAX(*bytes, *wanted[i].offset + WORD);
	}
	return true;
}

static bool read_structures(struct go_layout *layout, const struct space *space, uint64_t g_type)
{
	const struct wanted_field of_g[] = {
		{ "stack", "lo", WORD, &layout->g.stack_low },
		{ "stack", "hi", WORD, &layout->g.stack_high },
		{ "m", NULL, WORD, &layout->g.thread },
		{ "sched", "sp", WORD, &layout->g.saved_sp },
		{ "sched", "pc", WORD, &layout->g.saved_pc },
		{ "sched", "lr", WORD, &layout->g.saved_link },
		{ "sched", "bp", WORD, &layout->g.saved_fp },
		{ "syscallsp", NULL, WORD, &layout->g.syscall_sp },
		{ "syscallpc", NULL, WORD, &layout->g.syscall_pc },
		{ "atomicstatus", NULL, sizeof(uint32_t), &layout->g.status },
		{ "goid", NULL, WORD, &layout->g.id },
		{ "waitreason", NULL, 1, &layout->g.wait_reason },
		{ "startpc", NULL, WORD, &layout->g.start_pc },
		{ "trackingSeq", NULL, 1, &layout->g.stop_count },
	};
	const struct wanted_field of_m[] = {
		{ "g0", NULL, WORD, &layout->m.system_g },    { "gsignal", NULL, WORD, &layout->m.signal_g },
		{ "curg", NULL, WORD, &layout->m.current_g }, { "procid", NULL, WORD, &layout->m.tid },
		{ "alllink", NULL, WORD, &layout->m.next },   { "vdsoSP", NULL, WORD, &layout->m.vdso_sp },
	};
	scoped_vec go_fields g = { 0 }, m = { 0 };
	layout->g.bytes = layout->m.bytes = 0;
	return go_type_read_fields(space, g_type, &g) &&
	       locate_fields(space, &g, of_g, COUNT_OF(of_g), &layout->g.bytes) &&
	       go_type_read_fields(space, go_type_pointee(space, go_fields_find(&g, "m")->type), &m) &&
	       locate_fields(space, &m, of_m, COUNT_OF(of_m), &layout->m.bytes);
}

/* malg allocates a g, and so names its type. */
static bool find_structures(struct go_layout *layout, const struct search *search)
{
	struct go_variables named = variables_of(search, "runtime.malg");
	for (size_t i = 0; i < named.count; i++)
		if (read_structures(layout, search->space, named.items[i]))
			return true;
	return false;
}

/* allgs is the one slice that allgadd appends to and forEachG walks. */
static uint64_t find_goroutines(const struct search *search)
{
	struct go_variables added = variables_of(search, "runtime.allgadd");
	struct go_variables walked = variables_of(search, "runtime.forEachG");
	uint64_t found = 0;
	for (size_t i = 0; i < walked.count; i++) {
		uint64_t slice = walked.items[i], length = slice + WORD, capacity = length + WORD;
		if (!has_variable(&walked, length) || !has_variable(&added, slice) ||
		    !has_variable(&added, length) || !has_variable(&added, capacity))
			continue;
		if (found)
			return 0;
		found = slice;
	}
	return found;
}

bool go_read_string(const struct space *space, uint64_t array, size_t index, char *text, size_t size)
{
	struct {
		uint64_t address, length;
	} string;
	if (!space_read(space, array + index * sizeof string, &string, sizeof string) ||
	    string.length >= size ||
	    (string.length && !space_read(space, string.address, text, string.length)))
		return false;
	text[string.length] = 0;
	for (size_t i = 0; i < string.length; i++)
		if (text[i] < ' ' || text[i] > '~')
			return false;
	return true;
}

static bool string_is(const struct space *space, uint64_t array, size_t index, const char *expected)
{
	char text[32];
	return go_read_string(space, array, index, text, sizeof text) && text_equal(text, expected);
}

/* Most reasons are renumbered from one version to the next, so the runtime's own words are used. */
static uint64_t find_wait_reasons(const struct search *search)
{
	static const char *const users[] = { "runtime.goroutineheader", "runtime.waitReason.String" };
	for (size_t user = 0; user < COUNT_OF(users); user++) {
		struct go_variables named = variables_of(search, users[user]);
		for (size_t i = 0; i < named.count; i++)
			if (string_is(search->space, named.items[i], 0, "") &&
			    string_is(search->space, named.items[i], 1, "GC assist marking"))
				return named.items[i];
	}
	return 0;
}

/* The dynamic linker goes by address, and the module data lies after the types. */
static bool is_relocated(const struct search *search)
{
	uint64_t header;
	return space_read(search->space, search->bias + search->table.module_data, &header, sizeof header) &&
	       header == search->bias + search->table.header;
}

bool go_layout_find(struct go_layout *layout, const struct space *space, const struct region *home,
		    bool *is_loading, struct error *err)
{
	scoped(elf_file_close) struct elf_file file = elf_file_open(module_open_file(home->module));
	struct search search = { .space = space, .bias = home->bias };
	if (!go_table_init(&search.table, file.elf, &home->module->image))
		return fail(err, "its table of functions is not in a form that Go 1.18 to 1.26 write");
	*is_loading = !space->backend->is_core && !is_relocated(&search);
	if (*is_loading)
		return fail(err, "it is still being loaded");
	if (!find_structures(layout, &search))
		return fail(err, "its runtime's structures are not laid out in a known way");
	layout->goroutines = find_goroutines(&search);
	if (!layout->goroutines)
		return fail(err, "its runtime's list of them was not found");
	layout->wait_reasons = find_wait_reasons(&search);
	layout->thread_lists = variables_of(&search, "runtime.mcommoninit");
	if (elf_file_is_torn(&file) || !module_intact(home->module))
		return fail(err, "its file has been written over");
	return true;
}
