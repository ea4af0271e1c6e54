/* The saved profile: pprof's profile.proto. docs/formats.md says what pidprof puts in it. */
#pragma once

#include "profile/profile.h"

enum { SAVED_FORMAT_VERSION = 1, PPROF_LIMIT_BYTES = 256 << 20, TEXT_LIMIT_BYTES = 16 << 10 };

/* pidprof's own facts travel as comments: "pidprof.KEY=VALUE". */
#define COMMENT_PREFIX "pidprof."

static const struct saved_fact {
	const char *key;
	size_t offset;
} saved_facts[] = {
	{ "rate_hz", offsetof(struct capture_facts, rate_hz) },
	{ "ticks", offsetof(struct capture_facts, ticks) },
	{ "missed_ticks", offsetof(struct capture_facts, missed_ticks) },
	{ "quiet_ticks", offsetof(struct capture_facts, quiet_ticks) },
	{ "longest_round_ns", offsetof(struct capture_facts, longest_round_ns) },
	{ "pauses", offsetof(struct capture_facts, pauses) },
	{ "pause_total_ns", offsetof(struct capture_facts, pause_total_ns) },
	{ "pause_worst_ns", offsetof(struct capture_facts, pause_worst_ns) },
	{ "cpu_samples", offsetof(struct capture_facts, cpu_samples) },
	{ "lost_records", offsetof(struct capture_facts, lost_records) },
	{ "task_rounds", offsetof(struct capture_facts, task_rounds) },
	{ "task_readings", offsetof(struct capture_facts, task_readings) },
	{ "torn_tasks", offsetof(struct capture_facts, torn_tasks) },
	{ "accounted_ns", offsetof(struct capture_facts, accounted_ns) },
	{ "user_ns", offsetof(struct capture_facts, user_ns) },
	{ "system_ns", offsetof(struct capture_facts, system_ns) },
	{ "minor_faults", offsetof(struct capture_facts, minor_faults) },
	{ "major_faults", offsetof(struct capture_facts, major_faults) },
};

/* Fills an empty profile from a file, gzipped or not, which may also hold folded stacks. "-" is standard
 * input. The error names the file. */
must_check bool pprof_read(struct profile *profile, const char *path, struct error *err);

/* From the bytes of the message itself. */
must_check bool pprof_decode(struct profile *profile, const uint8_t *bytes, size_t size, struct error *err);

/* `kept` has a flag for each sample, or is NULL for all. */
void pprof_encode(const struct profile *profile, const bool *kept, byte_vec *bytes);
