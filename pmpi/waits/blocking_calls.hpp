// Records the calls of the C library in which a thread waits for another thread or process, and the handovers that
// tell for which.
#pragma once

#include "pmpi/core/recorder.hpp"

namespace pmpi {

class BlockingCalls : public Source {
public:
    using Source::Source;

    /// Before the process attaches, so that the threads which start until then are known as the program's or MPI's.
    static void begin_early();
    static void follow_libraries();

    void attach() override;
    void start_thread(Thread& thread) override;
    void end_thread(Thread& thread) override;
    void load_libraries() override { follow_libraries(); }

private:
    /// Whether a location's last thread has written its end.
    PerLocation<bool> is_vacant_;
};

}  // namespace pmpi
