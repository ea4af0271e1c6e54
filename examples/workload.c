/* A toy server for scripts/demo: two threads sort, one compresses, and one waits in vain for work. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <zlib.h>

#define STEP __attribute__((noinline)) static

enum { RECORDS = 20000, RECORD_BYTES = 16 };

static int compare_keys(const void *left, const void *right)
{
	return (*(const int *)left > *(const int *)right) - (*(const int *)left < *(const int *)right);
}

STEP void load_keys(int *keys, unsigned *seed)
{
	for (int i = 0; i < RECORDS; i++)
		keys[i] = rand_r(seed);
}

STEP size_t format_reply(const int *keys, char *reply)
{
	size_t length = 0;
	for (int i = 0; i < RECORDS; i++)
		length += (size_t)snprintf(reply + length, RECORD_BYTES, "%d\n", keys[i]);
	return length;
}

STEP size_t answer_query(char *reply, unsigned *seed)
{
	int keys[RECORDS];
	load_keys(keys, seed);
	qsort(keys, RECORDS, sizeof *keys, compare_keys);
	return format_reply(keys, reply);
}

STEP void *serve(void *archives)
{
	static _Thread_local char reply[RECORDS * RECORD_BYTES], packed[RECORDS * RECORD_BYTES];
	prctl(PR_SET_NAME, archives ? "archiver" : "query");
	for (unsigned seed = 1;; usleep(archives ? 40000 : 3000)) {
		size_t length = answer_query(reply, &seed);
		if (archives)
			compress((Bytef *)packed, &(uLongf){ sizeof packed }, (const Bytef *)reply, length);
	}
}

int main(void)
{
	pthread_t thread;
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, serve, i ? NULL : &thread);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	puts("ready");
	fflush(stdout);
	return poll(NULL, 0, -1);
}
