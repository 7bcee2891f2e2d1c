/* Reading and naming the series of a process, the same way in every view. */
#ifndef CLI_SERIES_H
#define CLI_SERIES_H

#include "cli/page.h"
#include "cli/text.h"
#include "proto/control.pb-c.h"
#include "proto/counters.h"

/* Whether dotnet-counters reports its change in each interval rather than its level. */
bool series_is_rate(const Pp__Series *series);
const char *series_title(const Pp__Series *series);
/* "k=v" for each tag, and "Percentile=N" for a quantile unless that is NULL. The caller frees it. */
char *series_tags(const Pp__Series *series, const Pp__Series__Point *quantile, char separator);
/* An amount in the series' unit: sizes and times scaled, anything else followed by its unit. */
struct figure series_amount(const Pp__Series *series, double amount, bool abbreviate);

/* A histogram's quantile as the upper bound of its bucket: infinite beyond the last one. */
double histogram_quantile(const Pp__Series *series, double quantile);

/* A catalogue row in bytes or seconds. Both are NaN where the process has none. */
struct reading {
	double value;
	double per_second;
};

struct reading process_reading(const Pp__Process *process, enum counter_id id);

/* The name, pid and runtime, and what keeps it from being read. */
void page_process_heading(struct page *page, const Pp__Process *process);
struct figure text_uptime(double seconds);
/* Local time of day. */
struct figure text_clock(uint64_t unix_ns, bool with_milliseconds);

#endif
