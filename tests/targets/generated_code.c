/* Calls through code that it wrote at run time. With an argument, names that code in a perf map. */
#include "stay.h"

#include <sys/mman.h>

int main(int count, char **arguments)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	memcpy(page, code, sizeof code);
	if (count > 1) {
		char path[64];
		snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
		FILE *map = fopen(path, "w");
		fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, arguments[1]);
		fclose(map);
	}
	((void (*)(void (*)(void)))page)(stay);
	return 0;
}
