/* The built-in page, whose files are part of the program. */
#ifndef PITCHPIPE_HTTP_PAGE_H
#define PITCHPIPE_HTTP_PAGE_H

#include "daemon/http/exchange.h"

bool page_has(const char *path);
/* Only for a path that it has. */
void page_serve(struct exchange *exchange, const char *path);

#endif
