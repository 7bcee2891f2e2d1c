#include "agent/status.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t error_key;
static bool has_key;
static _Atomic(pitchpipe_message_handler) message_handler;

static void create_key(void)
{
	has_key = pthread_key_create(&error_key, free) == 0;
}

static char *stored_error(void)
{
	pthread_once(&key_once, create_key);
	return has_key ? pthread_getspecific(error_key) : NULL;
}

enum pitchpipe_status status_fail(enum pitchpipe_status status, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	/* Freed last, since the new text may quote it. */
	char *old = stored_error();
	free(has_key && pthread_setspecific(error_key, text) == 0 ? old : text);
	return status;
}

const char *pitchpipe_last_error(void)
{
	const char *text = stored_error();
	return text ? text : "";
}

void pitchpipe_on_message(pitchpipe_message_handler handler)
{
	message_handler = handler;
}

void status_message(const char *line)
{
	pitchpipe_message_handler handler = message_handler;
	if (handler)
		handler(line);
}

enum pitchpipe_status status_null_argument(const char *function)
{
	return status_fail(PITCHPIPE_ERROR_ARGUMENT, "%s: a required argument is NULL", function);
}

enum pitchpipe_status status_no_memory(void)
{
	return status_fail(PITCHPIPE_ERROR_SYSTEM, "out of memory");
}
