#include "cli/options/abbreviations.h"

#include "base/text.h"

#include <stdio.h>

#define ALL " help usage version "
#define TARGET " debuginfod pid subprocesses "
#define VIEW                                                                                                 \
	" base by component edge-threshold focus format frames ignore limit lines node-count "               \
	"node-threshold "                                                                                    \
	"output output-dir policy sort thread threads "
#define CAPTURE ALL TARGET VIEW " duration every keep "

/* The options of each release, from the first. */
static const struct {
	const char *command, *names;
} releases[] = {
	{ "record", CAPTURE "rate stop-all " },
	{ "top", CAPTURE "rate stop-all " },
	{ "report", ALL VIEW },
	{ "dump", ALL TARGET "frames " },
	{ "objects", CAPTURE "memory-limit no-pause retainers " },
	{ "heap", CAPTURE "despite-seccomp no-hooks sample-interval " },
	{ "maps", CAPTURE },
};

/* The only one of the names that starts so, up to a space; or NULL. */
static const char *only_match(const char *names, const char *start, size_t length)
{
	const char *found = NULL;
	for (const char *space = names; (space = strchr(space, ' ')); space++) {
		if (strncmp(space + 1, start, length) != 0)
			continue;
		if (found)
			return NULL;
		found = space + 1;
	}
	return found;
}

/* The first whose name starts so, or with no name whose key is that. */
static const struct argp_option *find_option(const struct argp *argp, const char *start, size_t length,
					     int key)
{
	for (const struct argp_option *option = argp->options; option->name || option->doc || option->key;
	     option++)
		if (start ? option->name && strncmp(option->name, start, length) == 0 : option->key == key)
			return option;
	const struct argp_option *found = NULL;
	for (const struct argp_child *child = argp->children; child && child->argp && !found; child++)
		found = find_option(child->argp, start, length, key);
	return found;
}

static bool awaits_value(const struct argp *argp, const char *word)
{
	if (*word != '-' || strchr(word, '=') || (word[1] != '-' && strlen(word) != 2))
		return false;
	const struct argp_option *option = word[1] != '-'
						   ? find_option(argp, NULL, 0, word[1])
						   : find_option(argp, word + 2, strlen(word + 2) + 1, 0);
	if (!option && word[1] == '-')
		option = find_option(argp, word + 2, strlen(word + 2), 0);
	return option && option->arg;
}

static char *expanded(const char *command, char *word, struct arena *arena)
{
	size_t length = strcspn(word + 2, "= ");
	for (size_t i = 0; i < COUNT_OF(releases) && length; i++) {
		const char *name = text_equal(releases[i].command, command)
					   ? only_match(releases[i].names, word + 2, length)
					   : NULL;
		if (!name)
			continue;
		size_t size = strlen(word) + strcspn(name, " ") + 1;
		char *whole = arena_allocate(arena, size, 1);
		snprintf(whole, size, "--%.*s%s", (int)strcspn(name, " "), name, word + 2 + length);
		return whole;
	}
	return word;
}

void abbreviations_expand(const char *command, const struct argp *argp, int argc, char **argv,
			  struct arena *arena)
{
	for (int i = 1; i < argc && !text_equal(argv[i], "--"); i++) {
		if (text_starts(argv[i], "--"))
			argv[i] = expanded(command, argv[i], arena);
		i += awaits_value(argp, argv[i]);
	}
}
