// Versions, and the macros that every other header needs.
#ifndef OPTPIPE_API_H
#define OPTPIPE_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OPTP_VERSION "0.1.0"

// Raised whenever a compiled pass or plugin has to be built again.
#ifndef OPTP_API_VERSION
#define OPTP_API_VERSION 1
#endif

#ifdef __cplusplus
#define OPTP_API extern "C" __attribute__((visibility("default")))
#else
#define OPTP_API extern __attribute__((visibility("default")))
#endif

#define OPTP_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define OPTP_NORETURN __attribute__((noreturn))
#define OPTP_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

// The version of the library in use, which may be newer than OPTP_VERSION.
OPTP_API const char *optp_version(void);

#endif
