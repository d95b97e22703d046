// The threads and processes that share one analysis.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "analyzer/base/team/transport.hpp"

namespace analyzer {

/// Work is numbered, usually by rank. Each process owns a contiguous share of the numbers, and spreads its share over
/// its threads. A function marked *collective* must be called by every process, in the same order, outside `parallel`.
class Team {
public:
    struct Share {
        std::size_t first;
        std::size_t end;
    };

    explicit Team(std::size_t threads, std::unique_ptr<Transport> transport = std::make_unique<Transport>())
        : threads_(threads), transport_(std::move(transport)) {}

    std::size_t threads() const { return threads_; }
    std::size_t process() const { return transport_->process(); }
    std::size_t processes() const { return transport_->processes(); }
    /// The leader holds the results and writes the reports.
    bool leads() const { return process() == 0; }
    Transport& transport() const { return *transport_; }

    Share share(std::size_t count) const;
    std::size_t owner(std::size_t number, std::size_t count) const { return number * processes() / count; }

    /// Calls `work` for 0 to count - 1 on this process's threads, and rethrows what the lowest of them threw.
    void parallel(std::size_t count, const std::function<void(std::size_t)>& work) const;

    /// Collective. What each process passed, in order, on the leader; nothing elsewhere.
    std::vector<Bytes> gather_bytes(Bytes mine) const;

    /// Collective. What process `from` passed.
    Bytes broadcast(Bytes bytes, std::size_t from = 0) const { return transport_->broadcast(std::move(bytes), from); }

    /// Collective. The vectors of all processes, joined in order, on the leader; empty elsewhere.
    template <class T>
    std::vector<T> gather(std::vector<T> mine) const {
        return processes() == 1 ? std::move(mine) : join<T>(gather_bytes(packed(mine)));
    }

    /// Collective. The same on every process.
    template <class T>
    std::vector<T> all_gather(std::vector<T> mine) const {
        return processes() == 1 ? std::move(mine) : join<T>(transport_->all_gather(packed(mine)));
    }

    /// Collective. What the leader passed.
    template <class T>
    std::vector<T> leaders(std::vector<T> values) const {
        return processes() == 1 ? std::move(values) : join<T>({broadcast(packed(values))});
    }

private:
    template <class T>
    static Bytes packed(const std::vector<T>& values) {
        Bytes bytes;
        pack_vector(bytes, values);
        return bytes;
    }

    template <class T>
    static std::vector<T> join(const std::vector<Bytes>& parts) {
        std::vector<T> all;
        for (const Bytes& part : parts) Unpacker(part).append_vector(all);
        return all;
    }

    std::size_t threads_;
    std::unique_ptr<Transport> transport_;
};

}  // namespace analyzer
