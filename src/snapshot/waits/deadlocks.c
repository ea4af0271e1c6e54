#include "snapshot/waits/deadlocks.h"

#include "base/text.h"

struct node {
	struct snapshot_thread *thread;
	struct node
		*next; /* its holder, or the first thread of that process; NULL once it is known to be free */
	struct node *first;           /* of its own process */
	VEC(struct node *) waiters;   /* for this thread */
	VEC(struct node *) outsiders; /* of a process's first thread: those that wait for the process */
	size_t walk;                  /* from 1: the first walk that came to it */
};

typedef VEC(struct node *) node_list;

static struct node *find(const struct table *nodes, pid_t id)
{
	uint32_t found = table_find(nodes, &id, sizeof id);
	return found == NO_ID ? NULL : *(struct node **)table_value(nodes, found);
}

static void link_to_holders(const struct snapshot *snapshot, struct node *nodes)
{
	scoped_table threads = TABLE_OF(struct node *);
	scoped_table processes = TABLE_OF(struct node *);
	struct node *end = nodes;
	vec_each (process, &snapshot->processes) {
		struct node *first = end;
		if (process->is_whole)
			*(struct node **)table_put(&processes, &process->pid, sizeof(pid_t), NULL) = first;
		vec_each (thread, &process->threads) {
			*end = (struct node){ thread, .first = first };
			*(struct node **)table_put(&threads, &thread->tid, sizeof(pid_t), NULL) = end++;
		}
	}
	for (struct node *node = nodes; node < end; node++) {
		const struct snapshot_wait *wait = &node->thread->wait;
		if (!wait->holder || !wait->ends_only_by_holder ||
		    !(node->next = find(wait->holder_is_process ? &processes : &threads, wait->holder)))
			continue;
		if (wait->holder_is_process)
			vec_push(&node->next->outsiders, node);
		else
			vec_push(&node->next->waiters, node);
	}
}

static void set_free(node_list *freed, struct node *node)
{
	if (node->next)
		vec_push(freed, node);
	node->next = NULL;
}

/* Whoever waits for a thread that can go on may go on too. What is left is stuck for good. */
static void spread_freedom(struct node *nodes, size_t count)
{
	scoped_vec node_list freed = { 0 };
	for (size_t i = 0; i < count; i++)
		if (!nodes[i].next)
			vec_push(&freed, &nodes[i]);
	while (freed.count) {
		struct node *node = freed.items[--freed.count];
		vec_each (waiter, &node->waiters)
			set_free(&freed, *waiter);
		vec_each (outsider, &node->first->outsiders)
			set_free(&freed, *outsider);
		vec_deinit(&node->first->outsiders);
	}
}

static void add_cycle(struct snapshot *snapshot, struct node *member)
{
	vec_push(&snapshot->deadlocks, (struct snapshot_deadlock){ 0 });
	struct node *first = member;
	for (struct node *node = member->next; node && node != member; node = node->next)
		first = MIN(first, node);
	for (struct node *node = first; node && !node->thread->in_cycle; node = node->next) {
		node->thread->in_cycle = true;
		node->thread->deadlock = snapshot->deadlocks.count;
		vec_push(&vec_last(&snapshot->deadlocks).cycle, node->thread);
	}
}

/* Silence would pass for "no deadlock". A cycle needs waits for two different locks. */
static void note_ownerless_locks(struct snapshot *snapshot)
{
	vec_each (process, &snapshot->processes) {
		uint64_t first = 0;
		vec_each (thread, &process->threads) {
			const struct snapshot_wait *wait = &thread->wait;
			if (!wait->kind || !text_equal(wait->kind, "Lock") || wait->until_deadline ||
			    wait->timeout_ns != NO_TIMEOUT)
				continue;
			if (first && first != wait->address) {
				profile_add_note(&snapshot->names,
						 "threads wait for different Locks, and may be deadlocked; "
						 "Python does not record who holds a Lock");
				return;
			}
			first = wait->address;
		}
	}
}

void snapshot_find_deadlocks(struct snapshot *snapshot)
{
	size_t count = 0;
	vec_each (process, &snapshot->processes)
		count += process->threads.count;
	scoped_free struct node *nodes = allocate(count, sizeof *nodes);
	link_to_holders(snapshot, nodes);
	spread_freedom(nodes, count);
	for (size_t i = 0; i < count; i++) {
		struct node *end = &nodes[i];
		for (; end->next && !end->walk; end = end->next)
			end->walk = i + 1;
		if (end->walk == i + 1)
			add_cycle(snapshot, end);
		for (struct node *node = &nodes[i]; node->next && !node->thread->deadlock;
		     node = node->next) {
			node->thread->deadlock = end->thread->deadlock;
			snapshot->deadlocks.items[end->thread->deadlock - 1].behind++;
		}
		vec_deinit(&nodes[i].waiters);
		vec_deinit(&nodes[i].outsiders);
	}
	note_ownerless_locks(snapshot);
}
