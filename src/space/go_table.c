#include "space/go_table.h"

#include "base/text.h"
#include "space/sections.h"

#define GO_1_18_MAGIC 0xfffffff0
#define GO_1_20_MAGIC 0xfffffff1

enum { NAME_LIMIT_BYTES = 4096, FLAG_TOP_FRAME = 1, FLAG_SP_WRITE = 2, INLINE_INDEXES = 2, INLINE_TREE = 3 };

/* The runtime's pcHeader. */
struct header {
	uint32_t magic;
	uint8_t padding[2], instruction_unit, pointer_bytes;
	uint64_t function_count, file_count, text;       /* Go 1.26 no longer fills in `text` */
	uint64_t names, units, files, values, functions; /* offsets from the header */
};

struct slice {
	uint64_t address, length, capacity;
};

/* The start of its moduledata. */
struct module_data {
	uint64_t header;
	struct slice names, units, files, values, functions, ranges;
	uint64_t buckets, lowest_pc, highest_pc, text, text_end;
	uint64_t other_sections[14], function_data_1_18, read_only_data, function_data_1_20;
};

/* Its functab, with the start of the next entry. */
struct range {
	uint32_t start, record, end;
};

/* Its _func. Go 1.20 put the start line between these two parts. */
struct record_head {
	uint32_t start, name, argument_bytes, defer_return;
	uint32_t frame_bytes, files, lines; /* offsets in `values` */
	uint32_t value_table_count, unit;
};

struct record_tail {
	uint8_t id, flags, padding, data_count;
};

struct record {
	struct record_head head;
	int32_t start_line;
	struct record_tail tail;
	uint64_t lists; /* the offsets of its other tables of values, and then of its data */
};

/* Its inlinedCall. */
struct inlined_call {
	uint32_t id, name, parent_pc;
	int32_t start_line;
};

struct inlined_call_1_18 {
	uint32_t parent, file, line, name, parent_pc;
};

static bool take(struct go_bytes bytes, uint64_t offset, void *to, size_t size)
{
	if (offset > bytes.size || size > bytes.size - offset)
		return false;
	memcpy(to, bytes.at + offset, size);
	return true;
}

static struct go_bytes bytes_at(const struct go_table *table, uint64_t address, uint64_t limit)
{
	uint64_t offset, left;
	if (!image_locate(table->image, address, &offset, &left) || offset >= table->file.size)
		return (struct go_bytes){ 0 };
	return (struct go_bytes){ table->file.at + offset, MIN(MIN(left, limit), table->file.size - offset) };
}

/* NULL unless a whole text starts there. */
static const char *text_at(struct go_bytes texts, uint64_t offset)
{
	if (offset >= texts.size || (offset && texts.at[offset - 1]))
		return NULL;
	const char *text = (const char *)texts.at + offset;
	return *text && memchr(text, 0, MIN(texts.size - offset, NAME_LIMIT_BYTES)) ? text : NULL;
}

static bool adopt(struct go_table *table, const struct module_data *data)
{
	struct header header;
	if (data->names.address - data->header - 1 >= MIN_PAGE_BYTES ||
	    data->names.length != data->names.capacity ||
	    !take(bytes_at(table, data->header, sizeof header), 0, &header, sizeof header) ||
	    (header.magic != GO_1_18_MAGIC && header.magic != GO_1_20_MAGIC) || !header.instruction_unit ||
	    header.pointer_bytes != sizeof(uint64_t) || data->names.address != data->header + header.names ||
	    data->functions.address != data->header + header.functions ||
	    data->ranges.length != header.function_count + 1)
		return false;
	struct range first;
	struct go_bytes functions = bytes_at(table, data->functions.address, data->functions.length);
	if (!take(functions, 0, &first, sizeof first) || data->lowest_pc != data->text + first.start ||
	    header.function_count > MIN(functions.size / offsetof(struct range, end), UINT32_MAX))
		return false;
	table->since_1_20 = header.magic == GO_1_20_MAGIC;
	table->instruction_unit = header.instruction_unit;
	table->header = data->header;
	table->text = data->text;
	table->function_count = (uint32_t)header.function_count;
	table->functions = functions;
	table->names = bytes_at(table, data->names.address, data->names.length);
	table->units = bytes_at(table, data->units.address, data->units.length * sizeof(uint32_t));
	table->files = bytes_at(table, data->files.address, data->files.length);
	table->values = bytes_at(table, data->values.address, data->values.length);
	table->function_data = bytes_at(
		table, table->since_1_20 ? data->function_data_1_20 : data->function_data_1_18, UINT32_MAX);
	return true;
}

/* No symbol is left to say where moduledata is, but it agrees with the header that it points to. */
static bool search(struct go_table *table, struct go_bytes section, uint64_t address)
{
	struct module_data data;
	for (size_t at = 0; take(section, at, &data, sizeof data); at += sizeof(uint64_t)) {
		table->module_data = address + at;
		if (adopt(table, &data))
			return true;
	}
	return false;
}

/* In a position-independent file, lld leaves pointers zero for the dynamic linker to fill in. */
static bool search_relocated(struct go_table *table, Elf *elf, struct go_bytes section, uint64_t address)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_rawdata(elf_section_named(elf, ".rela.dyn", &header), NULL);
	if (!data || !data->d_buf || section.size < sizeof(struct module_data))
		return false;
	scoped_free uint8_t *copy = memcpy(allocate(section.size, 1), section.at, section.size);
	Elf64_Rela entry;
	for (size_t at = 0; take((struct go_bytes){ data->d_buf, data->d_size }, at, &entry, sizeof entry);
	     at += sizeof entry)
		if (!ELF64_R_SYM(entry.r_info) &&
		    entry.r_offset - address <= section.size - sizeof entry.r_addend)
			memcpy(copy + (entry.r_offset - address), &entry.r_addend, sizeof entry.r_addend);
	return search(table, (struct go_bytes){ copy, section.size }, address);
}

/* moduledata has had a section of its own since Go 1.26. */
static bool find_data_section(Elf *elf, GElf_Shdr *header)
{
	return elf_section_named(elf, ".go.module", header) || elf_section_named(elf, ".noptrdata", header);
}

bool elf_is_go(Elf *elf)
{
	GElf_Shdr header;
	return find_data_section(elf, &header);
}

bool go_table_init(struct go_table *table, Elf *elf, const struct image *image)
{
	GElf_Shdr header;
	*table = (struct go_table){ .image = image };
	if (find_data_section(elf, &header) &&
	    (table->file.at = (const uint8_t *)elf_rawfile(elf, &table->file.size))) {
		struct go_bytes section = bytes_at(table, header.sh_addr, header.sh_size);
		if (search(table, section, header.sh_addr) ||
		    search_relocated(table, elf, section, header.sh_addr))
			return true;
	}
	*table = (struct go_table){ 0 };
	return false;
}

static bool read_record(const struct go_table *table, uint64_t at, struct record *record)
{
	*record = (struct record){ 0 };
	uint64_t line = at + sizeof record->head,
		 line_bytes = table->since_1_20 ? sizeof record->start_line : 0;
	record->lists = line + line_bytes + sizeof record->tail;
	return take(table->functions, at, &record->head, sizeof record->head) &&
	       take(table->functions, line, &record->start_line, line_bytes) &&
	       take(table->functions, line + line_bytes, &record->tail, sizeof record->tail);
}

static bool read_range(const struct go_table *table, uint32_t index, struct range *range)
{
	return take(table->functions, index * offsetof(struct range, end), range, sizeof *range);
}

static bool read_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct range range;
	struct record record;
	if (!read_range(table, index, &range) || !read_record(table, range.record, &record) ||
	    record.head.start != range.start || range.end < range.start)
		return false;
	*function = (struct go_function){ table->text + range.start,
					  table->text + range.end,
					  text_at(table->names, record.head.name),
					  record.start_line,
					  record.tail.flags & FLAG_TOP_FRAME,
					  record.tail.flags & FLAG_SP_WRITE,
					  range.record };
	return function->name;
}

bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint32_t low = 0;
	for (uint32_t high = table->function_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		struct range range;
		if (read_range(table, middle, &range) && table->text + range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && read_function(table, low - 1, function) && address < function->end;
}

bool go_function_named(const struct go_table *table, const char *name, struct go_function *function)
{
	for (uint32_t i = 0; i < table->function_count; i++)
		if (read_function(table, i, function) && text_equal(function->name, name))
			return true;
	return false;
}

struct go_bytes go_function_code(const struct go_table *table, const struct go_function *function)
{
	return bytes_at(table, function->start, function->end - function->start);
}

static bool take_varint(struct go_bytes bytes, uint64_t *at, uint32_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 32 && *at < bytes.size; shift += 7) {
		uint8_t byte = bytes.at[(*at)++];
		*value |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* A table of values is pairs of a change, in zigzag form, and the units of code that it holds for. Or -1. */
static int32_t value_at(const struct go_table *table, uint32_t values, uint64_t code_offset)
{
	uint32_t value = UINT32_MAX, change, length;
	for (uint64_t at = values, end = 0; values && take_varint(table->values, &at, &change) &&
					    (change || !end) && take_varint(table->values, &at, &length) &&
					    length;) {
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)length * table->instruction_unit;
		if (code_offset < end)
			return (int32_t)value;
	}
	return -1;
}

int32_t go_frame_bytes(const struct go_table *table, const struct go_function *function, uint64_t address)
{
	struct record record;
	return read_record(table, function->record, &record)
		       ? value_at(table, record.head.frame_bytes, address - function->start)
		       : -1;
}

static bool take_listed(const struct go_table *table, const struct record *record, uint64_t index,
			uint32_t *offset)
{
	return take(table->functions, record->lists + index * sizeof *offset, offset, sizeof *offset);
}

/* Of the innermost call that is inlined there, in the function's tree; negative if there is none. */
static int32_t inlined_index(const struct go_table *table, const struct record *record, uint64_t code_offset)
{
	uint32_t values;
	return record->head.value_table_count > INLINE_INDEXES &&
			       take_listed(table, record, INLINE_INDEXES, &values)
		       ? value_at(table, values, code_offset)
		       : -1;
}

static bool read_inlined(const struct go_table *table, const struct record *record, uint64_t index,
			 struct inlined_call *call)
{
	uint32_t tree;
	if (record->tail.data_count <= INLINE_TREE ||
	    !take_listed(table, record, (uint64_t)record->head.value_table_count + INLINE_TREE, &tree))
		return false;
	if (table->since_1_20)
		return take(table->function_data, tree + index * sizeof *call, call, sizeof *call);
	struct inlined_call_1_18 old;
	if (!take(table->function_data, tree + index * sizeof old, &old, sizeof old))
		return false;
	*call = (struct inlined_call){ .name = old.name, .parent_pc = old.parent_pc };
	return true;
}

static struct go_call call_at(const struct go_table *table, const struct record *record, uint64_t code_offset,
			      const char *name, int start_line)
{
	int32_t file = value_at(table, record->head.files, code_offset);
	uint32_t text;
	if (file < 0 || !take(table->units, ((uint64_t)record->head.unit + (uint32_t)file) * sizeof text,
			      &text, sizeof text))
		return (struct go_call){ name, NULL, start_line, 0 };
	return (struct go_call){ name, text_at(table->files, text), start_line,
				 MAX(value_at(table, record->head.lines, code_offset), 0) };
}

/* 0 if the tree makes no sense, as it would not if a new version of Go moved it. */
static size_t walk_inlined(const struct go_table *table, const struct go_function *function,
			   const struct record *record, uint64_t code_offset, struct go_call *calls)
{
	size_t count = 0;
	for (int32_t index = inlined_index(table, record, code_offset); index >= 0;) {
		struct inlined_call call;
		if (count == GO_INLINE_LIMIT - 1 || !read_inlined(table, record, (uint32_t)index, &call) ||
		    !text_at(table->names, call.name) || call.parent_pc >= function->end - function->start)
			return 0;
		calls[count++] = call_at(table, record, code_offset, text_at(table->names, call.name),
					 call.start_line);
		/* The compiler keeps an instruction that has the position of the call. */
		code_offset = call.parent_pc;
		int32_t parent = inlined_index(table, record, code_offset);
		if (parent >= index)
			return 0;
		index = parent;
	}
	/* Code that was moved out of an inlined call may keep its file, which would split the function's row.
	 */
	struct go_call own = call_at(table, record, 0, function->name, function->start_line),
		       here = call_at(table, record, code_offset, function->name, function->start_line);
	own.line = here.file == own.file ? here.line : 0;
	calls[count++] = own;
	return count;
}

size_t go_calls_at(const struct go_table *table, const struct go_function *function, uint64_t address,
		   struct go_call calls[GO_INLINE_LIMIT])
{
	struct record record;
	if (!read_record(table, function->record, &record))
		return 0;
	size_t count = walk_inlined(table, function, &record, address - function->start, calls);
	if (count)
		return count;
	calls[0] = call_at(table, &record, 0, function->name, function->start_line);
	calls[0].line = 0;
	return 1;
}
