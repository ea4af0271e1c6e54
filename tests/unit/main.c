/* unit-tests [NAME] */
#include "unit.h"

#include "base/vec.h"

#include <locale.h>

static VEC(struct CMUnitTest) tests;

void unit_register(struct CMUnitTest test)
{
	vec_push(&tests, test);
}

int main(int argc, char **argv)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("pidprof", tests.items, tests.count, NULL, NULL);
}
