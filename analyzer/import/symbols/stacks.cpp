// The part of Symbols that turns recorded calling contexts into named frames.
#include <algorithm>
#include <ranges>

#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {
namespace {

/// Frames further out count as cut off. This also ends the cycles of a damaged trace.
constexpr std::size_t deepest_stack = 2048;
/// Of instrumented regions, only this many of the innermost count, since a recursion has a call path at each depth.
constexpr std::size_t deepest_nesting = 64;

bool is_in_c_library(const SourceLocation* frame) {
    return frame->library && frame->library->starts_threads;
}

/// A program starts in `_start`, which calls the C library. A thread starts in the C library.
void trim_start(std::vector<const SourceLocation*>& frames) {
    const auto is_start = [](const SourceLocation* frame) {
        return is_in_c_library(frame) || frame->function == "_start" || frame->function.starts_with("__libc_start");
    };
    const bool nameless_start = frames.size() > 1 && frames[0]->function.empty() && is_start(frames[1]);
    const auto first = std::find_if_not(frames.begin() + (nameless_start ? 1 : 0), frames.end(), is_start);
    if (first != frames.end()) frames.erase(frames.begin(), first);
}

bool is_named_program_code(const SourceLocation& frame) {
    return !frame.function.empty() && !frame.library;
}

}  // namespace

const std::vector<SourceLocation>& Symbols::frames_at(StringId address) {
    const auto [place, is_new] = frames_.try_emplace(address);
    std::vector<SourceLocation>& frames = place->second;
    if (!is_new) return frames;
    SourceLocation code;
    if (Module* module = module_of(address, code)) {
        for (Frame& frame : module->frames(code.address)) {
            const std::uint64_t start = frame.function.empty() ? module->function_start(code.address) : 0;
            // GCC makes a function of each parallel region's body.
            frame.function.resize(std::min(frame.function.size(), frame.function.find("._omp_fn.")));
            frames.push_back({std::move(frame.function), std::move(frame.file), frame.line, code.module,
                              start != 0 ? start : code.address});
        }
    } else {
        frames.push_back({trace_.definitions.strings[address], "", 0, "", 0});
    }
    for (SourceLocation& frame : frames) frame.library = library_of(frame.module, frame.function, frame.file);
    return frames;
}

std::span<const SourceLocation> Symbols::frames_of(ContextId context) {
    const CallingContext& defined = trace_.definitions.contexts[context];
    if (defined.address != none<StringId>) return frames_at(defined.address);
    const auto [place, is_new] = named_frames_.try_emplace(context);
    SourceLocation& frame = place->second;
    if (is_new) {
        const auto text = [&](StringId id) { return id == none<StringId> ? "" : trace_.definitions.strings[id]; };
        frame = {text(defined.function), text(defined.file), defined.line, "", 0};
        frame.library = library_of("", frame.function, frame.file);
    }
    return {&frame, 1};
}

CallStack Symbols::stack(SampledCode code) {
    CallStack stack;
    const auto add = [&](std::span<const SourceLocation> frames) {
        for (const SourceLocation& frame : frames) stack.frames.push_back(&frame);
    };
    if (code.leaf != none<StringId>) add(frames_at(code.leaf));
    const IdVector<ContextId, CallingContext>& contexts = trace_.definitions.contexts;
    ContextId at = code.stack;
    for (; at != none<ContextId> && !contexts[at].is_cut && stack.frames.size() < deepest_stack;
         at = contexts[at].parent)
        add(frames_of(at));
    stack.complete = code.stack != none<ContextId> && at == none<ContextId>;
    std::ranges::reverse(stack.frames);
    if (stack.complete) trim_start(stack.frames);
    return stack;
}

CallStack Symbols::instrumented_stack(PathId path) {
    CallStack stack;
    RegionId callee = none<RegionId>;
    for (std::size_t depth = 0; path != none<PathId> && depth < deepest_nesting; ++depth) {
        const PathId here = path;
        const CallPath& step = trace_.paths[here];
        path = step.parent;
        if (step.region == callee || step.leads_to != none<RegionId>) continue;
        const Region& region = trace_.region_of(here);
        if (region.kind != RegionKind::function) continue;
        callee = step.region;
        const auto [place, is_new] = region_frames_.try_emplace(callee);
        if (is_new) {
            place->second = locate(here);
            place->second.function = region.name;
        }
        stack.frames.push_back(&place->second);
    }
    std::ranges::reverse(stack.frames);
    return stack;
}

CallStack Symbols::stack(PathId path) {
    const CallPath& place = trace_.paths[path];
    if (place.stack != none<ContextId>) return stack(SampledCode{place.stack, none<StringId>});
    CallStack functions = instrumented_stack(path);
    if (!functions.frames.empty() || place.site == none<StringId>) return functions;
    return stack(SampledCode{none<ContextId>, place.site});
}

const SourceLocation* Symbols::site_of(const CallPath& path) {
    const SourceLocation* site = path.site == none<StringId> ? nullptr : &locate(path.site);
    if (path.stack == none<ContextId>) return site;
    const auto [place, is_new] = sites_.try_emplace(path.stack, site);
    if (is_new && !(site && std::ranges::all_of(frames_at(path.site), is_named_program_code))) {
        const SourceLocation* named = nullptr;
        // Even an address in a stripped program says more than the inside of stdio.
        const bool is_in_c_library = site && site->module_name().starts_with("libc.");
        for (const SourceLocation* frame : stack(SampledCode{path.stack, none<StringId>}).frames) {
            if (is_named_program_code(*frame)) named = frame;
            if (is_in_c_library && !frame->library) place->second = frame;
        }
        if (named) place->second = named;
    }
    return place->second;
}

const std::string& Symbols::telling_caller(PathId path) {
    if (!telling_callers_.empty()) return telling_callers_[path];
    telling_callers_.resize(trace_.paths.size());
    using Callers = std::vector<std::string_view>;  // the innermost first
    std::map<std::string, std::vector<std::pair<PathId, Callers>>> by_site;
    for (PathId id{}; number(id) < trace_.paths.size(); id = PathId{number(id) + 1}) {
        const SourceLocation* site = site_of(trace_.paths[id]);
        if (trace_.paths[id].stack == none<ContextId> || !site) continue;
        Callers callers;
        for (const SourceLocation* frame : stack(id).frames) {
            if (frame->function == site->function) break;
            if (is_named_program_code(*frame)) callers.push_back(frame->function);
        }
        std::ranges::reverse(callers);
        by_site[call_site(id)].emplace_back(id, std::move(callers));
    }
    for (const auto& [site, paths] : by_site) {
        const Callers& first = paths[0].second;
        std::size_t shared = first.size();
        for (const auto& [id, callers] : paths)
            shared = std::min<std::size_t>(shared, std::ranges::mismatch(first, callers).in1 - first.begin());
        for (const auto& [id, callers] : paths) {
            if (shared < callers.size()) telling_callers_[id] = callers[shared];
        }
    }
    return telling_callers_[path];
}

}  // namespace analyzer
