/* Two lambdas that are inlined into one function. */
#include "target.h"

int main()
{
	auto first = []() __attribute__((always_inline))
	{
		burn(100000);
	};
	auto second = []() __attribute__((always_inline))
	{
		burn(200000);
	};
	for (ready();; second())
		first();
}
