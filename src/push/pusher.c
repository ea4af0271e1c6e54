#include "push/pusher.h"

#include "base/clock.h"
#include "base/priority.h"
#include "base/random.h"
#include "base/worker.h"
#include "push/curl.h"

#include <stdatomic.h>
#include <sys/prctl.h>

#define FIRST_BACK_OFF_NS (250 * MILLISECOND)
#define BACK_OFF_LIMIT_NS (60 * SECOND)
#define FINISHING_NS (5 * SECOND)

enum { QUEUE_LIMIT_BYTES = 16 << 20, REQUEST_OVERHEAD_BYTES = 256 };

enum {
	STATUS_REDIRECTS = 300,
	STATUS_CLIENT_ERRORS = 400,
	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_TIMEOUT = 408,
	STATUS_TOO_MANY = 429,
	STATUS_SERVER_ERRORS = 500
};

struct pusher {
	const char *url;
	struct credentials *credentials;
	push_logger *log;
	pthread_t thread;
	_Atomic int64_t deadline_ns; /* NEVER until the capture has ended */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	push_request_vec queue; /* oldest first, without those that are being sent */
	size_t queued_bytes;
	size_t pushed, refused, crowded_out;
	int64_t back_off_ns, due_ns;
	int64_t allowed_ns; /* before which the server has asked for no request */
	uint64_t random;
	/* So that a lasting trouble is logged once. */
	struct error trouble;
	bool is_full;
};

static size_t bytes_of(const struct push_request *request)
{
	return request->body_bytes + strlen(request->query) + REQUEST_OVERHEAD_BYTES;
}

/* Moves the first few, which stay in order, to the end of `to`. */
static void move_first(push_request_vec *from, size_t count, push_request_vec *to)
{
	for (size_t i = 0; i < count; i++)
		vec_push(to, from->items[i]);
	if (count)
		memmove(from->items, from->items + count, (from->count -= count) * sizeof *from->items);
}

static void drop_first(struct pusher *pusher, push_request_vec *requests, size_t count)
{
	scoped_vec push_request_vec dropped = { 0 };
	move_first(requests, count, &dropped);
	vec_each (request, &dropped) {
		pusher->queued_bytes -= bytes_of(request);
		push_request_deinit(request);
	}
}

/* Sending it again would get the same answer. A redirect is one, since a token must not follow it. */
static bool is_refusal(int status)
{
	return status && status < STATUS_SERVER_ERRORS && status != STATUS_TIMEOUT &&
	       status != STATUS_TOO_MANY;
}

static const char *advice_for(int status)
{
	if (!is_refusal(status))
		return "it will be tried again";
	if (status < STATUS_CLIENT_ERRORS)
		return "that profile is dropped, since redirects are not followed; give the final URL";
	return status == STATUS_UNAUTHORIZED || status == STATUS_FORBIDDEN
		       ? "that profile is dropped; check PIDPROF_PUSH_TOKEN, PIDPROF_PUSH_USER and "
			 "PIDPROF_PUSH_TENANT"
		       : "that profile is dropped; check the URL, and the server's log";
}

static void log_trouble(struct pusher *pusher, int status, const struct error *no_answer)
{
	struct error why = *no_answer, trouble;
	if (status)
		error_set(&why, "the server answered with status %d", status);
	/* curl's messages differ in their times. */
	error_set(&trouble, "%.*s", (int)strcspn(why.text, ")"), why.text);
	if (strcmp(trouble.text, pusher->trouble.text) != 0)
		pusher->log("cannot push: %s; %s", why.text, advice_for(status));
	pusher->trouble = trouble;
}

static void back_off(struct pusher *pusher, int status, int64_t retry_after_ns)
{
	/* Jittered, or a fleet would come back at one instant. */
	int64_t back_off_ns = pusher->back_off_ns =
		MIN(MAX(2 * pusher->back_off_ns, FIRST_BACK_OFF_NS), BACK_OFF_LIMIT_NS);
	pusher->due_ns =
		clock_now() + back_off_ns + (int64_t)random_below(&pusher->random, (uint64_t)back_off_ns / 2);
	pusher->allowed_ns = retry_after_ns              ? clock_now() + retry_after_ns
			     : status == STATUS_TOO_MANY ? pusher->due_ns
							 : 0;
}

/* Leaves in the batch what must be sent again. */
static void note_outcome(struct pusher *pusher, const struct curl_outcome *outcome, push_request_vec *batch)
{
	bool is_well = true;
	for (const int *status = outcome->statuses; status < outcome->statuses + outcome->tried; status++) {
		bool accepted = *status && *status < STATUS_REDIRECTS;
		is_well &= accepted;
		if (!accepted)
			log_trouble(pusher, *status, &outcome->why);
		if (!accepted && !is_refusal(*status)) {
			back_off(pusher, *status, outcome->retry_after_ns);
			return;
		}
		*(accepted ? &pusher->pushed : &pusher->refused) += 1;
		pusher->back_off_ns = 0;
		drop_first(pusher, batch, 1);
	}
	if (!is_well)
		return;
	if (*pusher->trouble.text)
		pusher->log("pushing works again; %zu dropped so far", pusher->refused + pusher->crowded_out);
	*pusher->trouble.text = 0;
	pusher->is_full = false;
}

static void send_batch(struct pusher *pusher)
{
	push_request_vec batch = { 0 };
	move_first(&pusher->queue, MIN(pusher->queue.count, CURL_BATCH_LIMIT), &batch);
	pthread_mutex_unlock(&pusher->lock);
	credentials_refresh(pusher->credentials);
	struct curl_outcome outcome =
		curl_post(pusher->url, pusher->credentials, &batch, &pusher->deadline_ns);
	pthread_mutex_lock(&pusher->lock);
	note_outcome(pusher, &outcome, &batch);
	move_first(&pusher->queue, pusher->queue.count, &batch);
	vec_deinit(&pusher->queue);
	pusher->queue = batch;
}

static void *run(void *argument)
{
	struct pusher *pusher = argument;
	pthread_setname_np(pthread_self(), "pidprof pusher");
	priority_leave_to_sampler();
	/* curl talks to the network, and must not inherit a service's right to trace. */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	pthread_mutex_lock(&pusher->lock);
	for (;;) {
		int64_t now_ns = clock_now(),
			due_ns = pusher->queue.count ? MAX(now_ns, MAX(pusher->due_ns, pusher->allowed_ns))
						     : NEVER;
		struct timespec due = timespec_of(due_ns);
		if (pusher->deadline_ns != NEVER && due_ns >= pusher->deadline_ns)
			break;
		if (due_ns == now_ns)
			send_batch(pusher);
		else
			pthread_cond_timedwait(&pusher->changed, &pusher->lock, &due);
	}
	pthread_mutex_unlock(&pusher->lock);
	return NULL;
}

static void destroy(struct pusher *pusher)
{
	drop_first(pusher, &pusher->queue, pusher->queue.count);
	vec_deinit(&pusher->queue);
	pthread_cond_destroy(&pusher->changed);
	pthread_mutex_destroy(&pusher->lock);
	free(pusher);
}

struct pusher *pusher_start(const char *url, struct credentials *credentials, push_logger *log,
			    struct error *err)
{
	struct pusher *pusher = allocate(1, sizeof *pusher);
	*pusher = (struct pusher){ url, credentials, log, .deadline_ns = NEVER,
				   .random = (uint64_t)clock_now() };
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&pusher->changed, &attributes);
	pthread_condattr_destroy(&attributes);
	pthread_mutex_init(&pusher->lock, NULL);
	if (worker_start(&pusher->thread, run, pusher, err))
		return pusher;
	destroy(pusher);
	return NULL;
}

void pusher_add(struct pusher *pusher, push_request_vec *requests)
{
	pthread_mutex_lock(&pusher->lock);
	size_t older = pusher->queue.count, excess = 0;
	vec_each (request, requests)
		pusher->queued_bytes += bytes_of(request);
	move_first(requests, requests->count, &pusher->queue);
	for (size_t bytes = pusher->queued_bytes; bytes > QUEUE_LIMIT_BYTES && excess < older;)
		bytes -= bytes_of(&pusher->queue.items[excess++]);
	drop_first(pusher, &pusher->queue, excess);
	pusher->crowded_out += excess;
	if (excess && !pusher->is_full)
		pusher->log("%d MiB of profiles wait to be pushed; the oldest are dropped",
			    QUEUE_LIMIT_BYTES >> 20);
	pusher->is_full |= excess > 0;
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);
}

bool pusher_finish(struct pusher *pusher)
{
	pthread_mutex_lock(&pusher->lock);
	pusher->deadline_ns = clock_now() + FINISHING_NS;
	/* It is the last chance, so the back-off begins anew, and from a step that leaves only a few tries.
	 */
	pusher->due_ns = 0;
	pusher->back_off_ns = MIN(pusher->back_off_ns, 2 * FIRST_BACK_OFF_NS);
	pthread_cond_signal(&pusher->changed);
	pthread_mutex_unlock(&pusher->lock);
	pthread_join(pusher->thread, NULL);
	size_t pushed = pusher->pushed, dropped = pusher->refused + pusher->crowded_out + pusher->queue.count;
	if (dropped)
		pusher->log("pushed %zu profile%s, and dropped %zu: %zu refused, %zu for lack of room, %zu "
			    "unsent at the end",
			    pushed, pushed == 1 ? "" : "s", dropped, pusher->refused, pusher->crowded_out,
			    pusher->queue.count);
	else if (pushed)
		pusher->log("pushed %zu profile%s", pushed, pushed == 1 ? "" : "s");
	destroy(pusher);
	return pushed || !dropped;
}
