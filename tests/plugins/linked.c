/* Calls the library itself, and not through a macro. */
#include <mpirecord/trigger.h>

int main(void) {
    mpirecord_trigger("nobody listens", 0);
    return 0;
}
