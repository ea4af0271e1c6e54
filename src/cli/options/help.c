#include "cli/options/help.h"

#include "base/text.h"

static void fit_option(struct argp_option *option, const struct own_help *own)
{
	for (; option->name && own && own->name; own++) {
		if (!text_equal(own->name, option->name))
			continue;
		option->doc = own->text;
		option->flags |= own->text ? 0 : OPTION_HIDDEN;
	}
}

static const struct argp *fit_group(const struct argp *group, const struct own_help *own, struct arena *arena)
{
	size_t count = 0;
	while (group->options[count].name || group->options[count].doc)
		count++;
	struct argp_option *options = arena_allocate(arena, count + 1, sizeof *options);
	for (size_t i = 0; i < count; i++) {
		options[i] = group->options[i];
		fit_option(&options[i], own);
	}
	struct argp *copy = arena_allocate(arena, 1, sizeof *copy);
	*copy = *group;
	copy->options = options;
	if (group->children)
		copy->children = help_fit(group->children, own, arena);
	return copy;
}

const struct argp_child *help_fit(const struct argp_child *groups, const struct own_help *own,
				  struct arena *arena)
{
	size_t count = 0;
	while (groups[count].argp)
		count++;
	struct argp_child *copy = arena_allocate(arena, count + 1, sizeof *copy);
	for (size_t i = 0; i < count; i++)
		copy[i].argp = fit_group(groups[i].argp, own, arena);
	return copy;
}
