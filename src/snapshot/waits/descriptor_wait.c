#include "snapshot/waits/descriptor_wait.h"

#include "base/text.h"
#include "proc/descriptor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/*
 * `others` are the processes that could end the wait, and `role` says how, as in "can write to it". One alone
 * is the holder, unless the search may have missed another.
 */
static void name_holders(struct inquiry *inquiry, const struct waiter *waiter, const pid_vec *others,
			 const char *role, bool may_be_more, struct snapshot_wait *wait)
{
	enum { LISTED = 5 };
	if (others->count == 1 && !may_be_more) {
		inquiry_blame_process(inquiry, wait, others->items[0]);
		/* A process that waits for itself may well wait for its own signal handler. */
		wait->ends_only_by_holder &= wait->holder != waiter->process->pid;
		return;
	}
	char list[LISTED * 16] = "";
	for (size_t i = 0; i < MIN(others->count, LISTED); i++)
		snprintf(list + strlen(list), sizeof list - strlen(list), "%s%d", i ? ", " : "",
			 others->items[i]);
	if (others->count)
		wait->detail = inquiry_text(
			inquiry, "%s%zu process%s %s: %s%s", may_be_more ? "at least " : "", others->count,
			others->count == 1 ? "" : "es", role, list, others->count > LISTED ? ", ..." : "");
}

static void add_process(pid_vec *pids, pid_t pid)
{
	if (!pids->count || vec_last(pids) != pid)
		vec_push(pids, pid);
}

static void explain_pipe(struct inquiry *inquiry, const struct waiter *waiter, struct open_file own,
			 const char *link, enum descriptor_use use, struct snapshot_wait *wait)
{
	scoped_vec pid_vec others = { 0 };
	found_file_vec same = open_files_find(&inquiry->open_files, link);
	bool is_anonymous = text_starts(link, "pipe:");
	struct file_facts facts = open_file_facts(own);
	vec_each (found, &same)
		if (found->access >= 0 && found->access != (use == USE_READ ? O_RDONLY : O_WRONLY) &&
		    file_facts_match(found->facts, facts))
			add_process(&others, found->process);
	wait->kind = use == USE_READ ? "pipe" : "full pipe";
	if (is_anonymous)
		wait->name = snapshot_text(inquiry->snapshot, link + strlen("pipe:"));
	/* Anyone may yet open a pipe that has a name. */
	wait->ends_only_by_holder = is_anonymous;
	name_holders(inquiry, waiter, &others, use == USE_READ ? "can write to it" : "can read it",
		     open_files_may_miss(&inquiry->open_files, waiter->process->pid, facts.owner), wait);
}

static void explain_socket(struct inquiry *inquiry, const struct waiter *waiter, struct open_file own,
			   const char *link, struct snapshot_wait *wait)
{
	struct socket_ends ends;
	wait->kind = "socket";
	wait->name = snapshot_text(inquiry->snapshot, link + strlen("socket:"));
	if (!sockets_find(&inquiry->sockets, own.pid, strtoull(link + strlen("socket:["), NULL, 10), &ends))
		return;
	const char *unnamed = *ends.own || *ends.other ? "unnamed" : wait->name;
	wait->name = inquiry_text(inquiry, "%s %s%s%s", ends.protocol, *ends.own ? ends.own : unnamed,
				  *ends.other ? " to " : "", ends.other);
	if (!ends.peer)
		return;
	scoped_vec pid_vec others = { 0 };
	scoped_free char *peer = text_format("socket:[%" PRIu64 "]", ends.peer);
	found_file_vec same = open_files_find(&inquiry->open_files, peer);
	vec_each (found, &same)
		add_process(&others, found->process);
	/* Over TCP, data that would end the wait may be on its way. */
	if (text_equal(ends.protocol, "Unix") &&
	    syscall_descriptor_use(waiter->seen->call.kind) == USE_READ) {
		wait->ends_only_by_holder =
			descriptor_waits_without_limit(waiter->process->pid, own.descriptor);
		if (!wait->ends_only_by_holder)
			wait->detail = inquiry_text(inquiry, "perhaps with a timeout");
	}
	name_holders(inquiry, waiter, &others, "can use the other end",
		     same.count && open_files_may_miss(&inquiry->open_files, waiter->process->pid,
						       same.items[0].facts.owner),
		     wait);
}

struct file_lock {
	bool whole_file; /* flock's, which are apart from fcntl's */
	bool exclusive;
	uint64_t first, last;
};

static bool read_wanted_lock(const struct waiter *waiter, struct file_lock *wanted)
{
	const struct system_call *call = &waiter->seen->call;
	struct flock range;
	*wanted = (struct file_lock){ call->kind == CALL_flock, call->arguments[1] & LOCK_EX, 0, UINT64_MAX };
	if (wanted->whole_file)
		return true;
	/* Where a range that is counted from the file's offset or end began is no longer known. */
	if (!space_read(waiter_space(waiter), call->arguments[2], &range, sizeof range) ||
	    range.l_whence != SEEK_SET || range.l_len < 0)
		return false;
	*wanted = (struct file_lock){ false, range.l_type == F_WRLCK, (uint64_t)range.l_start,
				      range.l_len ? (uint64_t)range.l_start + (uint64_t)range.l_len - 1
						  : UINT64_MAX };
	return true;
}

/* /proc/locks would tell too, but reading it holds up every file lock on the machine. */
static bool holds_conflicting_lock(const struct found_file *found, const struct file_lock *wanted,
				   bool skips_posix, bool skips_others)
{
	for (const char *line = found->locks; (line = strstr(line, "\nlock:\t")); line++) {
		char family[16], mode[16], first[24], last[24];
		if (sscanf(line, " lock: %*s %15s %*s %15s %*s %*s %23s %23s", family, mode, first, last) !=
		    4)
			continue;
		bool is_posix = text_equal(family, "POSIX"),
		     same_family = wanted->whole_file ? text_equal(family, "FLOCK")
						      : is_posix || text_equal(family, "OFDLCK");
		if (same_family && !(is_posix ? skips_posix : skips_others) &&
		    (wanted->exclusive || text_equal(mode, "WRITE")) &&
		    strtoull(first, NULL, 10) <= wanted->last &&
		    (text_equal(last, "EOF") || strtoull(last, NULL, 10) >= wanted->first))
			return true;
	}
	return false;
}

static void explain_file_lock(struct inquiry *inquiry, const struct waiter *waiter, struct open_file own,
			      const char *link, struct snapshot_wait *wait)
{
	struct file_lock wanted;
	wait->kind = "file lock";
	if (!read_wanted_lock(waiter, &wanted))
		return;
	scoped_vec pid_vec others = { 0 };
	found_file_vec same = open_files_find(&inquiry->open_files, link);
	bool is_posix = !wanted.whole_file && (int)waiter->seen->call.arguments[1] == F_SETLKW;
	struct file_facts facts = open_file_facts(own);
	bool is_unsure = inquiry->open_files.ran_out_of_time;
	/* A lock is no obstacle to its owner: the process for a POSIX lock, and the open file for the others.
	 */
	vec_each (found, &same) {
		if (!*found->locks || !file_facts_match(found->facts, facts))
			continue;
		int shares = is_posix ? 0 : open_files_share_description(found->file, own);
		is_unsure |= shares < 0 && found->process == waiter->process->pid;
		if (holds_conflicting_lock(found, &wanted, is_posix && found->process == waiter->process->pid,
					   shares > 0))
			add_process(&others, found->process);
	}
	/* A lone thread that has inherited the lock cannot release it while it waits. */
	for (size_t i = 0; i < others.count && others.count > 1 && waiter->process->threads.count == 1; i++)
		if (others.items[i] == waiter->process->pid)
			others.items[i] = others.items[--others.count];
	wait->ends_only_by_holder =
		!open_files_may_miss(&inquiry->open_files, waiter->process->pid, geteuid());
	name_holders(inquiry, waiter, &others, "can release it", is_unsure, wait);
}

static bool is_lock_call(const struct system_call *call)
{
	return call->kind == CALL_flock ||
	       (call->kind == CALL_fcntl &&
		((int)call->arguments[1] == F_SETLKW || (int)call->arguments[1] == F_OFD_SETLKW));
}

static void explain_descriptor(struct inquiry *inquiry, const struct waiter *waiter, int descriptor,
			       enum descriptor_use use, struct snapshot_wait *wait)
{
	struct open_file own = { waiter->thread->tid, descriptor };
	scoped_free char *link = open_file_link(own);
	if (!link)
		return;
	wait->kind = text_starts(link, "/dev/pts/") || text_starts(link, "/dev/tty") ? "terminal" : "file";
	wait->name = snapshot_text(inquiry->snapshot, link);
	wait->descriptor = descriptor;
	if (is_lock_call(&waiter->seen->call))
		explain_file_lock(inquiry, waiter, own, link, wait);
	else if (text_starts(link, "socket:["))
		explain_socket(inquiry, waiter, own, link, wait);
	else if (use != USE_OTHER && open_file_facts(own).is_pipe)
		explain_pipe(inquiry, waiter, own, link, use, wait);
}

static void explain_set(struct inquiry *inquiry, const char *kind, size_t size, struct snapshot_wait *wait)
{
	wait->kind = kind;
	wait->detail = inquiry_text(inquiry, "%zu descriptor%s", size, size == 1 ? "" : "s");
}

static void explain_epoll(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	struct open_file set = { waiter->thread->tid, (int)waiter->seen->call.arguments[0] };
	size_t size = 0;
	wait->kind = "epoll set";
	if (open_files_count_watched(&inquiry->open_files, waiter->process->pid, set, &size))
		explain_set(inquiry, wait->kind, size, wait);
	wait->descriptor = set.descriptor;
}

/* Libraries put a timeout on one read by polling its descriptor first. */
static void explain_poll(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	const uint64_t *arguments = waiter->seen->call.arguments;
	struct pollfd only;
	if ((uint32_t)arguments[1] == 1 && space_read(waiter_space(waiter), arguments[0], &only, sizeof only))
		explain_descriptor(inquiry, waiter, only.fd,
				   only.events & POLLIN    ? USE_READ
				   : only.events & POLLOUT ? USE_WRITE
							   : USE_OTHER,
				   wait);
	else if ((uint32_t)arguments[1])
		explain_set(inquiry, "poll set", (uint32_t)arguments[1], wait);
}

static void explain_select(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	enum { DESCRIPTOR_LIMIT = 1 << 16 };
	const uint64_t *arguments = waiter->seen->call.arguments;
	size_t bits = MIN((uint32_t)arguments[0], DESCRIPTOR_LIMIT),
	       bytes = round_up(bits, CHAR_BIT) / CHAR_BIT, size = 0;
	uint8_t sets[3][DESCRIPTOR_LIMIT / CHAR_BIT] = { 0 };
	for (int i = 0; i < 3; i++)
		if (arguments[1 + i] && !space_read(waiter_space(waiter), arguments[1 + i], sets[i], bytes))
			return;
	size_t last = 0;
	for (size_t bit = 0; bit < bits; bit++) {
		if ((sets[0][bit / CHAR_BIT] | sets[1][bit / CHAR_BIT] | sets[2][bit / CHAR_BIT]) >>
			    bit % CHAR_BIT &
		    1) {
			size++;
			last = bit;
		}
	}
	if (size == 1)
		explain_descriptor(inquiry, waiter, (int)last,
				   sets[0][last / CHAR_BIT] >> last % CHAR_BIT & 1   ? USE_READ
				   : sets[1][last / CHAR_BIT] >> last % CHAR_BIT & 1 ? USE_WRITE
										     : USE_OTHER,
				   wait);
	else if (size)
		explain_set(inquiry, "select set", size, wait);
}

static void explain_open(struct inquiry *inquiry, const struct waiter *waiter, uint64_t address,
			 struct snapshot_wait *wait)
{
	char path[PATH_MAX] = "";
	space_read_some(waiter_space(waiter), address, path, sizeof path - 1);
	wait->kind = "file";
	wait->name = snapshot_text(inquiry->snapshot, path);
}

void descriptor_wait_explain(struct inquiry *inquiry, const struct waiter *waiter, struct snapshot_wait *wait)
{
	const struct system_call *call = &waiter->seen->call;
	enum descriptor_use use = syscall_descriptor_use(call->kind);
	bool polls = call->kind == CALL_poll || call->kind == CALL_ppoll,
	     selects = call->kind == CALL_select || call->kind == CALL_pselect6;
	if (use != USE_NONE)
		explain_descriptor(inquiry, waiter, (int)call->arguments[0], use, wait);
	else if (call->kind == CALL_epoll_wait || call->kind == CALL_epoll_pwait ||
		 call->kind == CALL_epoll_pwait2)
		explain_epoll(inquiry, waiter, wait);
	else if (polls)
		explain_poll(inquiry, waiter, wait);
	else if (selects)
		explain_select(inquiry, waiter, wait);
	else if (call->kind == CALL_open || call->kind == CALL_openat)
		explain_open(inquiry, waiter, call->arguments[call->kind == CALL_openat], wait);
	/* ppoll and pselect are how a program waits for a signal too. */
	if (polls || selects)
		wait->ends_only_by_holder &= call->kind == CALL_poll
						     ? (int)call->arguments[2] < 0
						     : call->kind == CALL_select && !call->arguments[4];
}
