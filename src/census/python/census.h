/* Counting the objects of one Python process, by reading its memory only. */
#pragma once

#include "census/account.h"
#include "census/job.h"

/* CENSUS_NOT_APPLICABLE with `*runs_python` false is for a process that has no CPython. */
enum census_result python_census(struct census_job *job, struct memory_account *account, bool *runs_python,
				 struct error *err);
