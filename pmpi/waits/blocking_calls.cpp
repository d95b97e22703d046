#include "pmpi/waits/blocking_calls.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "otf2writer/names.hpp"
#include "otf2writer/salvage.hpp"
#include "pmpi/core/constants.hpp"
#include "pmpi/waits/handovers.hpp"

namespace pmpi {

using waits::life;
using waits::setup;

void BlockingCalls::begin_early() {
    waits::find_runtimes();
    waits::wrap_thread_creation();
}

void BlockingCalls::attach() {
    namespace names = otf2writer::names;
    setup.is_done = false;
    life = {};
    Constants constants(recorder_.log());
    for (std::size_t at = 0; at < setup.parameters.size(); ++at)
        setup.parameters[at] = constants.parameter(names::handover::parameters[at], OTF2_PARAMETER_TYPE_UINT64);
    setup.bytes = constants.attribute(names::attribute::bytes);
    setup.age = constants.attribute(names::attribute::age);

    const std::string boot = otf2writer::boot_id();
    struct stat network {};
    stat("/proc/self/ns/net", &network);
    setup.node = otf2writer::checksum(boot.data(), boot.size());
    setup.network = waits::mix(setup.node, network.st_ino);
    setup.process = waits::mix(waits::mix(setup.node, getpid()), read_ticks());
    setup.has_all_processes = recorder_.ranks() == 0;
    setup.locates_threads = setup.has_all_processes || std::ranges::any_of(recorder_.sources(), &Source::wants_workers);
    setup.is_done = true;

    guarded([] {
        libc::begin(libc::Phase::tracing);
        begin_early();
        waits::wrap_threads();
        waits::wrap_locks();
        waits::wrap_streams();
        waits::wrap_polls();
        waits::wrap_children();
    });
}

void BlockingCalls::start_thread(Thread& thread) {
    if (!setup.is_done) return;
    const bool is_known = life.creation != 0 && !life.belongs_to_runtime && !std::exchange(life.has_begun, true);
    if (!std::exchange(is_vacant_[thread], false) && !is_known) return;
    const otf2writer::TickScale now = current_scale();
    thread.append<otf2writer::Type::parameter_with>(
        read_ticks(), setup.parameters[static_cast<int>(waits::Action::begin)], setup.age, is_known ? life.creation : 0,
        is_known ? now.time - std::min(now.time, now(life.birth)) : 0);
}

void BlockingCalls::end_thread(Thread& thread) {
    if (&thread == here.thread && life.has_ended && life.has_begun) is_vacant_[thread] = true;
}

void BlockingCalls::follow_libraries() {
    waits::find_runtimes();
}

}  // namespace pmpi
