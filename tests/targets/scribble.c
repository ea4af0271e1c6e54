/* A library that wrecks its process's heap, says that it is ready and sleeps for ever. */
#include "../../src/base/random.h"

#include <sys/syscall.h>
#include <unistd.h>

void scribble(const uint64_t *bounds, int count, int seed);

static uint64_t wrong_word(uint64_t *state, const uint64_t *words, size_t length, size_t at)
{
	switch (random_below(state, 6)) {
	case 0:
		return random_next(state);
	case 1:
		return random_next(state) >> random_below(state, 64);
	case 2:
		return words[at] ^ UINT64_C(1) << random_below(state, 64);
	case 3:
		return (uintptr_t)&words[at - random_below(state, 8) % (at + 1)];
	case 4:
		return (uintptr_t)&words[random_below(state, length)];
	default:
		return words[random_below(state, length)];
	}
}

/* `bounds` are the starts and ends of mappings. A higher seed spoils fewer words. */
void scribble(const uint64_t *bounds, int count, int seed)
{
	enum { BOUND_LIMIT = 512, THREAD_DATA_BYTES = 4096 };
	uint64_t state = (uint64_t)seed, own[BOUND_LIMIT], thread = (uintptr_t)__builtin_thread_pointer();
	count = count < BOUND_LIMIT ? count : BOUND_LIMIT;
	for (int i = 0; i < count; i++)
		own[i] = bounds[i];
	/* Has the call bound while the loader's data is whole. */
	syscall(SYS_getpid);
	for (int i = 0; i + 1 < count; i += 2) {
		uint64_t *words = (uint64_t *)own[i];
		size_t length = (own[i + 1] - own[i]) / sizeof *words;
		for (size_t left = length / (size_t)seed; left; left--) {
			size_t at = random_below(&state, length);
			/* The kernel reads the thread's own block, and kills it if that is wrong. */
			if ((uintptr_t)&words[at] - thread >= THREAD_DATA_BYTES)
				words[at] = wrong_word(&state, words, length, at);
		}
	}
	syscall(SYS_write, STDOUT_FILENO, "ready\n", 6);
	for (;;)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
}
