/*
 * Where one build of Go's runtime keeps its goroutines and threads. Nothing here is listed by version, or
 * needs a symbol: offsets come from the descriptions of types that the runtime holds for its collector, and
 * variables from the code of the functions that use them.
 */
#pragma once

#include "space/space.h"

enum { GO_STRUCT_LIMIT_BYTES = 4096, GO_VARIABLE_LIMIT = 64 };

/* The addresses of the variables that some function names. */
struct go_variables {
	uint64_t items[GO_VARIABLE_LIMIT];
	size_t count;
};

/* The runtime calls a goroutine g, and a thread m. The fields that are used lie within `bytes`. */
struct go_layout {
	struct {
		uint32_t bytes, stack_low, stack_high, thread, saved_sp, saved_pc, saved_fp, status, id;
		uint32_t saved_link, syscall_sp, syscall_pc, wait_reason, start_pc, stop_count;
	} g;
	struct {
		uint32_t bytes, system_g, signal_g, current_g, tid, next, vdso_sp;
	} m;
	uint64_t goroutines;              /* the slice allgs */
	uint64_t wait_reasons;            /* an array of strings, or 0 */
	struct go_variables thread_lists; /* allm is one of these */
};

/* `home` is a region of a Go module. It sets `is_loading` if it fails only because it is too early. */
must_check bool go_layout_find(struct go_layout *layout, const struct space *space, const struct region *home,
			       bool *is_loading, struct error *err);

/* A string of an array of them. False unless it is printable, and fits with a NUL. */
must_check bool go_read_string(const struct space *space, uint64_t array, size_t index, char *text,
			       size_t size);

static inline uint64_t go_word(const uint8_t *copy, uint32_t offset)
{
	uint64_t word;
	memcpy(&word, copy + offset, sizeof word);
	return word;
}
