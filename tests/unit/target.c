#include "arch/x86_64/x86_64.h"
#include "unit.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/random.h"
#include "proc/access.h"
#include "proc/machine_load.h"
#include "ptrace/stopper.h"
#include "space/image.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/ptrace.h>

TEST(wait_results_are_decoded)
{
	assert_int_equal(stop_event_of(0, 0), EVENT_NONE);
	assert_int_equal(stop_event_of(CLD_KILLED, SIGKILL), EVENT_EXIT);
	assert_int_equal(stop_event_of(CLD_TRAPPED, SIGTRAP), EVENT_SIGNAL);
	assert_int_equal(stop_event_of(CLD_TRAPPED, SIGTRAP | 0x80), EVENT_CALL);
	assert_int_equal(stop_event_of(CLD_TRAPPED, SIGTRAP | PTRACE_EVENT_STOP << 8), EVENT_TRAP);
	assert_int_equal(stop_event_of(CLD_TRAPPED, SIGSTOP | PTRACE_EVENT_STOP << 8), EVENT_TRAP);
}

static void assert_diagnosis(struct access_facts facts, const char *cause)
{
	struct error err;
	access_diagnose(&facts, &err);
	assert_non_null(strstr(err.text, cause));
	assert_non_null(strchr(err.text, ';'));
}

TEST(each_refusal_names_its_cause_and_a_remedy)
{
	const struct status mine = { .real_uid = 7, .effective_uid = 7, .saved_uid = 7 };
	assert_diagnosis(
		(struct access_facts){ .target = mine, .own_uid = 7, .files_owner = 7, .yama_scope = 1 },
		"ptrace_scope is 1");
	assert_diagnosis((struct access_facts){ .yama_scope = 3 }, "ptrace_scope is 3");
	assert_diagnosis((struct access_facts){ .target = mine, .own_uid = 8, .yama_scope = 1 },
			 "another user");
	assert_diagnosis((struct access_facts){ .target = mine, .own_uid = 7, .yama_scope = 1 },
			 "not dumpable");
	assert_diagnosis((struct access_facts){ .target = mine }, "lacks CAP_SYS_PTRACE");
	assert_diagnosis((struct access_facts){ .own_capabilities = 1 << CAP_SYS_PTRACE }, "SELinux");
	assert_diagnosis((struct access_facts){ .own_capabilities = 1 << CAP_SYS_PTRACE, .files_owner = 7 },
			 "CAP_DAC_READ_SEARCH");
}

TEST(a_mapping_keeps_the_spaces_in_its_path)
{
	char line[] = "7f00-9f00 r-xp 00001000 fe:01 42      /opt/my app/lib.so (deleted)";
	struct mapping mapping;
	assert_true(mapping_parse(&mapping, line));
	assert_true(mapping.start == 0x7f00 && mapping.end == 0x9f00 && mapping.offset == 0x1000 &&
		    mapping.inode == 42);
	assert_string_equal(mapping.path, "/opt/my app/lib.so (deleted)");
}

TEST(a_damaged_mapping_is_rejected_or_sane)
{
	for (uint64_t seed = 0; seed < 5000; seed++) {
		uint64_t random = seed;
		char line[] = "7f00-9f00 r-xp 00001000 fe:01 42 /lib.so";
		line[random_below(&random, sizeof line - 1)] = (char)random_next(&random);
		struct mapping mapping;
		if (mapping_parse(&mapping, line))
			assert_true(mapping.start < mapping.end && mapping.path < line + sizeof line);
	}
}

TEST(a_cpu_is_busy_if_it_has_hardly_idled_since_the_last_reading)
{
	struct machine_load load = MACHINE_LOAD_INIT;
	machine_load_add_reading(&load,
				 "cpu  9 9 9 9 9\ncpu0 0 0 0 0 0 0\ncpu2 0 0 0 4294967290 0 0\n"
				 "cpu3 0 0 0 7 0 0\ncpu70000 0 0 0 0 0 0\nintr 1\n",
				 SECOND);
	assert_int_equal(CPU_COUNT(&load.busy_cpus), 0);
	machine_load_add_reading(&load,
				 "cpu  9 9 9 9 9\ncpu0 50 0 0 50 0 0\ncpu2 90 0 0 4294967300 0 0\n"
				 "cpu3 10 0 0 7 90 0\ncpu70000 99 0 0 0 0 0\nintr 1\n",
				 2 * SECOND);
	assert_true(CPU_COUNT(&load.busy_cpus) == 1 && CPU_ISSET(2, &load.busy_cpus));
}

TEST(instructions_are_decoded)
{
	static const struct {
		const char *code;
		uint32_t length;
		enum operation operation;
		int32_t operand;
	} cases[] = {
		{ "\x41\x57", 2, OP_PUSH, 0 },
		{ "\x48\x83\xec\x28", 4, OP_ADD_TO_SP, -40 },
		{ "\x48\x89\xe5", 3, OP_FP_FROM_SP, 0 },
		{ "\x48\x8d\x65\xd8", 4, OP_SP_FROM_FP, -40 },
		{ "\x48\x29\xc4", 3, OP_SP_UNKNOWN, 0 },
		{ "\xe8\xfb\xff\xff\xff", 5, OP_CALL, -5 },
		{ "\x41\xff\x54\x24\x08", 5, OP_CALL_INDIRECT, 0 },
		{ "\xf3\x0f\x1e\xfa", 4, OP_OTHER, 0 },
		{ "\x62\xf1\x7c\x48\x10\x44\x24\x01", 8, OP_OTHER, 0 },
	};
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct instruction instruction =
			x86_64_arch.decode((const uint8_t *)cases[i].code, cases[i].length);
		assert_int_equal(instruction.length, cases[i].length);
		assert_int_equal(instruction.operation, cases[i].operation);
		assert_int_equal(instruction.operand, cases[i].operand);
	}
}

TEST(random_bytes_never_decode_past_their_end)
{
	for (uint64_t seed = 0; seed < 100000; seed++) {
		uint64_t random = seed, code[] = { random_next(&random), random_next(&random) };
		struct instruction instruction =
			x86_64_arch.decode((const uint8_t *)code, seed % sizeof code);
		assert_true(instruction.operation == OP_HALT || instruction.length <= seed % sizeof code);
	}
}
