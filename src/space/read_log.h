/* Reads of the target's memory that are remembered, to tell later whether what was concluded still holds. */
#pragma once

#include "space/space.h"

struct read_log {
	const struct space *space;
	VEC(struct iovec) ranges;
	byte_vec bytes;
};

void read_log_restart(struct read_log *log);
void read_log_deinit(struct read_log *log);

must_check bool read_log_read(struct read_log *log, uint64_t address, void *to, size_t size);

/* 0 if it cannot be read. */
uint64_t read_log_word(struct read_log *log, uint64_t address);

/* Would every read give the same again? It takes one system call for a thousand of them. */
bool read_log_holds(const struct read_log *log);
