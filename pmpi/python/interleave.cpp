#include "pmpi/python/interleave.hpp"

#include <algorithm>
#include <span>

namespace pmpi::python {
namespace {

constexpr std::size_t nowhere = SIZE_MAX;

std::uint64_t size_of(const Frame& frame) {
    return frame.stack_end - frame.stack_begin;
}

/// The native frames of the evaluation loop, where there are no anchors. The compiler moves its rare paths to a
/// function without a name, which only the size of its frame gives away.
std::vector<std::size_t> frames_of_loop(const Runtime& runtime, std::span<const Frame> frames, std::size_t expected) {
    const auto named = std::ranges::find(frames, runtime.evaluation_loop, &Frame::function);
    std::vector<std::size_t> sure, likely;
    for (std::size_t index = 0; named != frames.end() && index < frames.size(); ++index) {
        const Frame& frame = frames[index];
        const bool is_named = frame.function == runtime.evaluation_loop;
        if (is_named) sure.push_back(index);
        if (is_named || (runtime.contains(frame.address) && size_of(frame) == size_of(*named))) likely.push_back(index);
    }
    return likely.size() == expected ? likely : sure;
}

/// For each evaluation, the index of its native frame, or `nowhere`.
std::vector<std::size_t> find_evaluations(const Runtime& runtime, const PythonStack& python,
                                          std::span<const Frame> frames, bool complete) {
    const std::size_t count = python.evaluations.size();
    if (!runtime.layout.has_inline_calls()) {
        std::vector<std::size_t> places = frames_of_loop(runtime, frames, count);
        // The innermost run may be starting or ending, and so be in only one of the two stacks.
        if (complete && python.whole && places.size() > count)
            places.erase(places.begin(), places.end() - static_cast<std::ptrdiff_t>(count));
        places.resize(count, nowhere);
        return places;
    }
    std::vector<std::size_t> places;
    std::size_t index = 0;
    for (const PythonStack::Evaluation& evaluation : python.evaluations) {
        while (index < frames.size() && frames[index].stack_end <= evaluation.anchor) ++index;
        const bool found = index < frames.size() && frames[index].stack_begin <= evaluation.anchor &&
                           runtime.contains(frames[index].address);
        places.push_back(found ? index : nowhere);
    }
    return places;
}

/// Where Python's outermost frames go if their evaluation was not found.
std::size_t outermost_place(const Runtime& runtime, std::span<const Frame> frames, bool complete) {
    if (!complete) return frames.size();
    // The last frame is the program's entry point, which is not the interpreter's even if it is in its file.
    for (std::size_t index = frames.size() - 1; index-- > 0;) {
        if (runtime.contains(frames[index].address)) return index;
    }
    return frames.size() - 1;
}

}  // namespace

void interleave(const Runtime& runtime, const PythonStack& python, std::vector<Frame>& frames, bool& complete) {
    if (python.lines.empty() || python.evaluations.empty() || frames.empty()) return;
    std::vector<std::size_t> places = find_evaluations(runtime, python, frames, complete);
    std::size_t outer = outermost_place(runtime, frames, complete);
    for (std::size_t index = places.size(); index-- > 0;) outer = places[index] = std::min(places[index], outer);

    const auto is_foreign = [&](const Frame& frame) { return !runtime.contains(frame.address); };
    const std::size_t first_foreign = std::ranges::find_if(frames, is_foreign) - frames.begin();
    const auto stays = [&](std::size_t index) {
        if (is_foreign(frames[index]) || (complete && index + 1 == frames.size())) return true;
        if (runtime.shares_module)
            return frames[index].function != runtime.evaluation_loop && !std::ranges::binary_search(places, index);
        return index < first_foreign && first_foreign < places.front();
    };

    std::vector<Frame> merged;
    std::size_t evaluation = 0, line = 0;
    for (std::size_t index = 0; index <= frames.size(); ++index) {
        for (; evaluation < places.size() && places[evaluation] == index; ++evaluation) {
            for (; line < python.evaluations[evaluation].end; ++line)
                merged.push_back({.interpreted = python.lines[line]});
        }
        if (!python.whole && evaluation == places.size()) break;
        if (index < frames.size() && stays(index)) merged.push_back(frames[index]);
    }
    frames = std::move(merged);
    complete = python.whole;
}

}  // namespace pmpi::python
