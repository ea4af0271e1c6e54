/* What the fuzzers share: libFuzzer's entry point, and ways to take its input apart. */
#pragma once

#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define EXPECT(condition) ((condition) ? (void)0 : (fputs("Not so: " #condition "\n", stderr), abort()))

struct input {
	const uint8_t *bytes;
	size_t size;
};

/* Shorter if the input runs out. */
static inline struct input take(struct input *input, size_t size)
{
	struct input part = { input->bytes, MIN(size, input->size) };
	*input = (struct input){ input->bytes + part.size, input->size - part.size };
	return part;
}

static inline uint8_t take_byte(struct input *input)
{
	return input->size ? *take(input, 1).bytes : 0;
}

/* Damages a valid table by pairs of an offset and a byte, which gets deeper into a parser than noise does. */
static inline void damage(uint8_t table[256], struct input pairs)
{
	for (size_t at = 0; at + 1 < pairs.size; at += 2)
		table[pairs.bytes[at]] = pairs.bytes[at + 1];
}

/* A descriptor to be closed. */
static inline int file_of(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	EXPECT(pwrite(fd, bytes, size, 0) == (ssize_t)size);
	return fd;
}
