/*
 * Copies some of its own code to other memory at the same address, as loaders of huge pages do, and stays in
 * it. The first argument says what to move; the second is "anonymous", "memfd" or "replaced".
 */
#include "stay.h"

#include <sys/mman.h>

enum { PAGE = 4096 };

extern char program_start[] __asm__("__executable_start"), code_start[] __asm__("_init"), etext[];

/* The alignment gives each a page of its own. */
static void inner(void) __attribute__((aligned(PAGE)));
static void outer(void) __attribute__((aligned(PAGE)));

CALLS(inner, stay())
CALLS(outer, inner())

static char *page_of(const void *address)
{
	return (char *)((uintptr_t)address / PAGE * PAGE);
}

static void move(char *start, const char *end, const char *memory)
{
	size_t size = (size_t)(end - start);
	int fd = strcmp(memory, "memfd") == 0 ? memfd_create("code", 0) : -1;
	if (fd >= 0 && ftruncate(fd, (off_t)size))
		exit(2);
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	memcpy(copy, start, size);
	if (strcmp(memory, "replaced") == 0) {
		/* push %rbp; mov %rsp, %rbp; call *%rdi */
		static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7 };
		memset(copy, 0xf8, size);
		memcpy(copy, code, sizeof code);
	}
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
		exit(2);
}

int main(int count, char **arguments)
{
	const char *what = arguments[count - 2], *memory = arguments[count - 1];
	char *start = page_of(inner), *end = start + PAGE;
	if (strstr(what, "header"))
		start = program_start;
	else if (strstr(what, "all"))
		start = page_of(code_start);
	if (strstr(what, "all"))
		end = page_of(etext + PAGE - 1);
	move(start, end, memory);
	if (strcmp(memory, "replaced") == 0)
		((void (*)(void (*)(void)))start)(stay);
	outer();
	return 0;
}
