/* Traces the threads whose ids it is given, and leaves them running. */
#include "target.h"

#include <errno.h>
#include <sys/ptrace.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		while (ptrace(PTRACE_SEIZE, strtol(argv[i], NULL, 10), 0, 0))
			if (errno != EPERM)
				return 2;
	ready();
	await_nudge();
}
