#include "daemon/http/page.h"

#include <event2/buffer.h>
#include <string.h>

#define JAVASCRIPT "text/javascript; charset=utf-8"

/* X(symbol, path, media type, file) */
#define PAGE_FILES(X)                                                               \
	X(page_html, "/", "text/html; charset=utf-8", PAGE_DIR "/index.html")       \
	X(page_style, "/page.css", "text/css; charset=utf-8", PAGE_DIR "/page.css") \
	X(page_script, "/page.js", JAVASCRIPT, PAGE_DIR "/page.js")                 \
	X(page_icon, "/icon.svg", "image/svg+xml", PAGE_DIR "/icon.svg")            \
	X(page_charts, "/dygraph.js", JAVASCRIPT, DYGRAPHS_SCRIPT)

#define EMBED(symbol, path, media_type, file)                                                     \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
	extern const char symbol[] __attribute__((visibility("hidden")));
PAGE_FILES(EMBED)

#define AS_ROW(symbol, path, media_type, file) {path, media_type, symbol},
static const struct file {
	const char *path, *media_type, *text;
} files[] = {PAGE_FILES(AS_ROW)};

static const struct file *find(const char *path)
{
	for (size_t i = 0; i < sizeof(files) / sizeof(*files); i++)
		if (strcmp(path, files[i].path) == 0)
			return &files[i];
	return NULL;
}

bool page_has(const char *path)
{
	return find(path);
}

void page_serve(struct exchange *exchange, const char *path)
{
	const struct file *file = find(path);
	exchange_add_header(exchange, "Content-Security-Policy",
	                    "default-src 'self'; style-src 'self' 'unsafe-inline'; "
	                    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
	evbuffer_add_reference(exchange->body, file->text, strlen(file->text), NULL, NULL);
	exchange_respond(exchange, HTTP_OK, file->media_type);
}
