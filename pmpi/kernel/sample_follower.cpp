#include "pmpi/kernel/sample_follower.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "pmpi/core/guard.hpp"

namespace pmpi {
namespace {

/// What the kernel may take, in nanoseconds, to switch from one thread to another.
constexpr std::int64_t longest_switch = 100'000;
/// Looking up a thread's CPU takes as long as the rest of a look.
constexpr std::int64_t between_moves = 10'000'000;
constexpr std::size_t most_pauses = 4096;

/// From Linux 6.12 on, a thread that wakes preempts one with a longer time slice. It needs no privilege.
void ask_for_short_slices() {
    constexpr std::uint64_t shortest_slice = 100'000;
    struct {
        std::uint32_t size = sizeof(*this), policy = SCHED_OTHER;
        std::uint64_t flags = 0;
        std::int32_t nice = getpriority(PRIO_PROCESS, 0);
        std::uint32_t priority = 0;
        std::uint64_t runtime = shortest_slice, deadline = 0, period = 0;
    } attributes;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/// Negative if it is not known.
long last_cpu_of(pid_t thread) {
    constexpr int fields_after_name = 37;
    const std::string path = "/proc/self/task/" + std::to_string(thread) + "/stat";
    const support::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 1024> text{};
    if (read(file.get(), text.data(), text.size() - 1) <= 0) return -1;
    const std::string_view line(text.data());
    std::size_t at = line.rfind(')');
    for (int field = 0; field < fields_after_name && at != std::string_view::npos; ++field) at = line.find(' ', at + 1);
    return at != std::string_view::npos ? std::strtol(&text[at], nullptr, 10) : -1;
}

}  // namespace

SampleFollower::SampleFollower(kernelbridge::ThreadEvents& events, pid_t thread,
                               std::shared_ptr<SampleObserver> observer)
    : events_(events),
      followed_(thread),
      observer_(std::move(observer)),
      stop_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      filling_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!stop_ || !filling_) support::throw_errno("cannot poll");
    events.sampler()->wake_always();
    thread_ = start_own_thread("mpirecord-look", [this] { guarded([this] { run(); }); });
}

void SampleFollower::stop() {
    if (!thread_.joinable()) return;
    eventfd_write(stop_.get(), 1);
    thread_.join();
}

void SampleFollower::run() {
    ask_for_short_slices();
    move_to_thread();
    std::array<pollfd, 2> watched{{{events_.sample_descriptor(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
    while (mode != Mode::stopped) {
        if (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) continue;
        if (watched[0].revents != POLLIN || watched[1].revents != 0) return;
        follow();
        if (events_.sampler()->is_due()) eventfd_write(filling_.get(), 1);
    }
}

void SampleFollower::follow() {
    const std::int64_t begin = kernelbridge::now();
    observer_->look();
    const std::optional<std::int64_t> stopped = events_.stopped_since();
    observer_->keep(stopped.value_or(begin), !stopped && events_.classes().has(kernelbridge::Class::sched));
    const std::int64_t end = kernelbridge::now();
    if (stopped && *stopped <= begin) {
        const std::lock_guard lock(mutex_);
        if (pauses_.size() == most_pauses) pauses_.pop_front();
        pauses_.push_back({begin, end});
    } else if (end >= next_move_) {
        next_move_ = end + between_moves;
        move_to_thread();
    }
}

void SampleFollower::move_to_thread() {
    const long cpu = last_cpu_of(followed_);
    if (cpu < 0) return;
    std::vector<cpu_set_t> only(cpu / CPU_SETSIZE + 1);
    CPU_SET(cpu % CPU_SETSIZE, &only.back());
    sched_setaffinity(0, only.size() * sizeof(cpu_set_t), only.data());
}

void SampleFollower::hide_pauses(std::vector<kernelbridge::Event>& events) {
    using kernelbridge::Kind;
    const std::lock_guard lock(mutex_);
    const auto is_pause = [&](const kernelbridge::Event& enter, const kernelbridge::Event& leave) {
        if (enter.kind != Kind::enter || leave.kind != Kind::leave || events_.name(enter.name) != "preempted")
            return false;
        while (!pauses_.empty() && pauses_.front().begin < enter.time) pauses_.pop_front();
        return !pauses_.empty() && pauses_.front().end <= leave.time &&
               pauses_.front().begin - enter.time <= longest_switch &&
               leave.time - pauses_.front().end <= longest_switch;
    };
    std::size_t kept = 0;
    for (std::size_t index = 0; index < events.size(); ++index) {
        if (index + 1 < events.size() && is_pause(events[index], events[index + 1])) {
            ++index;
        } else {
            events[kept++] = events[index];
        }
    }
    events.resize(kept);
}

}  // namespace pmpi
