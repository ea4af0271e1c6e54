/* A module: a program or library that the target runs, with its file. Addresses are the link-time ones. */
#pragma once

#include "space/backend.h"
#include "space/image.h"
#include "space/perf_history.h"

#include <sys/stat.h>

enum module_kind {
	MODULE_FILE,
	MODULE_MEMORY,    /* copied from the target: the vDSO, or a file that is out of reach */
	MODULE_GENERATED, /* all of one process's code that is in no ELF image */
};

/* Where a function's unwind information lies. */
struct fde_place {
	uint64_t function, fde;
};

struct module {
	enum module_kind kind;
	uint32_t id;
	uint64_t serial;      /* from 1; tells it from earlier modules that had its id */
	bool follows_release; /* some module had been released before it was opened */
	char *path;
	int fd; /* -1 if descriptors are short, and then each read opens the path */
	struct root *root;
	struct stat file;
	struct image image;
	struct mapping code; /* where it was first seen; the path is not kept */
	uint64_t bias;       /* there */
	bool is_program;
	/* These two are MODULE_GENERATED's. Its frames hold what perf_history_date gave, not addresses. */
	struct perf_history *perf_history;
	const char *naming_advice;  /* see jit.h */
	VEC(struct fde_place) fdes; /* only where the linker wrote no index */
	/* Only these three ever change, and only the thread that opens modules uses them. */
	uint32_t holders;
	int64_t dropped_ns;
	bool deleted; /* its file has no name left, but takes up disk space while it is open */
};

typedef VEC(struct module *) module_vec;

/* A module's id and an address in it, in one word: the same in every process that maps it. */
typedef uint64_t code_address;

enum { MODULE_LIMIT = 0xff00 };

static inline code_address code_address_of(uint32_t module, uint64_t address)
{
	return (uint64_t)module << ADDRESS_BITS | (address & ((UINT64_C(1) << ADDRESS_BITS) - 1));
}

static inline uint32_t code_module(code_address code)
{
	return (uint32_t)(code >> ADDRESS_BITS);
}

static inline uint64_t code_offset(code_address code)
{
	return code_address_of(0, code);
}

/* A descriptor to be closed, or -1. */
int module_open_file(const struct module *module);

/* The same, but by its path even if the module holds a descriptor. */
int module_reopen_file(const struct module *module);

/* Returns the bytes read. */
size_t module_read_some(const struct module *module, uint64_t address, void *to, size_t size);
must_check bool module_read(const struct module *module, uint64_t address, void *to, size_t size);

/* False once the file has been written over in place or lost, when nothing in it can be believed. */
bool module_intact(const struct module *module);

/* In hex, to be freed; "" if there is none. */
char *module_build_id(const struct module *module);
