/* A library that calls back through a local function, whose name is given by -DLOCAL. */
#include "target.h"

#ifndef LOCAL
#define LOCAL plugin_local
#endif

NAMED static void LOCAL(void (*back)(void))
{
	back();
	KEEP_FRAME();
}

void plugin_enter(void (*back)(void))
{
	LOCAL(back);
	KEEP_FRAME();
}
