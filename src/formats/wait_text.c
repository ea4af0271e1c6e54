#include "formats/wait_text.h"

#include "base/text.h"

#include <inttypes.h>

int write_id_and_name(pid_t id, const char *name, FILE *out)
{
	return *name ? fprintf(out, "%d \"%s\"", id, name) : fprintf(out, "%d", id);
}

/* What comes before the holder's name. */
static const char *relation(const struct snapshot_wait *wait)
{
	static const char *const relations[][2] = {
		{ "pipe", ", written by" },
		{ "full pipe", ", read by" },
		{ "socket", ", whose other end is in" },
		{ "thread", "" },
		{ "child", "" },
	};
	for (size_t i = 0; i < COUNT_OF(relations); i++)
		if (text_equal(wait->kind, relations[i][0]))
			return relations[i][1];
	return ", held by";
}

static void write_object(const struct snapshot_wait *wait, bool briefly, FILE *out)
{
	fprintf(out, "waits for %s%s%s%s", text_equal(wait->kind, "GIL") ? "the " : "", wait->kind,
		*wait->name ? " " : "", wait->name);
	if (wait->address && !(briefly && *wait->name) && !text_equal(wait->kind, "GIL"))
		fprintf(out, " at %#" PRIx64, wait->address);
	if (wait->descriptor >= 0 && !briefly)
		fprintf(out, " (descriptor %d)", wait->descriptor);
}

static void write_party(pid_t id, const char *name, bool with_id, FILE *out)
{
	if (with_id || !*name)
		write_id_and_name(id, name, out);
	else
		fprintf(out, "\"%s\"", name);
}

static void write_holder(const struct snapshot_wait *wait, bool with_id, FILE *out)
{
	fprintf(out, "%s%s ", relation(wait), wait->holder_is_process ? " process" : "");
	write_party(wait->holder, wait->holder_name, with_id, out);
}

void write_wait_text(const struct snapshot_wait *wait, FILE *out)
{
	write_object(wait, false, out);
	if (wait->holder)
		write_holder(wait, true, out);
	if (*wait->detail)
		fprintf(out, ", %s", wait->detail);
}

/* Names alone read best, but threads often share one. */
static bool names_suffice(const struct snapshot *snapshot, const struct snapshot_deadlock *deadlock)
{
	enum { SEARCH_LIMIT = 16 };
	size_t namesakes = 0;
	if (deadlock->cycle.count > SEARCH_LIMIT || snapshot->deadlocks.count > SEARCH_LIMIT)
		return false;
	vec_each (process, &snapshot->processes)
		vec_each (thread, &process->threads)
			vec_each (member, &deadlock->cycle)
				if (thread->name == (*member)->name && ++namesakes > deadlock->cycle.count)
					return false;
	return !deadlock->cycle.items[0]->wait.holder_is_process;
}

void write_deadlocks(const struct snapshot *snapshot, FILE *out)
{
	vec_each (deadlock, &snapshot->deadlocks) {
		bool with_ids = !names_suffice(snapshot, deadlock);
		fputs("Deadlock: ", out);
		write_party(deadlock->cycle.items[0]->tid, deadlock->cycle.items[0]->name, with_ids, out);
		fputc(' ', out);
		vec_each (thread, &deadlock->cycle) {
			if (thread != deadlock->cycle.items)
				fputs(",\n          which ", out);
			write_object(&(*thread)->wait, true, out);
			if (deadlock->cycle.count == 1)
				fputs(", which it holds itself; only another thread's unlock could free it",
				      out);
			else
				write_holder(&(*thread)->wait, with_ids, out);
		}
		if (deadlock->behind)
			fprintf(out, ". %zu more thread%s behind %s", deadlock->behind,
				deadlock->behind == 1 ? " waits" : "s wait",
				deadlock->cycle.count == 1 ? "it" : "them");
		fputs(".\n", out);
	}
}
