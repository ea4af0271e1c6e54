/* Recognising a module as CPython, from its file alone: which version, and where its roots are. */
#pragma once

#include "base/error.h"
#include "runtimes/python/layout.h"
#include "runtimes/python/machine_code.h"

enum python_symbol {
	SYMBOL_RUNTIME,
	SYMBOL_INTERPRETERS,     /* the variable that heads their list */
	SYMBOL_CURRENT_THREAD,   /* up to 3.11: the variable that points to the GIL's holder */
	SYMBOL_INTERPRETER_LOCK, /* 2.7: the variable that points to the GIL */
	SYMBOL_TYPE_TYPE,
	SYMBOL_CODE_TYPE,
	SYMBOL_FRAME_TYPE,
	SYMBOL_MODULE_TYPE,
	SYMBOL_DICT_TYPE,
	SYMBOL_LIST_TYPE,
	SYMBOL_TUPLE_TYPE,
	SYMBOL_SET_TYPE,
	SYMBOL_FROZENSET_TYPE,
	SYMBOL_BYTES_TYPE,
	SYMBOL_BYTEARRAY_TYPE,
	SYMBOL_UNICODE_TYPE,
	SYMBOL_LONG_TYPE,
	SYMBOL_CELL_TYPE,
	SYMBOL_BUILTIN_TYPE,
	SYMBOL_OLD_INSTANCE_TYPE,
	SYMBOL_OLD_CLASS_TYPE,
	SYMBOL_COUNT,
};

/* Each has a table of allocator functions; see build_allocators.h. */
enum domain { DOMAIN_RAW, DOMAIN_MEMORY, DOMAIN_OBJECTS, DOMAIN_ARENAS, DOMAINS };

struct build {
	const struct module *module;
	struct layout layout;
	uint64_t symbols[SYMBOL_COUNT]; /* link-time addresses */
	struct split_function eval, collector[COLLECTOR_COPIES];
	uint64_t import_variables[4]; /* up to 3.11: the import lock and its owner are among these; then 0 */
	struct span allocator_users[DOMAINS]; /* an exported function that reads each table */
	int unicode_width;                    /* 2.7 */
};

enum verdict { NOT_PYTHON, PYTHON_SUPPORTED, PYTHON_UNSUPPORTED };

/* For PYTHON_UNSUPPORTED, `why` names the version. */
enum verdict build_recognise(struct build *build, const struct module *module, struct error *why);

bool build_is_eval(const struct build *build, code_address code);
bool build_is_collector(const struct build *build, code_address code);

/* NULL if Python exports no symbol for it. */
const char *build_symbol_name(const struct build *build, enum python_symbol symbol);
