/* Sending requests with the curl program, which brings TLS and proxies and leaves the static binary whole. */
#pragma once

#include "push/credentials.h"
#include "push/request.h"

/* Starting curl costs more than many small requests do. */
enum { CURL_BATCH_LIMIT = 32 };

struct curl_outcome {
	/* HTTP's status for each request that was tried, or 0 for no answer. curl stops at any from 400, and
	 * at 0. */
	int statuses[CURL_BATCH_LIMIT];
	size_t tried;
	/* Of the last. */
	int64_t retry_after_ns;
	struct error why; /* there was no answer */
};

/* Gives, to be freed, the address of /ingest on the server that the user has named. */
must_check bool ingest_url_parse(const char *text, char **url, struct error *err);

/* Posts as many of the requests as it can, in order. curl is killed at `deadline_ns`, which may change
 * meanwhile. */
struct curl_outcome curl_post(const char *url, const struct credentials *credentials,
			      const push_request_vec *requests, const _Atomic int64_t *deadline_ns);
