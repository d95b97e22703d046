#include "kernelbridge/daemon/tracefs_format.h"

#include <tracefs.h>

char* read_tracepoint_format(const char* directory, const char* system, const char* event, int* size) {
    struct tracefs_instance* top = tracefs_instance_alloc(directory, NULL);
    if (top == NULL) return NULL;
    char* format = tracefs_event_file_read(top, system, event, "format", size);
    tracefs_instance_free(top);
    return format;
}
