/* Holds a thread and prints its stack as unmodified libunwind-ptrace sees it, innermost first. */
#include <libunwind-ptrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int count, char **arguments)
{
	pid_t tid = (pid_t)strtol(arguments[count - 1], NULL, 10);
	unw_cursor_t cursor;
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
	    waitpid(tid, NULL, __WALL) != tid ||
	    unw_init_remote(&cursor, unw_create_addr_space(&_UPT_accessors, 0), _UPT_create(tid)))
		return 1;
	int more;
	do {
		char name[256] = "?";
		unw_word_t offset;
		unw_get_proc_name(&cursor, name, sizeof name, &offset);
		puts(name);
	} while ((more = unw_step(&cursor)) > 0);
	return ptrace(PTRACE_DETACH, tid, 0, 0) || more;
}
