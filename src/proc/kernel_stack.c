#include "proc/kernel_stack.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <fnmatch.h>

enum { SYMBOLS_LIMIT_BYTES = 256 << 20, STACK_LIMIT_BYTES = 64 << 10 };

/* The list gives no sizes. An address further than this past a symbol is in code that was loaded later. */
enum { FUNCTION_LIMIT_BYTES = 64 << 10 };

void kernel_names_deinit(struct kernel_names *names)
{
	table_deinit(&names->names);
	vec_deinit(&names->symbols);
}

/* A compiler's suffix, such as ".isra.0", would split one function into several rows. */
static const char *intern(struct kernel_names *names, const char *text)
{
	return table_key(&names->names, table_intern(&names->names, text, strcspn(text, ".+ \t")));
}

bool kernel_names_load_symbols(struct kernel_names *names)
{
	if (names->symbols.count)
		return true;
	scoped_free char *text = file_read_text(AT_FDCWD, "/proc/kallsyms", SYMBOLS_LIMIT_BYTES);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		if (address && strlen(line) > 3 && strchr("tTwW", line[1]))
			vec_push(&names->symbols, (struct kernel_symbol){ address, intern(names, line + 3) });
	}
	vec_sort(&names->symbols, compare_leading_words);
	return names->symbols.count;
}

const char *kernel_name_of(const struct kernel_names *names, uint64_t address)
{
	const struct kernel_symbol *symbols = names->symbols.items;
	size_t before = count_at_most(symbols, names->symbols.count, sizeof *symbols, address);
	return before && address - symbols[before - 1].address < FUNCTION_LIMIT_BYTES
		       ? symbols[before - 1].name
		       : "[unknown]";
}

/* Each line is like "[<0>] do_epoll_wait+0x4c/0x500". */
bool kernel_stack_read(struct kernel_names *names, const struct thread_files *thread, kernel_stack *stack)
{
	scoped_free char *path = text_format("%d/stack", thread->tid);
	scoped_free char *text = file_read_text(thread->process->tasks, path, STACK_LIMIT_BYTES);
	stack->count = 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if ((line = strchr(line, ' ')))
			vec_push(stack, intern(names, line + 1));
	return text;
}

bool kernel_stacks_are_readable(void)
{
	scoped_free char *text = file_read_text(AT_FDCWD, "/proc/thread-self/stack", STACK_LIMIT_BYTES);
	return text;
}

static bool is_entry_code(const char *name)
{
	static const char *const patterns[] = {
		"*exit_to_user*", "*irqentry_exit*", "asm_*", "*sysvec_*",       "common_interrupt",
		"*do_syscall_64", "entry_SYSCALL*",  "el0*",  "do_notify_resume"
	};
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

/* The kernel leaves the scheduler's own frames out, so a thread that has left its call has only the entry
 * code's. */
enum kernel_place kernel_stack_place(const kernel_stack *stack)
{
	bool leaving = stack->count, in_call = false;
	vec_each (name, stack) {
		leaving &= is_entry_code(*name);
		in_call |= strstr(*name, "_sys_") != NULL;
	}
	return leaving ? PLACE_LEAVING_KERNEL : in_call ? PLACE_IN_CALL : PLACE_UNKNOWN;
}
