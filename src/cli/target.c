#include "cli/target.h"

#include "base/program.h"
#include "base/text.h"
#include "cli/log.h"
#include "proc/access.h"
#include "proc/kernel.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

void warn_of_old_kernel(void)
{
	struct error risk;
	if (!kernel_check_supported(&risk))
		log_message("warning: %s", risk.text);
}

static void add_process(struct target *target, const struct process *process)
{
	if (pids_contain(&target->choice.pids, process->pid))
		return;
	vec_push(&target->choice.pids, process->pid);
	if (target->pid)
		return;
	target->pid = process->pid;
	memcpy(target->name, process->name, sizeof target->name);
	if (!target->title)
		target->title = process_command_line(process_live_thread(process));
}

static bool attach(struct target *target, pid_t id, bool needs_stops, struct error *err)
{
	scoped(process_close) struct process process = { .tasks = -1 };
	if (!access_open(&process, id, err))
		return false;
	if (process.pid != id)
		log_message("%d is a thread; profiling its process, %d", id, process.pid);
	add_process(target, &process);
	return !needs_stops || access_check_untraced(process.pid, process_live_thread(&process), err);
}

static void add_to_title(struct target *target, const char *joint, const char *text)
{
	scoped_free char *before = target->title;
	target->title = before ? text_format("%s%s%s", before, joint, text) : text_copy(text);
}

static bool launch(struct target *target, char **command, struct error *err)
{
	if (!program_start(command, INHERIT_FD, INHERIT_FD, &target->child))
		return fail(err, "cannot run %s: %s; check its name and PATH", command[0], strerror(errno));
	for (; *command; command++)
		add_to_title(target, " ", *command);
	scoped(process_close) struct process process = { .tasks = -1 };
	/* One that has ended already gives an empty profile and its status, like any other. */
	if (!access_open(&process, target->child, err) &&
	    (!process_open(&process, target->child) || process_live_thread(&process)))
		return false;
	add_process(target, &process);
	return true;
}

/* The first word of a pattern, as nginx is of ^nginx: worker, is the likeliest name for files. */
static void name_after(struct target *target, const char *text)
{
	while (*text && !isalnum((unsigned char)*text))
		text += 1 + (*text == '\\' && text[1]);
	snprintf(target->name, sizeof target->name, "%.*s", (int)strcspn(text, " :$|()[]{}*+?\\"), text);
}

static void describe_several(struct target *target)
{
	const struct process_choice *choice = &target->choice;
	scoped_free char *others = text_format("%zu more", choice->pids.count - 1);
	if (choice->pids.count > 1)
		add_to_title(target, "; and ", others);
	if (!choice_follows(choice))
		return;
	add_to_title(target, "; and ", "the processes");
	if (choice->name.text)
		add_to_title(target, " that match ", choice->name.text);
	vec_each (path, &choice->cgroups)
		add_to_title(target, path == choice->cgroups.items ? " in " : " or ", *path);
	if (target->pid)
		return;
	scoped_free char *group = text_copy(choice->cgroups.count ? choice->cgroups.items[0] : "");
	name_after(target, choice->name.text ? choice->name.text : basename(group));
}

static void log_refusal(void *target, const char *why)
{
	if (!((struct target *)target)->is_silent)
		log_message("a match is left out: %s", why);
}

bool target_open(struct target *target, const struct target_options *options, int needs, struct error *err)
{
	*target = (struct target){ .choice = { .name = options->choice.name,
					       .cgroups = options->choice.cgroups } };
	if (options->command && !launch(target, options->command, err))
		return false;
	vec_each (id, &options->choice.pids)
		if (!attach(target, *id, needs & TARGET_IS_STOPPED, err))
			return false;
	target->is_several = choice_is_several(&target->choice);
	if (target->is_several)
		describe_several(target);
	target->selection = selection_create(&target->choice, needs & TARGET_IS_STOPPED, log_refusal, target);
	if (!selection_check(target->selection, err)) {
		if (!(needs & TARGET_MAY_COME_LATER))
			return false;
		log_message("%.*s; waiting", (int)strcspn(err->text, ";"), err->text);
	}
	return !(needs & TARGET_IS_FOLLOWED) || selection_follow(target->selection, err);
}

void target_deinit(struct target *target)
{
	selection_destroy(target->selection);
	vec_deinit(&target->choice.pids);
	free(target->title);
	*target = (struct target){ 0 };
}

void target_note_refusals(const struct target *target, struct profile *profile)
{
	struct error note;
	selection_describe_refusals(target->selection, &note);
	if (*note.text)
		profile_add_note(profile, "%s", note.text);
}

void target_note_children(const struct target *target, struct profile *profile)
{
	scoped(process_close) struct process process = { .tasks = -1 };
	scoped_vec pid_vec children = { 0 };
	if (!target->is_several && process_open(&process, target->pid))
		process_list_all_children(&process, &children);
	size_t living = 0;
	struct status status;
	vec_each (child, &children)
		living += *child != getpid() && status_read(*child, &status) && status.has_memory;
	if (living)
		profile_add_note(profile, "%zu child process%s left out; add -s to include %s", living,
				 living == 1 ? " is" : "es are", living == 1 ? "it" : "them");
}
