/* After a nudge, the main thread naps and then execs beside a busy one. The new program spins in `arrived`.
 */
#include "target.h"

NAMED static void arrived(void)
{
	ready();
	spinner(NULL);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	if (argc > 1)
		arrived();
	start_thread(spinner, NULL);
	ready();
	await_nudge();
	usleep(5000);
	execl(argv[0], argv[0], "again", NULL);
	return 2;
}
