/* The objects in pymalloc's pools, and the large ones that malloc's headers vouch for. */
#pragma once

#include "census/python/counter.h"

must_check bool count_pools(struct counter *counter, struct error *err);
