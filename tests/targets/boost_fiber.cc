/* Stays in a Boost.Context fiber whose stack is filled with the given byte; with no STAY, only switches. */
#include "stay.h"

#include <boost/context/fiber.hpp>

namespace context = boost::context;

struct filled_stack {
	int filler;

	context::stack_context allocate() const
	{
		context::stack_context stack;
		stack.size = 256 << 10;
		stack.sp = static_cast<char *>(memset(malloc(stack.size + 4096), filler, stack.size + 4096)) +
			   stack.size;
		return stack;
	}

	void deallocate(context::stack_context &) const
	{
	}
};

NAMED static context::fiber in_fiber(context::fiber &&caller)
{
	if (getenv("STAY"))
		stay();
	for (ready();;)
		caller = std::move(caller).resume();
}

int main(int, char **arguments)
{
	context::fiber fiber{ std::allocator_arg, filled_stack{ atoi(arguments[1]) }, in_fiber };
	for (;;)
		fiber = std::move(fiber).resume();
}
