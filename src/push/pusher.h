/* A bounded queue of requests, and a thread that sends them, so that no server can hold up a capture. */
#pragma once

#include "push/credentials.h"
#include "push/request.h"

struct pusher;

typedef void push_logger(const char *format, ...) printf_like(1);

/* NULL on failure. Both arguments must outlive it. `log` is called from either thread. */
struct pusher *pusher_start(const char *url, struct credentials *credentials, push_logger *log,
			    struct error *err);

/* Takes over the requests, and leaves the list empty. The oldest make room if need be. */
void pusher_add(struct pusher *pusher, push_request_vec *requests);

/* Gives what is queued a few more seconds, logs the totals and frees the pusher. False if all were dropped.
 */
bool pusher_finish(struct pusher *pusher);
