/* The same as boost_fiber.cc, in Ruby's manner: the switch pushes and pops, and a null address ends the
 * stack. */
#include "stay.h"

enum { STACK_WORDS = 32 << 10 };

void transfer(void **from, void **to);
#ifdef __aarch64__
/* The first switch finds a null link register, and the address to go to above it. */
enum { SAVED_REGISTERS = 12 };
__asm__(".text\n.type transfer, %function\ntransfer:\n"
	"sub sp, sp, 112; stp x19, x20, [sp]; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
	"stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]; str x30, [sp, 96]\n"
	"mov x2, sp; str x2, [x0]; ldr x2, [x1]; mov sp, x2\n"
	"ldp x19, x20, [sp]; ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]\n"
	"ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]; ldr x4, [sp, 96]; add sp, sp, 112\n"
	"ret x4\n.size transfer, . - transfer");
#else
enum { SAVED_REGISTERS = 6 };
__asm__(".text\n.type transfer, @function\ntransfer:\n"
	"push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov (%rsi), %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
	"ret\n.size transfer, . - transfer");
#endif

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
