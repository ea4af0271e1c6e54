/* Counting the blocks that malloc has given out, by reading the process's memory only. */
#pragma once

#include "census/account.h"
#include "census/job.h"

enum census_result native_census(struct census_job *job, struct memory_account *account, struct error *err);
