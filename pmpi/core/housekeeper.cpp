#include "pmpi/core/housekeeper.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "support/own_descriptors.hpp"

namespace pmpi {

void Housekeeper::start(std::function<bool()> round) {
    epoll_ = support::open_aside([] { return epoll_create1(EPOLL_CLOEXEC); });
    wake_ = support::open_aside([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); });
    epoll_event event{EPOLLIN | EPOLLET, {nullptr}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wake_.get(), &event) != 0) support::throw_errno("cannot poll");
    thread_ = start_own_thread("mpirecord", [this, round = std::move(round)] { run(round); });
}

void Housekeeper::run(const std::function<bool()>& round) {
    constexpr std::uint64_t millisecond = 1'000'000;
    int interval_ms = quick_interval_ms;
    for (std::uint64_t due = read_clock() + interval_ms * millisecond; !stopping_;) {
        epoll_event event{};
        const int ready = epoll_wait(epoll_.get(), &event, 1, interval_ms);
        if (stopping_ || (ready < 0 && errno != EINTR)) return;
        auto* stream = static_cast<Stream*>(event.data.ptr);
        if (stream != nullptr) stream->drain();
        if (stream == nullptr || read_clock() >= due) {
            guarded([&] { interval_ms = round() ? quick_interval_ms : round_interval_ms; });
            ++rounds_;
            due = read_clock() + interval_ms * millisecond;
        }
    }
}

void Housekeeper::stop() {
    if (!thread_.joinable()) return;
    stopping_ = true;
    wake();
    thread_.join();
}

void Housekeeper::watch(int descriptor, Stream& stream) {
    // Edge-triggered, because the ring of a thread that has ended polls ready for ever.
    epoll_event event{EPOLLIN | EPOLLET, {&stream}};
    if (descriptor >= 0) epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event);
}

void Housekeeper::forget(int descriptor) {
    if (descriptor >= 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

void Housekeeper::wake() {
    eventfd_write(wake_.get(), 1);
}

void Housekeeper::hurry() noexcept {
    const NoCancellation uninterrupted;
    const std::uint64_t before = rounds_;
    if (stopping_ || eventfd_write(wake_.get(), 1) != 0) return;
    const timespec pause{0, 200'000};
    for (int wait = 0; wait < 100 && rounds_ == before; ++wait) nanosleep(&pause, nullptr);
}

}  // namespace pmpi
