// Reads what threads did to pipes, sockets, locks and children.
#include <optional>

#include "analyzer/import/otf2/subject_reader.hpp"
#include "analyzer/model/handovers.hpp"
#include "analyzer/model/processes.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

class HandoverReader : public SubjectReader {
public:
    HandoverReader(const ReadPlan& plan, Rank& rank)
        : definitions_(plan.definitions),
          rank_(rank),
          column_(rank.parts.get<Handovers>().all),
          actions_(definitions_.parameters.size()),
          threads_(rank.threads.size()) {
        const auto& known = otf2writer::names::handover::parameters;
        for (std::size_t action = 0; action < known.size(); ++action) {
            if (const ParameterId id = definitions_.parameter(known[action]); id != none<ParameterId>)
                actions_[id] = static_cast<Action>(action);
        }
    }

    bool read_parameter(EventAtHand& event, ParameterId parameter, std::uint64_t channel) override {
        const std::optional<Action> action = actions_[parameter];
        if (!action) return false;
        TimelineBuilder& timeline = event.timeline();
        State& state = threads_[event.thread_index()];
        const auto bytes = static_cast<std::uint32_t>(std::min<std::uint64_t>(value_of(event, bytes_), UINT32_MAX));
        Handover one{event.time(), channel,
                     bytes,        timeline.step(),
                     no_step,      event.thread_index(),
                     *action,      timeline.in_blocking_call()};
        if (event.thread_index() > 0 && (*action != Action::begin || channel != 0)) event.thread().is_helper = true;
        switch (*action) {
        case Action::ready:
            state.poll_to_read = state.poll_to_write = state.poll_to_reap = one.step;
            if (channel == 0) return true;
            break;
        case Action::read:
        case Action::accept: one.poll = std::exchange(state.poll_to_read, no_step); break;
        case Action::reap: one.poll = std::exchange(state.poll_to_reap, no_step); break;
        case Action::write: one.poll = std::exchange(state.poll_to_write, no_step); break;
        case Action::begin:
            if (!begin_thread(event, state, one)) return true;
            break;
        case Action::end:
            if (timeline.in_call() || state.has_ended) return true;
            state = {.has_ended = true};
            timeline.pause(one.time, idle_region);
            break;
        default: break;
        }
        column_.push_back(one);
        return true;
    }

    void finish() override {
        column_.seal();
        for (const ThreadId earlier_program : main_threads(definitions_, rank_.id)) {
            if (definitions_.index_in_rank(earlier_program) > 0) rank_.thread(earlier_program).is_helper = true;
        }
    }

private:
    /// Only the first action of each kind after a poll can tell what that was waiting for.
    struct State {
        StepIndex poll_to_read = no_step;
        StepIndex poll_to_write = no_step;
        StepIndex poll_to_reap = no_step;
        bool has_ended = false;
    };

    static std::uint64_t value_of(const EventAtHand& event, AttributeId id) {
        const EventAttribute* found = event.attribute(id);
        return found ? found->value : 0;
    }

    /// A thread may get its location long after it began. Returns whether its creator is known.
    bool begin_thread(EventAtHand& event, State& state, Handover& begin) const {
        TimelineBuilder& timeline = event.timeline();
        if (std::exchange(state.has_ended, false)) {
            const auto vacant = static_cast<std::uint64_t>(begin.time - timeline.step_begin());
            timeline.resume(begin.time - static_cast<Duration>(std::min(value_of(event, age_), vacant)));
        } else if (begin.step > 0) {
            return false;
        }
        return begin.channel != 0;
    }

    const Definitions& definitions_;
    Rank& rank_;
    Column<Handover>& column_;
    AttributeId bytes_ = definitions_.attribute(otf2writer::names::attribute::bytes);
    AttributeId age_ = definitions_.attribute(otf2writer::names::attribute::age);
    IdVector<ParameterId, std::optional<Action>> actions_;
    std::vector<State> threads_;
};

}  // namespace

std::unique_ptr<SubjectReader> handover_reader(const ReadPlan& plan, Rank& rank) {
    if (!plan.definitions.from_mpirecord ||
        plan.definitions.parameter(otf2writer::names::handover::parameters[0]) == none<ParameterId>)
        return nullptr;
    return std::make_unique<HandoverReader>(plan, rank);
}

}  // namespace analyzer
