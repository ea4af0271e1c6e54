#include "symbols/symtab.h"

#include "arch/arch.h"
#include "base/text.h"
#include "space/dynamic.h"
#include "space/sections.h"

static const char *keep_name(struct symtab *symtab, const char *name)
{
	return table_key(&symtab->names, table_intern(&symtab->names, name, strlen(name)));
}

static bool is_wanted(const struct symtab *symtab, const Elf64_Sym *symbol)
{
	int type = ELF64_ST_TYPE(symbol->st_info);
	return symbol->st_shndx != SHN_UNDEF &&
	       (symtab->of_variables ? type == STT_OBJECT && symbol->st_size
				     : type == STT_FUNC || type == STT_GNU_IFUNC);
}

static void add(struct symtab *symtab, const Elf64_Sym *symbol, const char *name)
{
	if (name && *name)
		vec_push(&symtab->symbols,
			 (struct symbol){ symbol->st_value, symbol->st_value + symbol->st_size, name,
					  ELF64_ST_BIND(symbol->st_info) });
}

void symtab_add_elf(struct symtab *symtab, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_section_named(elf, ".symtab", &header), NULL);
	GElf_Sym symbol;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
		if (is_wanted(symtab, &symbol))
			add(symtab, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name));
}

static void add_stubs(struct symtab *symtab, const struct dynamic *dynamic, Elf *elf, const char *section)
{
	GElf_Shdr header;
	const Elf_Data *data = elf_rawdata(elf_section_named(elf, section, &header), NULL);
	if (!data || !data->d_buf)
		return;
	scoped_table imports = TABLE_OF(const char *);
	vec_each (relocation, &dynamic->relocations) {
		const char *name = dynamic_relocation_name(dynamic, relocation);
		if (*name)
			*(const char **)table_put(&imports, &relocation->r_offset,
						  sizeof relocation->r_offset, NULL) = name;
	}
	size_t size = header.sh_entsize == 8 ? 8 : 16;
	for (size_t at = 0; at + size <= data->d_size; at += size) {
		uint64_t start = header.sh_addr + at;
		uint64_t slot = dynamic->module->image.arch->plt_got_entry((const uint8_t *)data->d_buf + at,
									   size, start);
		uint32_t import = table_find(&imports, &slot, sizeof slot);
		if (import == NO_ID)
			continue;
		scoped_free char *name = text_format("%s@plt", *(const char **)table_value(&imports, import));
		vec_push(&symtab->symbols,
			 (struct symbol){ start, start + size, keep_name(symtab, name), STB_GLOBAL });
	}
}

/* The vDSO's entry points are often mere jumps to functions that have no symbol. */
static void add_jump_target(struct symtab *symtab, const struct module *module, const Elf64_Sym *symbol,
			    const char *name)
{
	uint8_t code[INSTRUCTION_LIMIT_BYTES];
	for (uint64_t at = symbol->st_value;
	     symbol->st_size <= sizeof code && at < symbol->st_value + symbol->st_size;) {
		struct instruction next =
			module->image.arch->decode(code, module_read_some(module, at, code, sizeof code));
		at += next.length;
		if (next.operation == OP_JUMP)
			add(symtab,
			    &(Elf64_Sym){ .st_value = at + (uint64_t)(int64_t)next.operand,
					  .st_info = symbol->st_info },
			    name);
	}
}

void symtab_add_dynamic(struct symtab *symtab, const struct module *module, Elf *elf)
{
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, module);
	bool is_vdso = text_equal(module->path, "[vdso]");
	vec_each (symbol, &dynamic.symbols) {
		const char *name = dynamic_name(&dynamic, symbol);
		/* arm64's signal trampoline is a mere label. A thread in its call is just past its end. */
		if (is_vdso && text_equal(name, "__kernel_rt_sigreturn")) {
			symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
			symbol->st_size += symbol->st_size != 0;
		}
		/* Use __vdso_time, not its alias time: under libc's time that would look like recursion. */
		if (!is_wanted(symtab, symbol) || (is_vdso && !text_starts(name, "__")))
			continue;
		name = keep_name(symtab, name);
		add(symtab, symbol, name);
		if (is_vdso)
			add_jump_target(symtab, module, symbol, name);
	}
	if (symtab->of_variables)
		return;
	dynamic_read_relocations(&dynamic);
	add_stubs(symtab, &dynamic, elf, ".plt");
	add_stubs(symtab, &dynamic, elf, ".plt.sec");
	add_stubs(symtab, &dynamic, elf, ".plt.got");
}

void symtab_sort(struct symtab *symtab)
{
	vec_sort(&symtab->symbols, compare_leading_words);
}

/* Of several names for one function, the one that a programmer would have written. */
static bool is_plainer(const struct symbol *a, const struct symbol *b)
{
	bool a_local = a->binding == STB_LOCAL, b_local = b->binding == STB_LOCAL;
	int order = COMPARE(a_local, b_local);
	if (!order)
		order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	/* The shorter name: glibc keeps cfree as a global alias of free. */
	if (!order)
		order = COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t function)
{
	enum { NESTED_LIMIT = 64 };
	const struct symbol *best = NULL;
	size_t at = count_at_most(symtab->symbols.items, symtab->symbols.count, sizeof *best, address);
	for (int looked = 0; at-- && looked < NESTED_LIMIT; looked++) {
		const struct symbol *symbol = &symtab->symbols.items[at];
		if (best && symbol->start != best->start)
			break;
		/* The signal trampoline's unwind entry starts a byte early. */
		bool holds = address < symbol->end ||
			     (symbol->end == symbol->start && symbol->start - function <= 1);
		if (holds && (!best || is_plainer(symbol, best)))
			best = symbol;
	}
	return best;
}

void symtab_deinit(struct symtab *symtab)
{
	vec_deinit(&symtab->symbols);
	table_deinit(&symtab->names);
}

void symtab_add_guess(struct symtab *symtab, uint64_t function, const char *name)
{
	add(symtab, &(Elf64_Sym){ .st_value = function, .st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC) },
	    keep_name(symtab, name));
}

bool symtab_mentions_python(const struct symtab *symtab)
{
	vec_each (symbol, &symtab->symbols)
		if (text_starts(symbol->name, "PyInit_") || text_starts(symbol->name, "PyErr_"))
			return true;
	return false;
}
