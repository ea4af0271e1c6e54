/*
 * Repeats one kind of call that a stop disturbs, until a nudge. Exits with 1 as soon as one fails, and with
 * 77 if it cannot be made here. Given a second argument, it says "ready" as calls complete.
 */
#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static const struct timespec constant = { 0, 20000 };
static int sockets[2];

static bool constant_ppoll(void)
{
	return syscall(SYS_ppoll, NULL, 0, &constant, NULL, 8) == 0;
}

static bool constant_pselect(void)
{
	return syscall(SYS_pselect6, 0, NULL, NULL, NULL, &constant, NULL) == 0;
}

static bool constant_sleep(void)
{
	return syscall(SYS_nanosleep, &constant, &constant) == 0;
}

static bool sticky_select(void)
{
	personality(STICKY_TIMEOUTS);
#ifdef SYS_select
	return syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){ 0, 20 }) == 0;
#else
	return select(0, NULL, NULL, NULL, &(struct timeval){ 0, 20 }) == 0;
#endif
}

static bool i386_epoll_wait(void)
{
	static int epoll;
	long result = 256;
	epoll = epoll ? epoll : (int)syscall(SYS_epoll_create1, 0);
	burn(100000);
#ifdef __x86_64__
	__asm__ volatile("int $0x80"
			 : "+a"(result)
			 : "b"(epoll), "c"(0), "d"(1), "S"(1)
			 : "r8", "r9", "r10", "r11", "memory");
#endif
	return result == 0;
}

NAMED static bool allocate_shared(void)
{
	int fd = memfd_create("touchy", 0);
	errno = posix_fallocate(fd, 0, 32 << 20);
	return !errno && close(fd) == 0;
}

NAMED static bool verify_program(void)
{
	enum { LENGTH = 5000 };
	static struct bpf_insn code[LENGTH];
	for (int i = 0; i < LENGTH; i++)
		code[i].code = i + 1 < LENGTH ? BPF_ALU64 | BPF_MOV | BPF_K : BPF_JMP | BPF_EXIT;
	union bpf_attr load;
	memset(&load, 0, sizeof load);
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insn_cnt = LENGTH;
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "MIT";
	return close((int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load)) == 0;
}

static void *send_bursts(void *unused)
{
	for (;; usleep(100))
		for (int i = 0; i < 8; i++)
			send(sockets[1], "x", 1, 0);
	return unused;
}

static bool receive_batch(void)
{
	enum { BATCH = 32 };
	char byte;
	struct iovec buffer = { &byte, 1 };
	struct mmsghdr messages[BATCH];
	if (!sockets[0] && socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) == 0)
		start_thread(send_bursts, NULL);
	for (int i = 0; i < BATCH; i++)
		messages[i] = (struct mmsghdr){ .msg_hdr = { .msg_iov = &buffer, .msg_iovlen = 1 } };
	burn(100000);
	return recvmmsg(sockets[0], messages, BATCH, 0, NULL) > 0;
}

static bool receive_batch_with_timeout(void)
{
	setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 100, 0 }, sizeof(struct timeval));
	return receive_batch();
}

#define WAY(function)                                                                                        \
	{                                                                                                    \
#function, function                                                                          \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		bool (*call)(void);
	} ways[] = { WAY(constant_ppoll), WAY(constant_pselect), WAY(constant_sleep),
		     WAY(sticky_select),  WAY(i386_epoll_wait),  WAY(allocate_shared),
		     WAY(verify_program), WAY(receive_batch),    WAY(receive_batch_with_timeout) };
	size_t way = 0;
	while (way < sizeof ways / sizeof *ways && argc > 1 && strcmp(ways[way].name, argv[1]) != 0)
		way++;
	if (way == sizeof ways / sizeof *ways || !ways[way].call())
		return 77;
	ready();
	for (long calls = 0; !is_nudged(); calls++) {
		if (!ways[way].call()) {
			perror(ways[way].name);
			return 1;
		}
		if (calls % 20 == 0 && argc > 2)
			ready();
	}
}
