#include "cli/series.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

bool series_is_rate(const Pp__Series *series)
{
	if (series->kind != PP__SERIES__KIND__TOTAL)
		return false;
	enum counter_id id =
	        series->origin == PP__SERIES__ORIGIN__CATALOGUE ? counter_find(series->name) : COUNTER_COUNT;
	return id == COUNTER_COUNT || counter_catalogue[id].kind == KIND_INCREMENT;
}

const char *series_title(const Pp__Series *series)
{
	return *series->display_name ? series->display_name : series->name;
}

char *series_tags(const Pp__Series *series, const Pp__Series__Point *quantile, char separator)
{
	struct builder text = {0};
	for (size_t i = 0; i < series->n_tags; i++) {
		text_add(&text, series->tags[i]->key);
		builder_u8(&text, '=');
		text_add(&text, series->tags[i]->value);
		if (quantile || i + 1 < series->n_tags)
			builder_u8(&text, (uint8_t)separator);
	}
	if (quantile) {
		text_add(&text, "Percentile=");
		text_add(&text, text_number(100 * quantile->at).text);
	}
	builder_u8(&text, '\0');
	return allocated(text.failed ? NULL : text.data);
}

struct figure series_amount(const Pp__Series *series, double amount, bool abbreviate)
{
	static const struct {
		const char *unit;
		double to_base;
		struct figure (*show)(double);
	} scalable[] = {{"B", 1, text_bytes},
	                {"By", 1, text_bytes},
	                {"MB", 1e6, text_bytes},
	                {"s", 1, text_seconds},
	                {"ms", 1e-3, text_seconds}};
	for (size_t i = 0; abbreviate && isfinite(amount) && i < ARRAY_LENGTH(scalable); i++)
		if (!strcmp(series->unit, scalable[i].unit))
			return scalable[i].show(amount * scalable[i].to_base);

	struct figure figure = abbreviate ? text_abbreviated(amount) : text_number(amount);
	size_t length = strlen(figure.text);
	/* A unit in braces only names what is counted. */
	if (*series->unit && *series->unit != '{' && length + strlen(series->unit) + 2 <= sizeof(figure.text))
		stpcpy(stpcpy(figure.text + length, " "), series->unit);
	return figure;
}

double histogram_quantile(const Pp__Series *series, double quantile)
{
	for (size_t i = 0; i < series->n_points; i++)
		if (series->points[i]->value >= quantile * (double)series->count)
			return series->points[i]->at;
	return INFINITY;
}

struct reading process_reading(const Pp__Process *process, enum counter_id id)
{
	for (size_t i = 0; i < process->n_series; i++) {
		const Pp__Series *series = process->series[i];
		if (series->origin != PP__SERIES__ORIGIN__CATALOGUE ||
		    strcmp(series->name, counter_catalogue[id].name) != 0)
			continue;
		double rate = series->interval_seconds > 0 ? series->change / series->interval_seconds : NAN;
		return (struct reading){counter_to_base(id, series->value), counter_to_base(id, rate)};
	}
	return (struct reading){NAN, NAN};
}

void page_process_heading(struct page *page, const Pp__Process *process)
{
	page_line(page, STYLE_TITLE, "%s (pid %u) on %s%s%s, up %s", process->name, process->pid,
	          process->runtime, *process->version ? " " : "", process->version,
	          text_uptime(process->uptime_seconds).text);
	if (*process->unreachable)
		page_line(page, STYLE_ALERT, "Unreachable: %s", process->unreachable);
}

struct figure text_uptime(double seconds)
{
	unsigned long whole = (unsigned long)fmin(fmax(seconds, 0), UINT32_MAX);
	struct figure figure;
	if (whole >= 86400)
		snprintf(figure.text, sizeof(figure.text), "%lud%02luh", whole / 86400, whole / 3600 % 24);
	else if (whole >= 3600)
		snprintf(figure.text, sizeof(figure.text), "%luh%02lum", whole / 3600, whole / 60 % 60);
	else if (whole >= 60)
		snprintf(figure.text, sizeof(figure.text), "%lum%02lus", whole / 60, whole % 60);
	else
		snprintf(figure.text, sizeof(figure.text), "%lus", whole);
	return figure;
}

struct figure text_clock(uint64_t unix_ns, bool with_milliseconds)
{
	struct figure figure;
	struct tm local;
	localtime_r(&(time_t){(time_t)(unix_ns / 1000000000)}, &local);
	size_t length = strftime(figure.text, sizeof(figure.text), "%T", &local);
	if (with_milliseconds)
		snprintf(figure.text + length, sizeof(figure.text) - length, ".%03u",
		         (unsigned)(unix_ns / 1000000 % 1000));
	return figure;
}
