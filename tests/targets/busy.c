/* Two threads spin until a nudge, and the process exits with 7. With an argument it is not dumpable. */
#include "target.h"

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		prctl(PR_SET_DUMPABLE, 0);
	start_thread(spinner, NULL);
	start_thread(spinner, NULL);
	ready();
	await_nudge();
	return 7;
}
