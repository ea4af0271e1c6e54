/* A library of 500 functions, each of which calls its own inlined one, so symbolization never ends. */
#include "target.h"

#define TEN(each, n)                                                                                         \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8)   \
		each(n##9)
#define HUNDRED(each, n)                                                                                     \
	TEN(each, n##0)                                                                                      \
	TEN(each, n##1)                                                                                      \
	TEN(each, n##2)                                                                                      \
	TEN(each, n##3)                                                                                      \
	TEN(each, n##4) TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)

/* A long -DPADDING spreads the names through the debug information, so that no early read gets them all. */
#ifndef PADDING
#define PADDING rounds
#endif
#define JOIN(a, b) a##b
#define PADDED(padding, n) JOIN(padding, n)

#define DEFINE(n)                                                                                            \
	__attribute__((always_inline)) static inline void inner_##n(int PADDED(PADDING, n))                  \
	{                                                                                                    \
		while (PADDED(PADDING, n)--)                                                                 \
			sink = sink + (n);                                                                   \
	}                                                                                                    \
	NAMED static void outer_##n(void)                                                                    \
	{                                                                                                    \
		inner_##n(1000000);                                                                          \
	}
#define CALL(n) outer_##n();
#define ALL(each) HUNDRED(each, 1) HUNDRED(each, 2) HUNDRED(each, 3) HUNDRED(each, 4) HUNDRED(each, 5)

ALL(DEFINE)

void plugin_enter(void (*back)(void))
{
	(void)back;
	ready();
	for (;;) {
		ALL(CALL)
	}
}
