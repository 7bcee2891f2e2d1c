/* The values of settings, as people spell them. */
#ifndef PITCHPIPE_DAEMON_VALUES_H
#define PITCHPIPE_DAEMON_VALUES_H

#include <stdbool.h>
#include <stddef.h>

/* Cuts off the spaces and then one pair of quotes around the text, in place. */
char *value_trim(char *text);
/* Turns the no-break spaces of pasted text into plain ones. */
void value_plain_spaces(char *text);

/* A false boolean, or "none". */
bool value_is_off(const char *text);
/* From 10 ms to a day. A bare number is seconds, except in OpenTelemetry's variables. */
bool value_duration(const char *text, bool bare_is_ms, unsigned *milliseconds);
/* From 1 KiB to 1 GiB. */
bool value_size(const char *text, size_t *bytes);
/* "HOST:PORT" or "[IPV6]:PORT". The host may be empty. */
bool value_host_port(const char *text, char *host, size_t host_size, unsigned *port);

#endif
