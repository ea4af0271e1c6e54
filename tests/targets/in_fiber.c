/* Stays on a stack that makecontext set up. */
#include "stay.h"

#include <ucontext.h>

CALLS(inner, stay())
CALLS(fiber, inner())

int main(void)
{
	static char stack[256 << 10];
	ucontext_t context, back;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	context.uc_link = &back;
	makecontext(&context, fiber, 0);
	return swapcontext(&back, &context);
}
