#include "pmpi/watch/publisher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <system_error>
#include <thread>

#include "otf2writer/salvage.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/kernel/kernel_events.hpp"
#include "pmpi/watch/activity_meter.hpp"
#include "support/text.hpp"

namespace pmpi {

using namespace std::chrono_literals;
using otf2writer::Status;

namespace {

/// The thread changes these without a lock, but not while it waits for long enough for them to be shown.
[[gnu::no_sanitize_thread]] std::vector<otf2writer::Awaited> awaited_in(const otf2writer::JournalImage& image) {
    constexpr std::uint32_t most = 8;
    const volatile otf2writer::Awaited* first = image.awaited.data();
    const std::uint32_t count = *static_cast<const volatile std::uint32_t*>(&image.awaited_count);
    std::vector<otf2writer::Awaited> awaited(std::min(most, count));
    for (std::size_t at = 0; at < awaited.size(); ++at) {
        awaited[at] = {first[at].kind, first[at].communicator, first[at].peer, first[at].tag};
    }
    return awaited;
}

}  // namespace

struct Publisher::State {
    void write_until_withdrawn() {
        std::unique_lock lock(mutex);
        for (;;) {
            changed.wait(lock, [&] { return withdrawn || !unwritten.empty(); });
            if (withdrawn) break;
            const std::string text = std::exchange(unwritten, {});
            writing = true;
            lock.unlock();
            write(text);
            lock.lock();
            writing = false;
            changed.notify_all();
        }
        const bool left_to_us = abandoned;
        lock.unlock();
        if (left_to_us) remove();
    }

    /// In place, since other nodes may keep looking at a file that was replaced; and closed each time, since NFS sends
    /// the data then.
    void write(const std::string& text) {
        try {
            const support::Descriptor file =
                support::open_file(path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | (created ? 0 : O_CREAT | O_EXCL));
            created = true;
            support::write_at(file.get(), text.data(), text.size(), 0);
        } catch (const std::exception&) {
            // Whoever watches sees that the rank has fallen silent.
        }
    }

    void remove() const {
        unlink(path.c_str());
        if (directory.scratch.empty()) rmdir(directory.journals().c_str());  // succeeds for the last rank
    }

    void measure(std::span<Thread* const> threads, Recorder& recorder) {
        meter.begin(recorder.log().named_regions());
        for (Thread* thread : threads) {
            if (thread->is_device()) continue;
            thread->stream().inspect([&](const auto& state, const auto& tally, otf2writer::JournalImage& image) {
                meter.add(state, tally, awaited_in(image));
            });
        }
        meter.finish(read_clock(), status);
        status.sees_switches = recorder.source<KernelEvents>().records(*threads[0], kernelbridge::Class::sched);
    }

    otf2writer::Directory directory;
    std::string path;

    // For `tick` alone.
    std::uint64_t interval = 0;
    std::uint64_t due = 0;
    ActivityMeter meter;
    Status status;

    // For the writing thread alone.
    bool created = false;

    std::mutex mutex;
    std::condition_variable changed;
    std::string unwritten;
    bool writing = false;
    bool withdrawn = false;
    bool abandoned = false;  // in the middle of a write
};

std::vector<Option> Publisher::options() {
    const auto take = [this](std::string_view value) {
        const auto interval = support::parse_switch(value) == false ? 0 : support::parse_duration(value);
        if (!interval || *interval < 0) return "a time, such as 5s, or off";
        interval_ = *interval;
        return "";
    };
    return {{"watch-interval", "TIME", "how often a rank publishes for mpianalyze watch, or off; default 750ms", take}};
}

void Publisher::attach() {
    if (interval_ == 0 || recorder_.ranks() == 0) return;
    constexpr std::uint64_t round_length = std::uint64_t{Housekeeper::round_interval_ms} * 1'000'000;
    auto state = std::make_shared<State>();
    state->directory = recorder_.directory();
    state->path = recorder_.directory().status(recorder_.rank());
    // Rounds come a little late, so that the one nearest to the interval would often be missed.
    state->interval = interval_ - std::min(interval_, round_length / 4);
    state->status.rank = recorder_.rank();
    state->status.ranks = recorder_.ranks();
    state->status.interval = interval_ + round_length;
    state->status.program = program_invocation_short_name;
    state->status.host = host_name();
    state->status.boot_id = otf2writer::boot_id();
    try {
        start_own_thread("mpirecord-watch", [state] { state->write_until_withdrawn(); }).detach();
        state_ = std::move(state);
    } catch (const std::system_error&) {
        recorder_.warn("the job cannot be watched, because the recorder could not start a thread");
    }
}

bool Publisher::tick() {
    if (!state_) return false;
    const std::vector<Thread*> threads = recorder_.threads();
    State& state = *state_;
    otf2writer::Ending ending{};
    threads[0]->stream().inspect([&](const auto& /*state*/, const auto& /*tally*/, otf2writer::JournalImage& image) {
        ending = std::atomic_ref(image.ending).load();
    });
    const bool has_ended = std::exchange(state.status.ending, ending) != ending;
    const std::uint64_t now = read_clock();
    if (now < state.due && !has_ended) return false;
    state.due = now + state.interval;

    state.measure(threads, recorder_);
    ++state.status.sequence;
    const Mode current = mode;
    state.status.recording = current == Mode::recording ? Status::Recording::on
                             : current == Mode::paused  ? Status::Recording::paused
                                                        : Status::Recording::stopped;
    std::string text = format_status(state.status);
    std::unique_lock lock(state.mutex);
    state.unwritten = std::move(text);
    state.changed.notify_all();
    if (has_ended && ending != otf2writer::Ending::finalized) {
        state.changed.wait_for(lock, 10ms, [&] { return state.unwritten.empty() && !state.writing; });
    }
    return false;
}

void Publisher::after_end(bool finished) {
    if (!state_ || !finished) return;
    State& state = *state_;
    std::unique_lock lock(state.mutex);
    state.withdrawn = true;
    state.changed.notify_all();
    // Removing a file waits for a write to it.
    state.abandoned = !state.changed.wait_for(lock, 2s, [&] { return !state.writing; });
    if (state.abandoned) return;
    lock.unlock();
    state.remove();
}

}  // namespace pmpi
