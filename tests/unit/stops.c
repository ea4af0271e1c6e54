/* System calls by kind, and the safety policy for stops. */
#include "unit.h"

#include "ptrace/stop_policy.h"

#include <sys/syscall.h>

TEST(each_kind_of_system_call_is_found_from_its_number)
{
#define NAME_OF(name) #name,
	static const char *const names[] = { "", SYSCALL_KINDS(NAME_OF) };
	for (enum syscall_kind kind = CALL_OTHER + 1; kind < SYSCALL_KIND_COUNT; kind++)
		assert_true(strcmp(names[kind - 1], names[kind]) < 0);
	for (int number = 0; number < 1024; number++) {
		const char *name = arch_syscall_name(host_arch, number);
		enum syscall_kind expected = CALL_OTHER;
		for (enum syscall_kind kind = CALL_OTHER + 1; name && kind < SYSCALL_KIND_COUNT; kind++)
			expected = strcmp(names[kind], name) == 0 ? kind : expected;
		assert_int_equal(arch_syscall_kind(host_arch, number), expected);
	}
	assert_int_equal(arch_syscall_kind(host_arch, NO_SYSCALL), CALL_OTHER);
	assert_int_equal(arch_syscall_kind(host_arch, 441), CALL_epoll_pwait2);
	assert_int_equal(arch_syscall_number(host_arch, CALL_memfd_create), SYS_memfd_create);
}

TEST(the_risk_of_a_stop_follows_from_the_wait)
{
	enum { FOR_EVER = -1, TIMEOUT_MS = 500 };
	const struct system_call untimed = { CALL_epoll_wait, .arguments[3] = (uint64_t)FOR_EVER },
				 timed = { CALL_epoll_wait, .arguments[3] = TIMEOUT_MS },
				 nap = { .kind = CALL_nanosleep }, child = { .kind = CALL_wait4 },
				 output = { .kind = CALL_write };
	const struct {
		struct wait_facts wait;
		enum stop_risk risk;
	} cases[] = {
		{ { child, .state = 'S' }, RISK_WAITS_ON },
		{ { child, .state = 'D' }, RISK_UNSAFE },
		{ { untimed, .state = 'S' }, RISK_NEEDS_REPAIR },
		{ { timed, .state = 'S' }, RISK_RESTARTS_TIMEOUT },
		{ { timed, .state = 'S', .fresh = true }, RISK_NEEDS_REPAIR },
		{ { timed, .state = 'T' }, RISK_WAITS_ON },
		{ { nap, .state = 'S' }, RISK_WAITS_ON },
		{ { nap, .state = 'S', .filtered = true }, RISK_RESTARTS_TIMEOUT },
		{ { nap, .state = 'S', .filtered = true, .fresh = true }, RISK_RARE_HARM },
		{ { output, .state = 'S', .fresh = true }, RISK_UNSAFE },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct wait_facts wait = cases[i].wait;
		wait.cost = syscall_stop_cost(&wait.call, 0, wait.filtered);
		assert_int_equal(stop_risk_of_wait(&wait), cases[i].risk);
	}
}
