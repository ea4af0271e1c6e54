/* Which of the hooked functions each module defines, and through which GOT entries it calls them. */
#pragma once

#include "heap/stub/area.h"
#include "space/dynamic.h"

/* The names that the dynamic linker looks up: each hook's, and one more for HOOK_MMAP. */
enum { NAME_MMAP64 = HOOK_COUNT, NAME_COUNT };

/* An entry of a module's global offset table, or a variable, that is initialised to a hooked function. */
struct import {
	uint64_t address; /* link-time */
	enum hook hook;
	int name;
	uint32_t relocation; /* its type */
	struct symbol_version version;
};

struct definition {
	uint64_t address; /* link-time; 0 if there is none */
	uint64_t size;    /* 0 unless it is one plain function */
	struct symbol_version version;
};

struct module_imports {
	uint64_t serial; /* of the module that was read */
	bool whole;      /* its symbols could be read, so it defines nothing else */
	bool is_auditor; /* it has the interface of LD_AUDIT, and so may redirect any binding */
	VEC(struct import) imports;
	struct definition defines[NAME_COUNT];
};

/* By module id. */
typedef VEC(struct module_imports) import_cache;

/* Good until the next call. */
const struct module_imports *imports_of(import_cache *cache, const struct module *module);
void import_cache_deinit(import_cache *cache);

static inline bool hook_is_mapping(enum hook hook)
{
	return hook == HOOK_MMAP || hook == HOOK_MREMAP || hook == HOOK_MUNMAP || hook == HOOK_SHMAT ||
	       hook == HOOK_SHMDT;
}

/* The others wrap system calls. */
static inline bool hook_is_allocators(enum hook hook)
{
	return !hook_is_mapping(hook) && hook != HOOK_PRCTL && hook != HOOK_SYSCALL;
}
