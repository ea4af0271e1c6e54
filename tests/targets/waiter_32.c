/* A 32-bit program with no libc: works and waits until a nudge, and exits with 1 if a wait fails. */
enum { CALL_EXIT = 1, CALL_WRITE = 4, CALL_POLL = 168, CALL_EPOLL_WAIT = 256, CALL_EPOLL_CREATE = 329 };

static long call(long number, long a, const void *b, long c, long d)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c), "S"(d) : "memory");
	return number;
}

void _start(void);

void _start(void)
{
	struct {
		int fd;
		short wanted, found;
	} input = { 0, 1, 0 };
	long epoll = call(CALL_EPOLL_CREATE, 0, 0, 0, 0), failed = 0;
	call(CALL_WRITE, 1, "ready\n", 6, 0);
	while (!failed && !call(CALL_POLL, (long)&input, (void *)1, 0, 0)) {
		for (volatile int i = 0; i < 200000; i++)
			continue;
		failed = call(CALL_EPOLL_WAIT, epoll, &input, 1, 1) != 0;
	}
	call(CALL_EXIT, failed, 0, 0, 0);
}
