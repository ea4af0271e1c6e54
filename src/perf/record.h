/* Decoding the records that the events of perf/events.h leave in a ring. */
#pragma once

#include "arch/arch.h"

#include <linux/perf_event.h>

static inline uint64_t perf_sample_fields(bool has_chain)
{
	return PERF_SAMPLE_TID | PERF_SAMPLE_TIME | (has_chain ? PERF_SAMPLE_CALLCHAIN : 0) |
	       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
}

enum perf_record_kind {
	RECORD_OTHER,
	RECORD_SAMPLE,
	RECORD_MAPPING, /* of code; an exec counts as one that replaces everything */
	RECORD_LOSS,
	RECORD_NEW_THREAD,
};

/* Points into the record's bytes. */
struct perf_record {
	enum perf_record_kind kind;
	pid_t pid, tid;
	int64_t time_ns;

	struct registers registers; /* none is known of a kernel worker or a 32-bit program */
	const uint8_t *stack;       /* from the stack pointer up */
	size_t stack_bytes;
	const uint64_t *kernel_addresses; /* innermost first */
	size_t kernel_depth;
	const uint64_t *user_returns; /* the same, from the frame pointer on */
	size_t user_depth;

	uint64_t start, end; /* of a mapping */
	int64_t lost;
};

uint64_t perf_register_mask(const struct arch *arch);

/* `record_words` holds the whole record, which is `size` bytes long. One that is cut short is RECORD_OTHER.
 */
struct perf_record perf_record_decode(const struct arch *arch, bool has_chain, const uint64_t *record_words,
				      size_t size);
