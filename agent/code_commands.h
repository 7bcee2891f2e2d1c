/* The commands about compiled code. All are jobs, since each may take long or wait for a pitch cycle. */
#ifndef AGENT_CODE_COMMANDS_H
#define AGENT_CODE_COMMANDS_H

#include "agent/jobs.h"

job_function command_pitch;
job_function command_budget;
job_function command_list_methods;
job_function command_profile;

#endif
