#include <pwd.h>
#include <stdlib.h>

#include "cli/client.h"
#include "cli/series.h"
#include "cli/verbs.h"

/* The last answer is kept, since a look-up may go to a directory server. */
static const struct passwd *user_of(uid_t uid)
{
	static uid_t asked = (uid_t)-1;
	static const struct passwd *user;
	if (uid != asked)
		user = getpwuid(asked = uid);
	return user;
}

static void add_process(struct page *page, const Pp__Process *process)
{
	const struct passwd *user = user_of(process->uid);
	page_row(page, STYLE_PLAIN);
	page_cellf(page, "%u", process->pid);
	page_cell(page, process->name);
	page_cellf(page, "%s %s", process->runtime, process->version);
	if (user)
		page_cell(page, user->pw_name);
	else
		page_cellf(page, "%u", process->uid);
	page_cell(page, text_uptime(process->uptime_seconds).text);
	page_cell(page, *process->container ? process->container : *process->unit ? process->unit : "-");
	page_cell(page, process->command_line);
	if (*process->unreachable)
		page_line(page, STYLE_ALERT, "    unreachable: %s", process->unreachable);
}

static void lay_out(struct page *page, const Pp__Reply *reply, const struct options *options)
{
	(void)options;
	static const struct column columns[] = {
	        {"PID", .right_aligned = true}, {"NAME", .elastic = true},
	        {.title = "RUNTIME"},           {.title = "USER"},
	        {"UP", .right_aligned = true},  {"WHERE", .elastic = true},
	        {"COMMAND", .elastic = true},
	};
	page_table(page, columns, ARRAY_LENGTH(columns));
	for (size_t i = 0; i < reply->n_processes; i++)
		add_process(page, reply->processes[i]);
	page_end_table(page);
}

int verb_ps(const struct options *options)
{
	return client_report(options, request_for(PP__REQUEST__VERB__LIST), lay_out);
}
