/* Keeps a pattern in every SVE register, and makes no system call, until a nudge. Exits with 77 without SVE.
 */
#include "target.h"

#include <sys/auxv.h>

#ifdef __aarch64__
static volatile int ending;

static void *await_end(void *unused)
{
	await_nudge();
	ending = 1;
	return unused;
}

/* A system call would zero all but the low 128 bits, and the predicates. */
NAMED static int keep(void)
{
	long lanes_wrong;
	__asm__ volatile(".arch_extension sve\n"
			 "ptrue p0.d; index z7.d, 1, 1\n"
			 "1: ldr w9, %1; cbz w9, 1b\n"
			 "ptrue p1.d; index z6.d, 1, 1; cmpeq p2.d, p0/z, z6.d, z7.d; not p2.b, p1/z, p2.b\n"
			 "cntp %0, p1, p2.d"
			 : "=r"(lanes_wrong)
			 : "m"(ending)
			 : "x9", "v6", "v7", "cc");
	return lanes_wrong != 0;
}
#endif

int main(void)
{
#ifdef __aarch64__
	if (getauxval(AT_HWCAP) & HWCAP_SVE) {
		start_thread(await_end, NULL);
		ready();
		return keep();
	}
#endif
	return 77;
}
