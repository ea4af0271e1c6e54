/*
 * A process's perf map as it changes. A JIT compiler puts new code where old code was, and then adds a line
 * or writes the whole map again. So a sampled address is dated: tied to the line that holds for it then.
 * One thread may date addresses while another names them.
 */
#pragma once

#include "space/backend.h"

struct perf_history;

/* `root` must outlive it. */
struct perf_history *perf_history_create(const struct root *root, struct code_owner owner);

/* `history` may be NULL. */
void perf_history_destroy(struct perf_history *history);

/* Reads what has been written since the last call. */
void perf_history_refresh(struct perf_history *history);

/* What to keep in the place of an address that has just been sampled. It fits in ADDRESS_BITS. */
uint64_t perf_history_date(struct perf_history *history, uint64_t address);

/* The address that was dated. */
uint64_t perf_history_address(struct perf_history *history, uint64_t dated);

/* The name of that time; if it had none yet, the first that it got. NULL if it has never had one. */
const char *perf_history_name(struct perf_history *history, uint64_t dated);

/* If so, the map is no longer followed, and addresses that are dated from then on get no name. */
bool perf_history_is_full(struct perf_history *history);
