// What threads gave each other through pipes, sockets, locks and the like.
#pragma once

#include "analyzer/model/trace.hpp"
#include "otf2writer/handover_names.hpp"

namespace analyzer {

using Action = otf2writer::names::handover::Action;
using Medium = otf2writer::names::handover::Medium;
using otf2writer::names::handover::medium_of;

/// One thread's action on a channel.
struct Handover {
    Time time;
    std::uint64_t channel;
    std::uint32_t bytes;
    StepIndex step;  // for a thread's begin, the step before it
    StepIndex poll;  // the call of poll, select or the like that waited in its place; or no_step
    std::uint16_t thread;
    Action action;
    bool in_call;  // the step is the call that did it
};
static_assert(sizeof(Handover) == 32);

struct Handovers : RankPart {
    Column<Handover> all;  // in the order of time

    void retime(const Rank& rank, const CorrectedTime& corrected) override {
        all.update_all([&](Handover& one) { one.time = corrected(rank.threads[one.thread], one.time); });
    }
};

/// Calls `visit(const Handover&)`.
template <class Visit>
void each_handover(const Rank& rank, Visit visit) {
    if (const Handovers* handovers = rank.parts.find<Handovers>()) {
        for (const Handover& one : handovers->all) visit(one);
    }
}

}  // namespace analyzer
