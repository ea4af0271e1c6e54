/* For each line read, prints the nanoseconds that a malloc and free of 32 bytes take. */
#include "../../tests/targets/target.h"

int main(void)
{
	enum { PAIRS = 1000000 };
	for (ready();; fflush(stdout)) {
		await_nudge();
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		for (int i = 0; i < PAIRS; i++) {
			void *volatile block = malloc(32);
			free(block);
		}
		printf("%f\n", (double)(clock_ns(CLOCK_MONOTONIC) - began) / PAIRS);
	}
}
