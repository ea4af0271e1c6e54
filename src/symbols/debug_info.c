#include "symbols/debug_info.h"

#include "base/rlimits.h"
#include "base/text.h"
#include "symbols/split_ranges.h"

#include <dwarf.h>
#include <errno.h>

enum { NESTING_LIMIT = 64, INLINE_LIMIT = 256 };

typedef VEC(Dwarf_Die) dies;

struct unit {
	die_ranges functions;
	/* Entries whose children are not indexed yet. Most of a unit is in them, and few of its functions. */
	dies unread_functions, unread_types;
	struct split_unit *split; /* NULL if its entries are in the module's own DWARF */
	struct split_ranges split_ranges;
};

void debug_info_init(struct debug_info *info, const struct module *module, Dwarf *dwarf)
{
	*info = (struct debug_info){ .dwarf = dwarf,
				     .read_units = TABLE_OF(struct unit),
				     .split.module = module };
	die_names_init(&info->names);
}

void debug_info_deinit(struct debug_info *info)
{
	for (uint32_t id = 0; id < table_count(&info->read_units); id++) {
		struct unit *unit = table_value(&info->read_units, id);
		vec_deinit(&unit->functions);
		vec_deinit(&unit->unread_functions);
		vec_deinit(&unit->unread_types);
		split_unit_close(unit->split);
	}
	table_deinit(&info->read_units);
	split_files_deinit(&info->split);
	die_names_deinit(&info->names);
	vec_deinit(&info->units);
	dwarf_end(info->dwarf);
}

/* `unit` is NULL for a unit's own entry. */
static void add_ranges(die_ranges *ranges, const struct unit *unit, Dwarf_Die *die)
{
	scoped_vec span_vec spans = { 0 };
	Dwarf_Addr base, start, end;
	if (unit && unit->split)
		split_ranges_read(&unit->split_ranges, die, &spans);
	else
		for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
			vec_push(&spans, (struct span){ start, end });
	/* Linkers leave the code that they discard at address 0 or 1. */
	vec_each (span, &spans)
		if (span->start > 1 && span->start < span->end)
			vec_push(ranges, (struct die_range){ span->start, span->end, *die });
}

static bool covers(const struct unit *unit, Dwarf_Die *die, uint64_t address)
{
	if (!unit->split)
		return dwarf_haspc(die, address) > 0;
	scoped_vec span_vec spans = { 0 };
	split_ranges_read(&unit->split_ranges, die, &spans);
	vec_each (span, &spans)
		if (span->start <= address && address < span->end)
			return true;
	return false;
}

/* Reads each unit's own ranges, since clang writes no .debug_aranges. */
static void index_units(struct debug_info *info)
{
	info->indexed = true;
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL; address_space_has_room() &&
				    dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
		add_ranges(&info->units, NULL, &die);
	vec_sort(&info->units, compare_leading_words);
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, int depth, bool may_put_off)
{
	Dwarf_Die die;
	if (depth > NESTING_LIMIT || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_subprogram)
			add_ranges(&unit->functions, unit, &die);
		/* Lambdas and local classes are defined inside other functions. */
		if (!die_is_scope(tag) && tag != DW_TAG_lexical_block)
			continue;
		if (!may_put_off || tag == DW_TAG_namespace || tag == DW_TAG_module)
			index_functions(unit, &die, depth + 1, may_put_off);
		else
			vec_push(tag == DW_TAG_subprogram ? &unit->unread_functions : &unit->unread_types,
				 die);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static const struct die_range *find_function(struct unit *unit, uint64_t address)
{
	const struct die_range *function;
	while (!(function = vec_find_range(&unit->functions, address))) {
		dies *unread = unit->unread_functions.count ? &unit->unread_functions : &unit->unread_types;
		if (!unread->count)
			break;
		vec_each (die, unread)
			index_functions(unit, die, 1, false);
		unread->count = 0;
		vec_sort(&unit->functions, compare_leading_words);
	}
	return function;
}

static struct unit *read_unit(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Off offset = dwarf_dieoffset(die);
	bool added;
	struct unit *unit = table_put(&info->read_units, &offset, sizeof offset, &added);
	if (!added)
		return unit;
	unit->split = split_unit_open(&info->split, die);
	if (unit->split)
		unit->split_ranges = split_ranges_of(unit->split);
	index_functions(unit, unit->split ? &unit->split->die : die, 0, true);
	vec_sort(&unit->functions, compare_leading_words);
	return unit;
}

/* Moves to the next inlined call, under `scope`, that holds the address. */
static bool descend(const struct unit *unit, Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die die;
	for (int depth = 0; depth < NESTING_LIMIT && dwarf_child(scope, &die) == 0; depth++) {
		int tag;
		while (((tag = dwarf_tag(&die)) != DW_TAG_inlined_subroutine &&
			tag != DW_TAG_lexical_block) ||
		       !covers(unit, &die, address))
			if (dwarf_siblingof(&die, &die))
				return false;
		*scope = die;
		if (tag == DW_TAG_inlined_subroutine)
			return true;
	}
	return false;
}

static int line_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word line;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &line) || line > INT32_MAX
		       ? 0
		       : (int)line;
}

/* dwarf_decl_file will not do: it takes file 0 to mean none, but in DWARF 5 that is the unit's own file. */
static const char *file_attribute(const struct unit *unit, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die owner;
	Dwarf_Half version;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &owner, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!index && version < 5) || (unit->split && owner.cu != unit->split->die.cu))
		return NULL;
	/* A split unit's files are in its skeleton's table of lines. */
	return dwarf_getsrcfiles(unit->split ? &unit->split->skeleton : &owner, &files, NULL)
		       ? NULL
		       : dwarf_filesrc(files, index, NULL, NULL);
}

/* A profile gives a function one file, so a line that is in another would mislead. */
static void set_line(struct source_frame *frame, const char *file, int line)
{
	if (!frame->file)
		frame->file = file;
	if (file && text_equal(path_base(file), path_base(frame->file)))
		frame->line = line;
}

static void add_frame(struct debug_info *info, const struct unit *unit, Dwarf_Die *die, source_frames *frames)
{
	const char *name = die_name(&info->names, die);
	vec_push(frames, (struct source_frame){ name ? text_copy(name) : NULL,
						file_attribute(unit, die, DW_AT_decl_file),
						line_attribute(die, DW_AT_decl_line), .line = 0 });
}

/*
 * gcc may split a function and inline one half back into the other. Unlike real recursion, that call has
 * no line, or has the line and column of the function's declaration.
 */
static bool is_other_half(Dwarf_Die *outer, Dwarf_Die *inner)
{
	int line = line_attribute(inner, DW_AT_call_line);
	return die_declaration(outer).addr == die_declaration(inner).addr &&
	       (!line ||
		(line == line_attribute(inner, DW_AT_decl_line) &&
		 line_attribute(inner, DW_AT_call_column) == line_attribute(inner, DW_AT_decl_column)));
}

static void describe(struct debug_info *info, uint64_t address, source_frames *frames)
{
	struct die_range *range = vec_find_range(&info->units, address);
	if (!range)
		return;
	struct unit *unit = read_unit(info, &range->die);
	const struct die_range *function = find_function(unit, address);
	if (function) {
		Dwarf_Die scope = function->die;
		add_frame(info, unit, &scope, frames);
		for (int depth = 0; depth < INLINE_LIMIT; depth++) {
			Dwarf_Die outer = scope;
			if (!descend(unit, &scope, address))
				break;
			if (is_other_half(&outer, &scope))
				continue;
			set_line(&vec_last(frames), file_attribute(unit, &scope, DW_AT_call_file),
				 line_attribute(&scope, DW_AT_call_line));
			add_frame(info, unit, &scope, frames);
		}
	} else {
		vec_push(frames, (struct source_frame){ 0 });
	}
	Dwarf_Line *line = dwarf_getsrc_die(&range->die, address);
	int number;
	if (line && dwarf_lineno(line, &number) == 0)
		set_line(&vec_last(frames), dwarf_linesrc(line, NULL, NULL), number);
}

void debug_info_describe(struct debug_info *info, uint64_t address, source_frames *frames)
{
	if (!info->dwarf)
		return;
	errno = 0;
	if (!info->indexed)
		index_units(info);
	if (address_space_has_room())
		describe(info, address, frames);
	if (errno != ENOMEM)
		return;
	/* Symbols still name the function, and the profile needs the memory more. */
	shortage_report(SHORTAGE_MEMORY);
	source_frames_deinit(frames);
	debug_info_deinit(info);
	debug_info_init(info, NULL, NULL);
}
