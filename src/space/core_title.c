/*
 * The note has 79 bytes at most, and from gcore only the first word. The rest is where exec left it, at the
 * top of the first stack. From low addresses to high:
 *
 *   argc, argv, 0, envp, 0, auxv, 16 random bytes, the platform's name, zeros, arguments, environment
 */
#include "space/core_title.h"

enum { VECTORS_LIMIT_BYTES = 256 << 10, GAP_LIMIT_BYTES = 16 << 10, TITLE_LIMIT_BYTES = 4096 };

/* Leaves `argv` empty if it is not found. */
static void read_argv(const struct core *core, word_vec *argv)
{
	const word_vec *auxv = &core->process.auxv;
	uint64_t end = core_process_auxv(&core->process, AT_RANDOM) & ~(sizeof end - 1);
	const struct core_segment *stack = vec_find_range(&core->file.memory, end);
	size_t size = stack ? MIN(end - stack->start, VECTORS_LIMIT_BYTES) & ~(sizeof end - 1) : 0;
	scoped_free uint64_t *words = allocate(size + 1, 1);
	if (!size || core_file_read_memory(&core->file, end - size, words, size) != size)
		return;
	/* The loader keeps a copy of auxv further down at times, so the search starts at the top. */
	size_t top = size / sizeof *words, compared = MIN(auxv->count, 8);
	for (top -= MIN(top, compared);
	     top && memcmp(words + top, auxv->items, compared * sizeof *words) != 0;)
		top--;
	for (size_t at = top; at--;) {
		if (!words[at] || words[at] >= top - at - 1 || words[at + words[at] + 1])
			continue;
		for (size_t i = 1; i <= words[at]; i++)
			vec_push(argv, words[at + i]);
		vec_sort(argv, compare_leading_words);
		return;
	}
}

static bool has_word(const word_vec *sorted, uint64_t word)
{
	size_t before = count_at_most(sorted->items, sorted->count, sizeof word, word);
	return before && sorted->items[before - 1] == word;
}

static char *finish(const char *text, size_t length, bool is_cut)
{
	while (length && text[length - 1] == ' ')
		length--;
	return text_format("%.*s%s", (int)length, text, is_cut ? "..." : "");
}

/* NULL unless it agrees with the note. */
static char *title_on_stack(const struct core *core)
{
	enum { SIZE = GAP_LIMIT_BYTES + TITLE_LIMIT_BYTES };
	scoped_vec word_vec argv = { 0 };
	read_argv(core, &argv);
	uint64_t platform = core_process_auxv(&core->process, AT_PLATFORM);
	scoped_free char *bytes = allocate(SIZE + 2, 1);
	size_t size = core_file_read_memory(&core->file, platform, bytes, SIZE);
	size_t start = strlen(bytes);
	while (start < size && !bytes[start])
		start++;
	if (!argv.count || start == size)
		return NULL;
	/* A process that has set a title has no more arguments, and what follows is its environment. */
	size_t end = start + strlen(bytes + start);
	while (end + 1 < size && has_word(&argv, platform + end + 1)) {
		bytes[end] = ' ';
		end += strlen(bytes + end);
	}
	const char *noted = core->process.arguments;
	if (strncmp(bytes + start, noted, strcspn(noted, " ")) != 0)
		return NULL;
	return finish(bytes + start, MIN(end - start, TITLE_LIMIT_BYTES),
		      end - start > TITLE_LIMIT_BYTES || end == size);
}

char *core_title(const struct core *core)
{
	const char *noted = core->process.arguments;
	size_t length = strlen(noted);
	char *title = title_on_stack(core);
	return title ? title
		     : finish(noted, length,
			      length + 2 >= sizeof core->process.arguments ||
				      (length && !core->process.from_kernel));
}
