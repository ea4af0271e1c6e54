/* The same as boost_fiber.cc, in Ruby's manner: the switch pushes and pops, and a null address ends the
 * stack. */
#include "stay.h"

enum { SAVED_REGISTERS = 6, STACK_WORDS = 32 << 10 };

void transfer(void **from, void **to);
__asm__(".text\n.type transfer, @function\ntransfer:\n"
	"push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov (%rsi), %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
	"ret\n.size transfer, . - transfer");

static void *main_sp, *fiber_sp;

NAMED static void in_fiber(void)
{
	if (getenv("STAY"))
		stay();
	for (ready();;)
		transfer(&fiber_sp, &main_sp);
}

int main(void)
{
	static _Alignas(16) void *stack[STACK_WORDS];
	stack[STACK_WORDS - 2] = in_fiber;
	fiber_sp = &stack[STACK_WORDS - 2 - SAVED_REGISTERS];
	for (;;)
		transfer(&main_sp, &fiber_sp);
}
