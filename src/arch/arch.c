#include "arch/arch.h"

#include "arch/arm64/arm64.h"
#include "arch/x86_64/x86_64.h"
#include "base/alloc.h"

#include <string.h>

#ifdef __aarch64__
const struct arch *const host_arch = &arm64_arch;
#else
const struct arch *const host_arch = &x86_64_arch;
#endif

const struct arch *arch_of_elf_machine(uint16_t machine)
{
	static const struct arch *const known[] = { &x86_64_arch, &arm64_arch };
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (known[i]->elf_machine == machine)
			return known[i];
	return NULL;
}

uint64_t arch_first_variable_read(const struct arch *arch, const uint8_t *code, size_t size, uint64_t address)
{
	struct variable_scan scan = { code, size, .address = address };
	for (struct variable_use use; arch->next_variable(&scan, &use) && !scan.passed_return;)
		if (use.is_word_read)
			return use.address;
	return 0;
}

int arch_register_of_dwarf(const struct arch *arch, uint64_t dwarf_number)
{
	for (int reg = 0; reg < arch->register_count; reg++)
		if (arch->dwarf_numbers[reg] == dwarf_number)
			return reg;
	return -1;
}

const char *arch_syscall_name(const struct arch *arch, int number)
{
	/* From here on, every CPU has the same numbers. */
	enum { FIRST_SHARED = 424 };
	// clang-format off
	static const char *const shared[] = {
		"pidfd_send_signal", "io_uring_setup", "io_uring_enter", "io_uring_register", "open_tree",
		"move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "pidfd_open", "clone3", "close_range",
		"openat2", "pidfd_getfd", "faccessat2", "process_madvise", "epoll_pwait2", "mount_setattr",
		"quotactl_fd", "landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self",
		"memfd_secret", "process_mrelease", "futex_waitv", "set_mempolicy_home_node",
	};
	// clang-format on
	if (number >= FIRST_SHARED)
		return (size_t)(number - FIRST_SHARED) < COUNT_OF(shared) ? shared[number - FIRST_SHARED]
									  : NULL;
	return number >= 0 && (size_t)number < arch->syscall_count ? arch->syscall_names[number] : NULL;
}

static int compare_names(const void *name, const void *entry)
{
	return strcmp(name, *(const char *const *)entry);
}

enum syscall_kind arch_syscall_kind(const struct arch *arch, int number)
{
#define SYSCALL_NAME(name) #name,
	static const char *const names[] = { SYSCALL_KINDS(SYSCALL_NAME) };
	const char *name = arch_syscall_name(arch, number);
	const char *const *found =
		name ? bsearch(name, names, COUNT_OF(names), sizeof *names, compare_names) : NULL;
	return found ? (enum syscall_kind)(found - names + 1) : CALL_OTHER;
}

int arch_syscall_number(const struct arch *arch, enum syscall_kind kind)
{
	for (int number = 0; (size_t)number < arch->syscall_count; number++)
		if (arch_syscall_kind(arch, number) == kind)
			return number;
	return NO_SYSCALL;
}
