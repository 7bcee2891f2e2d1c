/* pitch and budget: the verbs that change their target. */
#include "cli/client.h"
#include "cli/text.h"
#include "cli/verbs.h"
#include "daemon/service/parse.h"

static struct figure count_of(uint64_t count)
{
	return text_number((double)count);
}

static struct figure size_of(uint64_t bytes)
{
	return text_bytes((double)bytes);
}

static void lay_out_pitch(struct page *page, const Pp__Reply *reply, const struct options *options)
{
	(void)options;
	const Pp__PitchReport *report = reply->pitch;
	if (report->unresponsive_thread)
		return;
	page_line(page, STYLE_PLAIN, "%-12s %s methods, %s", report->dry_run ? "Would pitch" : "Pitched",
	          count_of(report->methods_pitched).text, size_of(report->bytes_pitched).text);
	if (!report->dry_run)
		page_line(page, STYLE_PLAIN, "Returned     %s to the kernel",
		          size_of(report->bytes_returned).text);
	page_line(page, STYLE_PLAIN, "%-12s %s methods: %s on a stack, %s recently used, %s too small",
	          report->dry_run ? "Would keep" : "Kept", count_of(report->methods_kept).text,
	          count_of(report->kept_on_stack).text, count_of(report->kept_recently_used).text,
	          count_of(report->kept_too_small).text);
	page_line(page, STYLE_PLAIN, "Live code    %s", size_of(report->live_bytes).text);
	page_line(page, STYLE_PLAIN,
	          "Pause        %s at most for a thread; %s to stop, %s for the whole cycle",
	          text_seconds(report->pause_seconds).text, text_seconds(report->suspension_seconds).text,
	          text_seconds(report->cycle_seconds).text);
	if (!report->methods_pitched && report->kept_recently_used)
		page_line(page, STYLE_PLAIN,
		          "Code that stays unused goes in a later cycle; --all takes it now.");
}

int verb_pitch(const struct options *options)
{
	Pp__PitchRequest pitch = PP__PITCH_REQUEST__INIT;
	pitch.all = options->all;
	pitch.dry_run = options->dry_run;
	Pp__Request request = request_for(PP__REQUEST__VERB__PITCH);
	request.pitch = &pitch;
	return client_report(options, request, lay_out_pitch);
}

static struct figure budget_of(uint64_t bytes)
{
	return bytes ? size_of(bytes) : (struct figure){"none"};
}

static void lay_out_budget(struct page *page, const Pp__Reply *reply, const struct options *options)
{
	const Pp__BudgetReport *report = reply->budget;
	if (options->operand)
		page_line(page, STYLE_PLAIN, "Budget     %s (was %s)", budget_of(report->bytes).text,
		          budget_of(report->previous_bytes).text);
	else
		page_line(page, STYLE_PLAIN, "Budget     %s", budget_of(report->bytes).text);
	page_line(page, STYLE_PLAIN, "Live code  %s", size_of(report->live_bytes).text);
}

int verb_budget(const struct options *options)
{
	Pp__BudgetRequest budget = PP__BUDGET_REQUEST__INIT;
	budget.change = options->operand != NULL;
	const char *problem = budget.change ? parse_size(options->operand, &budget.bytes) : NULL;
	if (problem)
		die(EXIT_BAD_ARGUMENT, "budget '%s': %s", options->operand, problem);
	Pp__Request request = request_for(PP__REQUEST__VERB__BUDGET);
	request.budget = &budget;
	return client_report(options, request, lay_out_budget);
}
