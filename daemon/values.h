/* The values of settings, as people spell them. A function that fails leaves its result alone. */
#ifndef PITCHPIPE_DAEMON_VALUES_H
#define PITCHPIPE_DAEMON_VALUES_H

#include <stdbool.h>
#include <stddef.h>

/* Cuts off the spaces and then one pair of quotes around the text, in place. */
char *value_trim(char *text);
/* Turns the no-break spaces of pasted text into plain ones. */
void value_plain_spaces(char *text);

bool value_boolean(const char *text, bool *result);
/* A false boolean, or "none". */
bool value_is_off(const char *text);
/* From 10 ms to a day: "5", "0.5 s", "1m30s" or "00:01:30". A bare number counts units of `bare_ms`. */
bool value_duration(const char *text, unsigned bare_ms, unsigned *milliseconds);
/* From 1 KiB to 1 GiB. K, KB and KiB are all 1024 bytes. */
bool value_size(const char *text, size_t *bytes);
/* From 1 to a million. */
bool value_number(const char *text, unsigned *result);
/* "HOST:PORT" or "[IPV6]:PORT". The host may be empty. */
bool value_host_port(const char *text, char *host, size_t host_size, unsigned *port);

#endif
