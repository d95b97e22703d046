#include "analyzer/base/team/team.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace analyzer {

Team::Share Team::share(std::size_t count) const {
    const auto first_of = [&](std::size_t owner) { return (owner * count + processes() - 1) / processes(); };
    return {first_of(process()), first_of(process() + 1)};
}

void Team::parallel(std::size_t count, const std::function<void(std::size_t)>& work) const {
    std::atomic<std::size_t> next = 0;
    std::mutex mutex;
    std::size_t first_failed = count;
    std::exception_ptr failure;
    const auto serve = [&] {
        for (std::size_t number = next++; number < count; number = next++) {
            try {
                work(number);
            } catch (...) {
                next = count;
                const std::lock_guard lock(mutex);
                if (number < first_failed) {
                    first_failed = number;
                    failure = std::current_exception();
                }
            }
        }
    };
    std::vector<std::thread> helpers;
    try {
        while (helpers.size() + 1 < std::min(threads_, count)) helpers.emplace_back(serve);
    } catch (const std::system_error&) {
        // Login nodes limit a user's threads. Those that did start do all the work.
    }
    serve();
    for (std::thread& helper : helpers) helper.join();
    if (failure) std::rethrow_exception(failure);
}

std::vector<Bytes> Team::gather_bytes(Bytes mine) const {
    std::vector<Bytes> outgoing(processes());
    outgoing[0] = std::move(mine);
    std::vector<Bytes> incoming = transport_->exchange(std::move(outgoing));
    if (!leads()) incoming.clear();
    return incoming;
}

}  // namespace analyzer
