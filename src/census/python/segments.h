/* The objects of a free-threaded build, which are all in mimalloc's segments. */
#pragma once

#include "census/python/counter.h"

must_check bool count_segments(struct counter *counter, struct error *err);
