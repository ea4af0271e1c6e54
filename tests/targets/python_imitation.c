/* Just enough of Python 3.7 for its main thread to hold the GIL, for C libraries that no Python here uses. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#ifndef RUNTIME_BYTES
#define RUNTIME_BYTES 1520
#define HOLDER_AT 1480
#endif

enum { WORD = 8, INTERPRETERS_AT = 24, THREADS_AT = 8, INTERPRETER_AT = 16, HANDLE_AT = 176 };

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): CPython's names */
uintptr_t _PyRuntime[RUNTIME_BYTES / WORD], PyType_Type[64];

void PyEval_EvalCode(void)
{
}

void _PyEval_EvalFrameDefault(void)
{
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#ifdef SECOND_THREAD
static void *doze(void *unused)
{
	pause();
	return unused;
}
#endif

static uintptr_t own_handle(void)
{
#ifdef OLD_MUSL
	/* The start of struct pthread up to musl 1.2.1. */
	static struct {
		void *self, *dtv, *previous, *next;
		uintptr_t sysinfo, canary, canary2;
		int tid;
	} thread = { &thread, NULL, &thread, &thread, 0, 0x5eed, 0, 0 };
	thread.tid = getpid();
	return (uintptr_t)&thread;
#else
	return (uintptr_t)pthread_self();
#endif
}

int main(void)
{
	static uintptr_t interpreter[512], state[64];
#ifdef SECOND_THREAD
	pthread_create(&(pthread_t){ 0 }, NULL, doze, NULL);
#endif
	state[INTERPRETER_AT / WORD] = _PyRuntime[INTERPRETERS_AT / WORD] = (uintptr_t)interpreter;
	state[HANDLE_AT / WORD] = own_handle();
	interpreter[THREADS_AT / WORD] = _PyRuntime[HOLDER_AT / WORD] = (uintptr_t)state;
	puts("ready");
	fflush(stdout);
	char byte;
	return read(0, &byte, 1) < 0;
}
