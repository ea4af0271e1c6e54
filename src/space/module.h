/*
 * Modules: the programs and libraries that the target runs, each opened once however many
 * processes map it. One thread opens modules and retires those that no process maps any more. Another
 * may read them, and releases the retired ones once it has named their frames. Their ids are then reused.
 */
#pragma once

#include "proc/root.h"
#include "space/image.h"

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
	pid_t inner_pid;            /* MODULE_GENERATED: the process's id in its own namespace */
	uid_t owner;                /* MODULE_GENERATED */
	time_t started;             /* MODULE_GENERATED */
	VEC(struct fde_place) fdes; /* only where the linker wrote no index */
	/* Only these three ever change, and only the thread that opens modules uses them. */
	uint32_t holders;
	int64_t dropped_ns;
	bool deleted; /* its file has no name left, but takes up disk space while it is open */
};

typedef VEC(struct module *) module_vec;

/* A module's id and an address in it, in one word: the same in every process that maps it. */
typedef uint64_t code_address;

enum { ADDRESS_BITS = 48, MODULE_LIMIT = 0xff00 };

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

struct modules {
	struct module *_Atomic *items; /* by id, NULL where that is free */
	module_vec known;              /* those that are not retired */
	uint64_t serial;
};

void modules_init(struct modules *modules);
void modules_deinit(struct modules *modules);

/* The module that `code` maps and the bias there, or NULL. `header` maps the start of the same file. */
const struct module *modules_open(struct modules *modules, pid_t tid, const struct mapping *header,
				  const struct mapping *code, uint64_t *bias);
const struct module *modules_add_generated(struct modules *modules, pid_t tid);

/* A module that is held is not retired. */
void module_hold(struct modules *modules, const struct module *module);
void module_drop(struct modules *modules, const struct module *module);

/* Updates `deleted`, with a system call for each module. */
void modules_find_deleted(struct modules *modules);

/* For a deleted module: a check that is far cheaper than the maps, and may wrongly say no. */
bool module_still_mapped(const struct module *module, pid_t tid, uint64_t start, uint64_t end);

/* Is there anything to retire? A module that may well be run again is kept for a while. */
bool modules_any_expired(const struct modules *modules);

/* The modules that have expired, or with `at_once` all that are not held. They stay readable. */
module_vec modules_retire(struct modules *modules, bool at_once);

/* Closes retired modules, and empties the list. */
void modules_release(struct modules *modules, module_vec *retired);

/* A descriptor to be closed, or -1. */
int module_open_file(const struct module *module);

/* Reads at a link-time address. Returns the bytes read. */
size_t module_read_some(const struct module *module, uint64_t address, void *to, size_t size);
must_check bool module_read(const struct module *module, uint64_t address, void *to, size_t size);

/* False once the file has been written over in place or lost, when nothing in it can be believed. */
bool module_intact(const struct module *module);

/* In hex, to be freed; "" if there is none. */
char *module_build_id(const struct module *module);
