/*
 * Finding every object. Small ones are enumerated in their pools, referenced or not. The rest are
 * found by following each word that points outside the pools, the collector's links among them,
 * and by recognising large strings in malloc's chunks.
 */
#pragma once

#include "census/python/state.h"

must_check bool count_objects(struct census *census, struct error *err);
