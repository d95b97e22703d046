// libtracefs's header is not valid C++, so it is used from C.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// The format description of a tracepoint in the tracefs at `directory`, to be freed; null if there is none.
char* read_tracepoint_format(const char* directory, const char* system, const char* event, int* size);

#ifdef __cplusplus
}
#endif
