/*
 * For each line that it reads, takes a step: names its generated code as the line says, and then runs that
 * code, which calls the step's own function. A line is "+NAME" to add to the perf map, "=NAME" to write the
 * map anew, or "-" to write one without that code.
 */
#include "target.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>

/* Longer than pidprof may go without looking at the map. */
enum { SETTLE_US = 2000 };

#define STEP(name)                                                                                           \
	NAMED static void name(void)                                                                         \
	{                                                                                                    \
		ready();                                                                                     \
		while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))                             \
			burn(1000000);                                                                       \
		sink = __LINE__;                                                                             \
	}

STEP(first)
STEP(second)
STEP(third)

int main(void)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	memcpy(page, code, sizeof code);
	char path[64], line[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	ready();
	void (*const steps[])(void) = { first, second, third };
	for (size_t i = 0; i < sizeof steps / sizeof *steps && fgets(line, sizeof line, stdin); i++) {
		FILE *map = fopen(path, line[0] == '+' ? "a" : "w");
		if (line[0] == '-')
			fputs("1000 10 other code\n", map);
		else
			fprintf(map, "%lx %zx %s", (unsigned long)page, sizeof code, line + 1);
		fclose(map);
		usleep(SETTLE_US);
		((void (*)(void (*)(void)))page)(steps[i]);
	}
	return 0;
}
