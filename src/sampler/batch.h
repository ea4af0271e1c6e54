/* The samples of one stretch of a capture, before naming. */
#pragma once

#include "proc/process.h"
#include "profile/profile.h"
#include "sampler/counting/accumulator.h"
#include "stack/raw_stack.h"

/* An id of 0 stands for several short-lived threads or processes of that name. */
struct identity {
	pid_t pid, tid;
	char process[NAME_BYTES], thread[NAME_BYTES];
};

struct batch_row {
	uint32_t identity;
	struct observation observation;
};

struct batch {
	struct table stacks; /* raw */
	struct table identities;
	struct table rows; /* struct batch_row -> struct weights */
	struct capture_facts facts;
	int64_t cpu_ns,
		fleeting_cpu_ns; /* of long-lived threads; of those that run for less than a stop takes */
	bool met_brief_process, met_32_bit;
	struct error unsupported_python, refused_descendant; /* or "" */
	bool early; /* it was taken before its interval ended, only so that what follows can be freed */
	/* No later batch refers to these. */
	module_vec retired; /* for stack_symbolizer_release */
	struct code_store retired_code;
};

#define EMPTY_BATCH ((struct batch){ .rows = TABLE_OF(struct weights) })

void batch_deinit(struct batch *batch);

uint32_t batch_marker_stack(struct batch *batch, enum marker marker);

struct identity identity_of(pid_t pid, const char *process, pid_t tid, const char *thread);

/* Empties the tally into the batch, sharing `cpu_ns` equally among the samples seen running. */
void batch_add(struct batch *batch, const struct identity *identity, struct accumulator *accumulator,
	       int64_t cpu_ns);

/* For batches that go into one profile, which would otherwise never count as crowded. */
void batch_inherit_identities(struct batch *batch, const struct batch *earlier);

/* Once it is, ended threads and processes lose their ids, so that churn cannot fill memory. */
bool batch_is_crowded(const struct batch *batch);
