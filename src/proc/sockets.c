#include "proc/sockets.h"

#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>

enum { TABLE_LIMIT_BYTES = 32 << 20 };

void sockets_deinit(struct sockets *sockets)
{
	table_deinit(&sockets->by_inode);
	table_deinit(&sockets->by_ends);
}

/* From "0100007F:1F90": 32-bit words in the CPU's order, and a port. An IPv4 address within IPv6 is shown as
 * such. */
static void format_end(const char *field, char text[SOCKET_END_BYTES])
{
	enum { WORD_DIGITS = 8 };
	struct in6_addr address = { 0 };
	size_t words = MIN(strcspn(field, ":") / WORD_DIGITS, COUNT_OF(address.s6_addr32));
	for (size_t i = 0; i < words; i++) {
		char digits[WORD_DIGITS + 1] = "";
		memcpy(digits, field + i * WORD_DIGITS, WORD_DIGITS);
		address.s6_addr32[i] = (uint32_t)strtoul(digits, NULL, 16);
	}
	bool is_ipv4 = words == 1 || IN6_IS_ADDR_V4MAPPED(&address);
	char host[INET6_ADDRSTRLEN] = "";
	inet_ntop(is_ipv4 ? AF_INET : AF_INET6, address.s6_addr32 + (is_ipv4 && words > 1 ? 3 : 0), host,
		  sizeof host);
	unsigned long port = strchr(field, ':') ? strtoul(strchr(field, ':') + 1, NULL, 16) : 0;
	*text = 0;
	if (port)
		snprintf(text, SOCKET_END_BYTES, is_ipv4 ? "%s:%lu" : "[%s]:%lu", host, port);
}

static char *key_of(const char *protocol, const char *own, const char *other)
{
	return text_format("%s %s %s", protocol, own, other);
}

static void load_table(struct sockets *sockets, pid_t pid, const char *name, const char *protocol)
{
	enum { OWN = 1, OTHER = 2, INODE = 9 };
	scoped_free char *path = text_format("/proc/%d/net/%s", pid, name);
	scoped_free char *text = file_read_text(AT_FDCWD, path, TABLE_LIMIT_BYTES);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *fields[INODE + 1], *position = NULL;
		for (int i = 0; i <= INODE; i++)
			fields[i] = strtok_r(i ? NULL : line, " ", &position);
		uint64_t inode = fields[INODE] ? strtoull(fields[INODE], NULL, 10) : 0;
		if (!inode)
			continue;
		struct socket_ends *ends = table_put(&sockets->by_inode, &inode, sizeof inode, NULL);
		ends->protocol = protocol;
		format_end(fields[OWN], ends->own);
		format_end(fields[OTHER], ends->other);
		scoped_free char *key = key_of(protocol, ends->own, ends->other);
		*(uint64_t *)table_put(&sockets->by_ends, key, strlen(key), NULL) = inode;
	}
}

static bool find_internet(struct sockets *sockets, pid_t pid, int namespace, uint64_t inode,
			  struct socket_ends *ends)
{
	struct stat status;
	if (fstat(namespace, &status))
		return false;
	if (sockets->namespace != status.st_ino) {
		sockets_deinit(sockets);
		*sockets =
			(struct sockets){ status.st_ino, TABLE_OF(struct socket_ends), TABLE_OF(uint64_t) };
		load_table(sockets, pid, "tcp", "TCP");
		load_table(sockets, pid, "tcp6", "TCP");
		load_table(sockets, pid, "udp", "UDP");
		load_table(sockets, pid, "udp6", "UDP");
	}
	uint32_t id = table_find(&sockets->by_inode, &inode, sizeof inode);
	if (id == NO_ID)
		return false;
	*ends = *(const struct socket_ends *)table_value(&sockets->by_inode, id);
	scoped_free char *key = key_of(ends->protocol, ends->other, ends->own);
	id = *ends->other ? table_find(&sockets->by_ends, key, strlen(key)) : NO_ID;
	ends->peer = id == NO_ID ? 0 : *(const uint64_t *)table_value(&sockets->by_ends, id);
	return true;
}

/* Only netlink tells a Unix socket's peer, and only from within its namespace, which root may enter. */
static int open_diagnostics(int namespace)
{
	scoped_fd own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	bool entered = own >= 0 && setns(own, CLONE_NEWNET) == 0 && setns(namespace, CLONE_NEWNET) == 0;
	int diagnostics = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
	if (entered)
		setns(own, CLONE_NEWNET);
	return diagnostics;
}

static bool ask_unix(int diagnostics, uint64_t inode, char name[SOCKET_END_BYTES], uint64_t *peer)
{
	struct {
		struct nlmsghdr header;
		struct unix_diag_req body;
	} request = { { sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		      { AF_UNIX, .udiag_ino = (uint32_t)inode,
			.udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER, .udiag_cookie = { ~0U, ~0U } } };
	struct {
		struct nlmsghdr header;
		struct unix_diag_msg body;
		uint32_t attributes[128];
	} reply;
	ssize_t size = send(diagnostics, &request, sizeof request, 0) < 0
			       ? -1
			       : recv(diagnostics, &reply, sizeof reply, 0);
	size_t end = (size_t)size - offsetof(__typeof__(reply), attributes);
	if (size < 0 || end > sizeof reply.attributes || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	for (size_t at = 0; at + sizeof(struct rtattr) < end;) {
		struct rtattr attribute;
		const char *bytes = (const char *)reply.attributes + at + sizeof attribute;
		memcpy(&attribute, bytes - sizeof attribute, sizeof attribute);
		int length = (int)MIN(attribute.rta_len, end - at) - (int)sizeof attribute;
		if (attribute.rta_type == UNIX_DIAG_PEER)
			*peer = reply.attributes[at / sizeof(uint32_t) + 1];
		/* An abstract name begins with a NUL. */
		if (attribute.rta_type == UNIX_DIAG_NAME && length > 0)
			snprintf(name, SOCKET_END_BYTES, "%c%.*s", *bytes ? *bytes : '@', length - 1,
				 bytes + 1);
		at += round_up(MAX(attribute.rta_len, sizeof attribute), sizeof(uint32_t));
	}
	return true;
}

bool sockets_find(struct sockets *sockets, pid_t pid, uint64_t inode, struct socket_ends *ends)
{
	scoped_free char *path = text_format("/proc/%d/ns/net", pid);
	scoped_fd namespace = open(path, O_RDONLY | O_CLOEXEC);
	if (find_internet(sockets, pid, namespace, inode, ends))
		return true;
	scoped_fd diagnostics = open_diagnostics(namespace);
	*ends = (struct socket_ends){ .protocol = "Unix" };
	if (!ask_unix(diagnostics, inode, ends->own, &ends->peer))
		return false;
	if (ends->peer)
		ask_unix(diagnostics, ends->peer, ends->other, &(uint64_t){ 0 });
	return true;
}
