#include "heap/hooks/sole_hold.h"

#include <pthread.h>

int64_t hold_process_alone(struct holder *holder, enum hold_scope scope,
			   void (*work)(struct hold *hold, void *context), void *context)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&turn);
	int64_t pause_ns = hold_process(holder, scope, work, context);
	pthread_mutex_unlock(&turn);
	return pause_ns;
}
