/* Values as people type them. Each function returns NULL, or what is wrong with the text. */
#ifndef PITCHPIPE_SERVICE_PARSE_H
#define PITCHPIPE_SERVICE_PARSE_H

#include <stdbool.h>
#include <stdint.h>

/* A whole number from 1 to INT32_MAX. */
const char *parse_count(const char *text, uint32_t *count);
/* 262144, 256K, "1.5 MiB", 2mb, or none for 0. Every unit is a power of 1024. */
const char *parse_size(const char *text, uint64_t *bytes);
/* 90, 90s, 500ms, 1.5m, 1m30s, 2h, 1d, or .NET's hh:mm:ss, dd:hh:mm:ss and dd.hh:mm:ss. More than zero. */
const char *parse_duration(const char *text, double *seconds);
/* true, yes, on, 1 and their opposites, in any case. */
const char *parse_boolean(const char *text, bool *value);

#endif
