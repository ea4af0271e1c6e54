#include "runtimes/python/build.h"

#include "arch/arch.h"
#include "base/table.h"
#include "base/text.h"
#include "space/dynamic.h"
#include "space/sections.h"

static const char *const symbol_names[SYMBOL_COUNT] = {
	[SYMBOL_RUNTIME] = "_PyRuntime",
	[SYMBOL_CURRENT_THREAD] = "_PyThreadState_Current",
	[SYMBOL_TYPE_TYPE] = "PyType_Type",
	[SYMBOL_CODE_TYPE] = "PyCode_Type",
	[SYMBOL_FRAME_TYPE] = "PyFrame_Type",
	[SYMBOL_MODULE_TYPE] = "PyModule_Type",
	[SYMBOL_DICT_TYPE] = "PyDict_Type",
	[SYMBOL_LIST_TYPE] = "PyList_Type",
	[SYMBOL_TUPLE_TYPE] = "PyTuple_Type",
	[SYMBOL_SET_TYPE] = "PySet_Type",
	[SYMBOL_FROZENSET_TYPE] = "PyFrozenSet_Type",
	[SYMBOL_BYTES_TYPE] = "PyBytes_Type",
	[SYMBOL_BYTEARRAY_TYPE] = "PyByteArray_Type",
	[SYMBOL_UNICODE_TYPE] = "PyUnicode_Type",
	[SYMBOL_LONG_TYPE] = "PyLong_Type",
	[SYMBOL_CELL_TYPE] = "PyCell_Type",
	[SYMBOL_BUILTIN_TYPE] = "PyCFunction_Type",
	[SYMBOL_OLD_INSTANCE_TYPE] = "PyInstance_Type",
	[SYMBOL_OLD_CLASS_TYPE] = "PyClass_Type",
};

/* Names to symbols. Only Python's own are entered. */
typedef struct table exports;

static void enter(exports *table, const char *name, const Elf64_Sym *symbol)
{
	if (name && symbol->st_shndx != SHN_UNDEF && (text_starts(name, "Py") || text_starts(name, "_Py")))
		*(Elf64_Sym *)table_put(table, name, strlen(name), NULL) = *symbol;
}

static Elf64_Sym find(const exports *table, const char *name)
{
	uint32_t id = table_find(table, name, strlen(name));
	return id == NO_ID ? (Elf64_Sym){ 0 } : *(Elf64_Sym *)table_value(table, id);
}

static uint64_t address_of(const exports *table, const char *name)
{
	return find(table, name).st_value;
}

/* A program that links the interpreter in need not export it. */
static void enter_unexported(exports *table, const struct module *module)
{
	GElf_Shdr header;
	Elf *elf = elf_open(module->fd);
	Elf_Data *data = elf_section_named(elf, ".PyRuntime", &header)
				 ? elf_getdata(elf_section_named(elf, ".symtab", &header), NULL)
				 : NULL;
	GElf_Sym symbol;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
		enter(table, elf_strptr(elf, header.sh_link, symbol.st_name), &symbol);
	elf_end(elf);
}

static void gather(exports *table, const struct module *module)
{
	scoped(dynamic_deinit) struct dynamic dynamic;
	dynamic_init(&dynamic, module);
	vec_each (symbol, &dynamic.symbols)
		enter(table, dynamic_name(&dynamic, symbol), symbol);
	if (module->is_program && !address_of(table, "PyEval_EvalCode"))
		enter_unexported(table, module);
}

/* Before 3.11 the number is only in text that start-up writes, but each version exports something new. */
static int version_by_exports(const exports *table)
{
	static const struct {
		const char *symbol;
		int version;
	} firsts[] = { { "PyIter_Send", 310 },
		       { "PyFrame_GetCode", 309 },
		       { "PyConfig_Read", 308 },
		       { "_PyRuntime", 307 },
		       { "_PyEval_EvalFrameDefault", 306 } };
	for (size_t i = 0; i < COUNT_OF(firsts); i++)
		if (address_of(table, firsts[i].symbol))
			return firsts[i].version;
	return address_of(table, "PyString_Type") && address_of(table, "PyCapsule_Type") ? 207 : 0;
}

/* musl's library has no version in its name, and the same mutex on every CPU. */
static int mutex_bytes_of(const struct module *module)
{
	enum { LIBRARY_LIMIT = 64 };
	for (size_t i = 0; i < LIBRARY_LIMIT; i++) {
		scoped_free char *library = dynamic_string_tag(module, DT_NEEDED, i);
		if (!library)
			break;
		if (text_equal(library, "libc.so") || text_starts(library, "libc.musl-"))
			return USUAL_MUTEX_BYTES;
	}
	return module->image.arch->pthread.glibc_mutex_bytes;
}

static bool choose_layout(struct build *build, const exports *table, struct error *why)
{
	enum { RELEASE_CANDIDATE = 0xc, FREE_THREADED_AT = 16 };
	const struct module *module = build->module;
	uint64_t hex = 0;
	uint8_t published[DEBUG_OFFSETS_BYTES] = { 0 };
	bool numbered = address_of(table, "Py_Version") &&
			module_read(module, address_of(table, "Py_Version"), &hex, sizeof hex);
	int major = (uint8_t)(hex >> 24), minor = (uint8_t)(hex >> 16),
	    version = numbered ? major * 100 + minor : version_by_exports(table);
	if (!version)
		return fail(why, "this Python is older than 2.7 or 3.6");
	bool publishes = version >= 313 &&
			 module_read(module, address_of(table, "_PyRuntime"), published, sizeof published) &&
			 memcmp(published, "xdebugpy", 8) == 0;
	bool free_threaded = publishes && published[FREE_THREADED_AT];
	bool is_known = layout_find(version, free_threaded, find(table, "_PyRuntime").st_size,
				    mutex_bytes_of(module), &build->layout);
	/* Layouts change until the first release candidate, and a debug build lengthens every object. */
	const char *kind = numbered && (hex >> 4 & 0xf) < RELEASE_CANDIDATE ? "a pre-release of "
			   : version <= 312 && address_of(table, "_Py_ForgetReference")
				   ? "a reference-tracing build of "
			   : free_threaded ? "free-threaded "
					   : "";
	if (is_known && (!*kind || text_starts(kind, "free")) && publishes == (version >= 313) &&
	    layout_adopt(&build->layout, published))
		return true;
	if (version == 307 && !*kind)
		kind = "this build of ";
	return fail(why, "this pidprof does not know %sPython %d.%d", kind, version / 100, version % 100);
}

/* Some variables are not exported, but a function that does nothing except load one is. */
static uint64_t variable_read_by(const struct module *module, uint64_t function)
{
	uint8_t code[32];
	return function && module_read(module, function, code, sizeof code)
		       ? arch_first_variable_read(module->image.arch, code, sizeof code, function)
		       : 0;
}

/* Releasing the import lock reads both the lock and its owner, in an order that is up to the compiler. */
static void find_import_variables(struct build *build, Elf64_Sym release)
{
	const struct arch *arch = build->module->image.arch;
	uint8_t code[256];
	size_t size =
		module_read_some(build->module, release.st_value, code, MIN(release.st_size, sizeof code));
	struct variable_scan scan = { code, size, .address = release.st_value };
	struct variable_use use;
	for (size_t count = 0; count < COUNT_OF(build->import_variables) && arch->next_variable(&scan, &use);)
		if (use.is_word_read && (!count || use.address != build->import_variables[count - 1]))
			build->import_variables[count++] = use.address;
}

static void find_collector(struct build *build, const exports *table)
{
	static const char *const names[] = { "_PyObject_GC_New", "_PyObject_GC_Malloc",
					     "PyErr_CheckSignals" };
	scoped_vec word_vec triggers = { 0 };
	scoped_vec word_vec exported = { 0 };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (address_of(table, names[i]))
			vec_push(&triggers, address_of(table, names[i]));
	for (uint32_t id = 0; id < table_count(table); id++)
		if (!text_starts(table_key(table, id), "_PyGC_"))
			vec_push(&exported, ((const Elf64_Sym *)table_value(table, id))->st_value);
	vec_sort(&exported, compare_leading_words);
	collector_find(build->module, address_of(table, "PyGC_Collect"), &triggers, &exported,
		       build->collector);
}

static void find_allocator_users(struct build *build, const exports *table)
{
	static const char *const names[DOMAINS] = { "PyMem_RawMalloc", "PyMem_Malloc", "PyObject_Malloc",
						    "PyObject_GetArenaAllocator" };
	for (int i = 0; i < DOMAINS; i++) {
		Elf64_Sym user = find(table, names[i]);
		build->allocator_users[i] = (struct span){ user.st_value, user.st_value + user.st_size };
	}
}

static void find_symbols(struct build *build, const exports *table)
{
	const struct layout *layout = &build->layout;
	uint64_t *symbols = build->symbols;
	for (int i = 0; i < SYMBOL_COUNT; i++)
		symbols[i] = symbol_names[i]
				     ? address_of(table, build_symbol_name(build, (enum python_symbol)i))
				     : 0;
	symbols[SYMBOL_INTERPRETERS] =
		layout->runtime_interpreters
			? symbols[SYMBOL_RUNTIME] + (uint64_t)layout->runtime_interpreters
			: variable_read_by(build->module, address_of(table, "PyInterpreterState_Head"));
	if (layout->runtime_current_thread)
		symbols[SYMBOL_CURRENT_THREAD] =
			symbols[SYMBOL_RUNTIME] + (uint64_t)layout->runtime_current_thread;
	if (layout->version == 207) {
		symbols[SYMBOL_INTERPRETER_LOCK] =
			variable_read_by(build->module, address_of(table, "PyEval_ThreadsInitialized"));
		build->unicode_width = address_of(table, "PyUnicodeUCS4_Decode") ? 4 : 2;
	}
	if (!layout->import_lock)
		find_import_variables(build, find(table, "_PyImport_ReleaseLock"));
	Elf64_Sym eval =
		find(table, layout->version == 207 ? "PyEval_EvalFrameEx" : "_PyEval_EvalFrameDefault");
	build->eval = split_function_at(build->module,
					(struct span){ eval.st_value, eval.st_value + eval.st_size });
	find_collector(build, table);
	find_allocator_users(build, table);
}

enum verdict build_recognise(struct build *build, const struct module *module, struct error *why)
{
	scoped_table table = TABLE_OF(Elf64_Sym);
	gather(&table, module);
	/* A program may hold copies of libpython's variables, but not of its functions. */
	if (!address_of(&table, "PyEval_EvalCode") || !address_of(&table, "PyType_Type"))
		return NOT_PYTHON;
	*build = (struct build){ .module = module };
	if (!choose_layout(build, &table, why))
		return PYTHON_UNSUPPORTED;
	find_symbols(build, &table);
	if (build->symbols[SYMBOL_INTERPRETERS] && build->eval.hot.start)
		return PYTHON_SUPPORTED;
	error_set(why, "this build of Python hides its interpreter state");
	return PYTHON_UNSUPPORTED;
}

bool build_is_eval(const struct build *build, code_address code)
{
	return code_module(code) == build->module->id &&
	       split_function_holds(&build->eval, code_offset(code));
}

bool build_is_collector(const struct build *build, code_address code)
{
	for (size_t i = 0; code_module(code) == build->module->id && i < COLLECTOR_COPIES; i++)
		if (split_function_holds(&build->collector[i], code_offset(code)))
			return true;
	return false;
}

const char *build_symbol_name(const struct build *build, enum python_symbol symbol)
{
	return symbol == SYMBOL_BYTES_TYPE && build->layout.version == 207 ? "PyString_Type"
									   : symbol_names[symbol];
}
