/*
 * Threads that wait for locks: lock_waits SCENE. Each is named after its part. A scene that ends in "cycle"
 * is a deadlock of "left" and "right", with "bystander" behind it.
 */
#include "target.h"

#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t first_lock, second_lock, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER, index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold;
static sem_t tickets;
static pthread_t left_thread;
static const char *scene;

static int in_scene(const char *word)
{
	return strstr(scene, word) != NULL;
}

static pthread_t start_named(void *(*body)(void *), const char *name)
{
	pthread_t thread = start_thread(body, NULL);
	pthread_setname_np(thread, name);
	return thread;
}

NAMED static void *left(void *unused)
{
	pthread_mutex_lock(&first_lock);
	pthread_barrier_wait(&both_hold);
	if (in_scene("rwlock"))
		pthread_rwlock_rdlock(&table_lock);
	else if (in_scene("timed"))
		pthread_mutex_timedlock(&second_lock, &(struct timespec){ .tv_sec = time(NULL) + 1000 });
	else
		pthread_mutex_lock(&second_lock);
	return unused;
}

NAMED static void *right(void *unused)
{
	pthread_mutex_lock(&second_lock);
	pthread_rwlock_wrlock(&table_lock);
	pthread_barrier_wait(&both_hold);
	if (in_scene("join"))
		pthread_join(left_thread, NULL);
	else
		pthread_mutex_lock(&first_lock);
	return unused;
}

NAMED static void *bystander(void *unused)
{
	if (in_scene("rwlock"))
		pthread_rwlock_wrlock(&table_lock);
	else
		pthread_mutex_lock(&first_lock);
	return unused;
}

NAMED static void *consumer(void *unused)
{
	for (pthread_mutex_lock(&guard);;)
		pthread_cond_wait(&has_work, &guard);
	return unused;
}

NAMED static void *ticket_taker(void *unused)
{
	sem_wait(&tickets);
	return unused;
}

NAMED static void *indexer(void *unused)
{
	pthread_rwlock_wrlock(&index_lock);
	return unused;
}

NAMED static void *leaver(void *unused)
{
	pthread_mutex_lock(&first_lock);
	return unused;
}

NAMED static void *twice(void *unused)
{
	pthread_mutex_lock(&second_lock);
	pthread_mutex_lock(&second_lock);
	return unused;
}

/* It is woken with the mutex held by a thread that then waits for its end. */
NAMED static void *sleeper_left(void *unused)
{
	pthread_mutex_lock(&guard);
	pthread_barrier_wait(&both_hold);
	pthread_cond_wait(&has_work, &guard);
	return unused;
}

NAMED static void *waker_right(void *unused)
{
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&guard);
	pthread_cond_signal(&has_work);
	pthread_join(left_thread, NULL);
	return unused;
}

/* The child takes the lock, and the parent waits for it. */
static void share_with_child(pthread_mutexattr_t *kind)
{
	pthread_mutex_t *lock =
		mmap(NULL, sizeof *lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ends[2];
	if (lock == MAP_FAILED || pthread_mutex_init(lock, kind) || pipe(ends))
		exit(2);
	if (!fork() && !pthread_mutex_lock(lock) && write(ends[1], "", 1) == 1)
		sleeper(NULL);
	if (read(ends[0], &(char){ 0 }, 1) == 1)
		ready();
	pthread_mutex_lock(lock);
}

NAMED static void *printer(void *unused)
{
	fputs("never\n", stderr);
	return unused;
}

/* Takes the two locks in either order, but backs off before that could block. */
NAMED static void *contend(void *unused)
{
	for (unsigned round = 0;; round++) {
		pthread_mutex_t *one = round % 2 ? &first_lock : &second_lock,
				*other = round % 2 ? &second_lock : &first_lock;
		pthread_mutex_lock(one);
		if (!pthread_mutex_trylock(other))
			pthread_mutex_unlock(other);
		if (round % 16 == 0)
			usleep(10);
		pthread_mutex_unlock(one);
	}
	return unused;
}

static void start_others(void)
{
	sem_init(&tickets, 0, 0);
	pthread_rwlock_rdlock(&index_lock);
	flockfile(stderr);
	pthread_join(start_thread(leaver, NULL), NULL);
	for (int i = 0; i < 3; i++)
		start_named(consumer, "consumer");
	start_named(ticket_taker, "ticket_taker");
	start_named(indexer, "indexer");
	start_named(bystander, "bystander");
	start_named(twice, "twice");
	start_named(printer, "printer");
}

int main(int count, char **arguments)
{
	scene = arguments[count - 1];
	pthread_mutexattr_t kind;
	pthread_mutexattr_init(&kind);
	pthread_mutexattr_settype(&kind, in_scene("recursive")    ? PTHREAD_MUTEX_RECURSIVE
					 : in_scene("errorcheck") ? PTHREAD_MUTEX_ERRORCHECK
								  : PTHREAD_MUTEX_NORMAL);
	pthread_mutexattr_setrobust(&kind, in_scene("robust") ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
	pthread_mutexattr_setpshared(&kind,
				     in_scene("shared") ? PTHREAD_PROCESS_SHARED : PTHREAD_PROCESS_PRIVATE);
	pthread_mutex_init(&second_lock, &kind);
	/* The kernel itself refuses a cycle in which every lock inherits priority. */
	pthread_mutexattr_setprotocol(&kind,
				      in_scene("inheriting") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
	pthread_mutex_init(&first_lock, &kind);
	pthread_barrier_init(&both_hold, NULL, 3);
	if (in_scene("others")) {
		start_others();
	} else if (in_scene("with child")) {
		share_with_child(&kind);
	} else if (in_scene("woken")) {
		left_thread = start_named(sleeper_left, "left");
		start_named(waker_right, "right");
		pthread_barrier_wait(&both_hold);
	} else if (in_scene("healthy")) {
		for (int i = 0; i < 6; i++)
			start_named(contend, "contend");
	} else {
		left_thread = start_named(left, "left");
		start_named(right, "right");
		pthread_barrier_wait(&both_hold);
		start_named(bystander, "bystander");
	}
	ready();
	await_nudge();
	_exit(0);
}
