#include "pmpi/stacks/stacks.hpp"

#include <algorithm>

#include "pmpi/core/thread.hpp"
#include "pmpi/stacks/call_stacks.hpp"
#include "pmpi/stacks/context_tree.hpp"
#include "pmpi/stacks/sample_stacks.hpp"
#include "support/text.hpp"

namespace pmpi {

struct Stacks::Location {
    Location(Stacks& stacks, Thread& thread) : calls(stacks, thread, callers), samples(stacks, thread, callers) {}

    KnownCallers callers;
    CallStacks calls;
    SampleStacks samples;
};

Stacks::Stacks(Recorder& recorder)
    : Source(recorder),
      unwinder_(std::make_unique<Unwinder>(recorder.code())),
      contexts_(std::make_unique<ContextTree>(recorder.log(), recorder.code())) {}

Stacks::~Stacks() = default;

std::vector<Option> Stacks::options() {
    const auto take = [this](std::string_view value) {
        const std::vector<std::string> words = support::split_list(support::lower_case(value));
        const auto count = [&](std::string_view word) { return std::count(words.begin(), words.end(), word); };
        if (count("samples") + count("calls") + count("none") != std::ssize(words) || words.empty())
            return "samples, calls, both with a comma, or none";
        of_samples_ = count("samples") > 0;
        of_calls_ = count("calls") > 0;
        return "";
    };
    return {
        {"stacks", "WHERE", "which events get their call stack: samples,calls (the default), either, or none", take}};
}

void Stacks::add_location(Thread& thread) {
    const std::shared_ptr<Location>& location = locations_[thread] = std::make_shared<Location>(*this, thread);
    if (of_calls_) thread.set_call_stacks(&location->calls);
}

void Stacks::end_thread(Thread& thread) {
    locations_[thread]->calls.forget();
}

void Stacks::end() {
    if (const std::string warning = contexts_->warning(); !warning.empty())
        recorder_.note(otf2writer::names::rank_property::warning, warning);
    if (const std::uint64_t calls = calls_over_budget_; calls > 0) {
        // Rounded down, so that the report can merge the ranks' warnings.
        const std::string count = "1" + std::string(std::to_string(calls).size() - 1, '0');
        recorder_.note(otf2writer::names::rank_property::warning,
                       "Following new call stacks took too long, so " + count +
                           " or more of a rank's MPI calls have only their call site, under [truncated].");
    }
}

SampleStacks* Stacks::of_samples(const Thread& thread) {
    return of_samples_ ? &locations_[thread]->samples : nullptr;
}

void Stacks::set_interpreter(Interpreter* interpreter) {
    interpreter_.store(interpreter, std::memory_order_release);
    ++code_epoch;  // the threads forget the stacks of their calls
}

std::uint32_t Stacks::define(const InterpretedLine& line) {
    return contexts_->define(line);
}

}  // namespace pmpi
