#include "runtimes/python/locks.h"

bool python_wait_find(struct python_subject subject, const struct python_stack *stack,
		      const struct system_call *call, struct python_wait *wait)
{
	(void)subject, (void)stack, (void)call, (void)wait;
	return false;
}
