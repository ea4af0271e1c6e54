/* TEST(name) { ... } defines a cmocka test and registers it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* base/error.h has its own. */
#undef fail

void unit_register(struct CMUnitTest test);

#define TEST(name)                                                                                           \
	static void name(void **state);                                                                      \
	__attribute__((constructor)) static void register_##name(void)                                       \
	{                                                                                                    \
		unit_register((struct CMUnitTest)cmocka_unit_test(name));                                    \
	}                                                                                                    \
	static void name(__attribute__((unused)) void **state)
