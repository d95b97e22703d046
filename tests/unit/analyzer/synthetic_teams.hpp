// OpenMP in synthetic traces, as Score-P lays it out.
#pragma once

#include <algorithm>
#include <random>

#include "synthetic.hpp"

namespace synthetic {

inline const std::string parallel = "!$omp parallel @a.c:10";
inline const std::string loop = "!$omp for @a.c:11";
inline const std::string implicit_barrier = "!$omp implicit barrier @a.c:19";
inline const std::string critical = "!$omp critical @a.c:14";
inline const std::string critical_block = "!$omp critical sblock @a.c:15";

/// Some threads of one rank, the first of which is their master. Each has a clock that its methods move on.
class Crew {
public:
    Crew(TraceWriter& trace, int rank, std::vector<int> threads)
        : now(threads.size()),
          trace_(trace),
          rank_(rank),
          threads_(std::move(threads)),
          team_(trace.team(rank, threads_)) {}

    Script& operator[](std::size_t position) { return trace_.thread(rank_, threads_[position]); }
    std::size_t size() const { return threads_.size(); }

    /// The workers begin `delay` later.
    void fork(Time time, Time delay = 0, const std::string& region = parallel) {
        region_ = region;
        OTF2_EvtWriter_ThreadFork((*this)[0].events(), nullptr, time, OTF2_PARADIGM_OPENMP, size());
        for (std::size_t position = 0; position < size(); ++position) {
            now[position] = time + (position > 0 ? delay : 0);
            OTF2_EvtWriter_ThreadTeamBegin((*this)[position].events(), nullptr, now[position], team_);
            (*this)[position].enter(now[position], region);
        }
    }

    void work(std::size_t position, Time length, const std::string& region = loop) {
        (*this)[position].region(region, now[position], now[position] + length);
        now[position] += length;
    }

    /// The thread has the critical section for `length`, after all that were given before it.
    void hold(std::size_t position, Time length) {
        Script& thread = (*this)[position];
        const Time taken = std::max(now[position], released_);
        at_locks += taken - now[position];
        thread.enter(now[position], critical);
        OTF2_EvtWriter_ThreadAcquireLock(thread.events(), nullptr, taken, OTF2_PARADIGM_OPENMP, 7, holdings_);
        released_ = now[position] = taken + length;
        thread.region(critical_block, taken, released_);
        OTF2_EvtWriter_ThreadReleaseLock(thread.events(), nullptr, released_, OTF2_PARADIGM_OPENMP, 7, holdings_++);
        thread.leave(released_, critical);
    }

    /// It takes `length` once all are there.
    void barrier(Time length = 0) {
        const Time opens = *std::max_element(now.begin(), now.end());
        for (std::size_t position = 0; position < size(); ++position) {
            at_barriers += opens - now[position];
            (*this)[position].region(implicit_barrier, now[position], opens + length);
            now[position] = opens + length;
        }
    }

    /// Comes after the last barrier. Returns the time.
    Time join() {
        for (std::size_t position = 0; position < size(); ++position) {
            (*this)[position].leave(now[position], region_);
            OTF2_EvtWriter_ThreadTeamEnd((*this)[position].events(), nullptr, now[position], team_);
        }
        OTF2_EvtWriter_ThreadJoin((*this)[0].events(), nullptr, now[0], OTF2_PARADIGM_OPENMP);
        return now[0];
    }

    std::vector<Time> now;
    Time at_barriers = 0;
    Time at_locks = 0;

private:
    TraceWriter& trace_;
    int rank_;
    std::vector<int> threads_;
    OTF2_CommRef team_;
    std::string region_;
    Time released_ = 0;
    std::uint32_t holdings_ = 0;
};

/// Three ranks of three threads, with parallel regions, serial code and barriers of MPI in a random order.
struct RandomHybrid {
    /// The loops take the `divisor`th part of their time.
    RandomHybrid(unsigned seed, int operations, Time divisor = 1, Time shortest_barrier = 0) {
        std::mt19937 random(seed);
        const auto some = [&](int most) { return static_cast<Time>(random() % most); };
        std::array<Time, 3> now{};
        for (int rank = 0; rank < 3; ++rank) {
            trace[rank].init();
            crews.emplace_back(trace, rank, std::vector{0, 1, 2});
        }
        for (int operation = 0; operation < operations; ++operation) {
            const int rank = static_cast<int>(some(3));
            Crew& crew = crews[rank];
            const Time kind = some(6);
            if (kind == 0) {
                const Time opens = *std::max_element(now.begin(), now.end());
                for (int member = 0; member < 3; ++member)
                    trace[member].barrier(std::exchange(now[member], opens + 2), opens + 2);
            } else if (kind == 1) {
                const Time began = std::exchange(now[rank], now[rank] + some(500));
                trace[rank].region("serial", began, now[rank]);
            } else {
                crew.fork(now[rank], some(2) * 30);
                for (Time phase = some(3); phase >= 0; --phase) {
                    for (std::size_t thread = 0; thread < 3; ++thread) crew.work(thread, (1 + some(4)) * 200 / divisor);
                    for (Time thread = some(6); thread < 3; ++thread) crew.hold(thread, 10 + some(300));
                    crew.barrier(shortest_barrier + some(3));
                }
                now[rank] = crew.join();
            }
        }
        end = *std::max_element(now.begin(), now.end());
        for (int rank = 0; rank < 3; ++rank) trace[rank].finalize(now[rank], end + 1);
    }

    TraceWriter trace{3};
    std::vector<Crew> crews;
    Time end = 0;
};

}  // namespace synthetic
