/* Four threads that always want to run. Started on one CPU, three are always waiting for it. */
#include "target.h"

int main(void)
{
	for (int i = 0; i < 3; i++)
		start_thread(spinner, NULL);
	ready();
	spinner(NULL);
}
