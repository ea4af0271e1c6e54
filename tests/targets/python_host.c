/* A program with Python inside it: python_host SCRIPT. It declares what it uses, so as to need no headers. */
#include "target.h"

void Py_Initialize(void);
int PyRun_SimpleFileExFlags(FILE *file, const char *name, int close, void *flags);

NAMED static void host_request(const char *script)
{
	sink = (unsigned)PyRun_SimpleFileExFlags(fopen(script, "r"), script, 1, NULL);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	Py_Initialize();
	host_request(argv[1]);
	return 0;
}
