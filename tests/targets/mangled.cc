/* C++ names: a namespace, a template, an inlined method, a local function and a very long symbol. */
#include "stay.h"

#include <utility>

namespace shop
{
template <typename List> NAMED void lengthy(List)
{
	stay();
	KEEP_FRAME();
}

template <typename Item> struct Cart {
	__attribute__((always_inline)) void add()
	{
		lengthy(std::make_integer_sequence<int, 300>());
		KEEP_FRAME();
	}

	NAMED void operator()()
	{
		add();
		KEEP_FRAME();
	}
};
} // namespace shop

namespace
{
CALLS(hidden, shop::Cart<int>()())
}

int main()
{
	hidden();
	return 0;
}
