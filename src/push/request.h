/* One profile, ready for Pyroscope's /ingest. */
#pragma once

#include "base/vec.h"

struct push_request {
	char *query;
	char *body;
	size_t body_bytes;
};

typedef VEC(struct push_request) push_request_vec;

static inline void push_request_deinit(struct push_request *request)
{
	free(request->query);
	free(request->body);
}
