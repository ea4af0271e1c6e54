#include "arch/arch.h"

#include "arch/x86_64/x86_64.h"
#include "base/alloc.h"

#include <string.h>

const struct arch *const host_arch = &x86_64_arch;

const struct arch *arch_of_elf_machine(uint16_t machine)
{
	return machine == host_arch->elf_machine ? host_arch : NULL;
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
	/* Newer than the oldest supported headers. From 424 on, every CPU has the same numbers. */
	static const struct {
		int number;
		const char *name;
	} recent[] = { { 426, "io_uring_enter" }, { 441, "epoll_pwait2" }, { 449, "futex_waitv" } };
	for (size_t i = 0; i < COUNT_OF(recent); i++)
		if (recent[i].number == number)
			return recent[i].name;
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
