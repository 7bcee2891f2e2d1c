/* The file that holds the bearer token, as the daemon and the client both read it. */
#ifndef PITCHPIPE_SERVICE_TOKEN_FILE_H
#define PITCHPIPE_SERVICE_TOKEN_FILE_H

enum { TOKEN_SIZE = 4096 };

/* Ignores a byte-order mark and the spaces around the token. Returns NULL, or what is wrong. */
const char *token_file_read(const char *path, char token[TOKEN_SIZE]);

#endif
