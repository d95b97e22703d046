// The wrappers of the C library that must be in place before the process attaches.
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/io/file_io.hpp"
#include "pmpi/libc/interposition.hpp"
#include "pmpi/logs/printed_text.hpp"
#include "pmpi/waits/blocking_calls.hpp"
#include "support/own_descriptors.hpp"

namespace pmpi {

/// libmpirecord.so calls this as soon as the process looks like a rank, and again just before MPI starts.
extern "C" void core_start_libc(bool mpi_is_starting) {
    if (mode == Mode::stopped) return;
    guarded([] { support::keep_descriptors_aside(); });
    guarded([&] {
        const bool keeps_lines = PrintedText::is_wanted();
        if (FileIo::begin_early(mpi_is_starting || keeps_lines)) BlockingCalls::begin_early();
        if (keeps_lines) Recorder::get().source<PrintedText>().listen();
    });
}

/// From then on, it calls this before the constructors of libraries that have just been loaded.
extern "C" void core_follow_libraries() {
    if (mode == Mode::stopped) return;
    guarded([] {
        libc::follow_libraries();
        BlockingCalls::follow_libraries();
    });
}

}  // namespace pmpi
