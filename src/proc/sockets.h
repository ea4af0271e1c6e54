/* A socket's two ends, by its inode, from the tables of its process's network namespace. */
#pragma once

#include "base/table.h"
#include "proc/process.h"

enum { SOCKET_END_BYTES = 128 };

struct socket_ends {
	const char *protocol;                                /* "TCP", "UDP" or "Unix" */
	char own[SOCKET_END_BYTES], other[SOCKET_END_BYTES]; /* addresses, or "" */
	uint64_t peer; /* the inode of the other end, if that is on this machine; or 0 */
};

/* Start it zeroed. It keeps the tables of the namespace that was last asked about. */
struct sockets {
	uint64_t namespace;
	struct table by_inode, by_ends;
};

void sockets_deinit(struct sockets *sockets);

must_check bool sockets_find(struct sockets *sockets, pid_t pid, uint64_t inode, struct socket_ends *ends);
