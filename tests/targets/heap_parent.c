/* Runs its arguments as a child, and waits for it, as a container's init does. */
#include "target.h"

#include <sys/wait.h>

int main(int count, char **arguments)
{
	if (count > 1 && !fork())
		execv(arguments[1], arguments + 1);
	return wait(NULL) < 0;
}
