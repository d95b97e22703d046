#include "pmpi/stacks/context_tree.hpp"

#include <otf2/OTF2_Definitions.h>

#include <algorithm>

#include "otf2writer/names.hpp"
#include "otf2writer/record.hpp"

namespace pmpi {
namespace {

using otf2writer::no_id;

constexpr std::size_t frames_kept_when_full = 3;
constexpr std::uint32_t no_line = UINT32_MAX;

std::vector<std::uint32_t> without_recursion(std::span<const std::uint32_t> path) {
    std::vector<std::uint32_t> kept;
    for (const std::uint32_t place : path) {
        kept.erase(std::ranges::find(kept, place), kept.end());
        kept.push_back(place);
    }
    return kept;
}

}  // namespace

std::uint32_t ContextTree::add(const Place& place) {
    places_.push_back(place);
    return places_.size() - 1;
}

/// Each has a number above 0, which is the offset of code outside any module.
std::uint32_t ContextTree::artificial(std::string_view name, std::uint64_t number) {
    if (const std::uint64_t known = native_.find(0, number)) return known - 1;
    const std::uint32_t region = log_.region(name, "", "", OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_SAMPLING);
    const std::uint32_t place = add({region, no_id, no_line});
    native_.insert(0, number, place + 1);
    return place;
}

/// The place that stands for frames that are not known.
std::uint32_t ContextTree::truncation() {
    return artificial(otf2writer::names::stack::truncated, 1);
}

std::uint32_t ContextTree::of_recorder() {
    const std::lock_guard lock(mutex_);
    const std::uint32_t place = artificial(otf2writer::names::stack::recorder, 2);
    std::uint32_t context = no_id;
    descend({&place, 1}, SIZE_MAX, context);
    return context;
}

std::uint32_t ContextTree::place_of(const Frame& frame, std::uint64_t time) {
    if (frame.interpreted != Frame::native) return frame.interpreted;
    static const CodeMap::File unknown{"?", ""};
    const CodeMap::Module module = code_.module_at(frame.address, time);
    const std::uint64_t offset = module.file != nullptr ? frame.address - module.base : 0;
    const auto key = reinterpret_cast<std::uintptr_t>(module.file);
    if (const std::uint64_t known = native_.find(key, offset)) return known - 1;
    if (places_.size() >= room_) return truncation();
    const auto& [path, build_id] = module.file != nullptr ? *module.file : unknown;
    const std::uint32_t region =
        log_.region(path.substr(path.rfind('/') + 1), "", "", OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING);
    const std::uint32_t text = log_.string(otf2writer::names::CodeAddress{path, offset, build_id}.text());
    const std::uint32_t place = add({region, text, no_line});
    native_.insert(key, offset, place + 1);
    return place;
}

std::uint32_t ContextTree::define(const InterpretedLine& line) {
    std::uint64_t names = 0;
    for (const std::string_view name : {line.language, line.function, line.file})
        names = names * 31 + otf2writer::checksum(name.data(), name.size());
    const std::uint64_t lines = std::uint64_t{line.first_line} << 32U | line.line;
    const std::lock_guard lock(mutex_);
    if (const std::uint64_t known = interpreted_.find(names, lines)) return known - 1;
    if (places_.size() >= room_) return truncation();
    const std::uint32_t region =
        log_.intern({otf2writer::Kind::region,
                     {log_.string(line.function), log_.string(line.language), log_.string(line.file)},
                     {OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING, line.first_line}});
    const std::uint32_t place = add({region, no_id, line.line == no_line ? 0 : line.line});
    interpreted_.insert(names, lines, place + 1);
    return place;
}

/// Finds or defines the context of a path, outermost first. False if the tree would outgrow the limit.
bool ContextTree::descend(std::span<const std::uint32_t> path, std::size_t limit, std::uint32_t& context) {
    context = no_id;
    for (std::size_t depth = 0; depth < path.size(); ++depth) {
        if (const std::uint64_t known = contexts_.find(context, path[depth])) {
            context = known - 1;
            continue;
        }
        if (contexts_.size() + path.size() - depth > limit) return false;
        const Place& place = places_.at(path[depth]);
        otf2writer::Definition definition{otf2writer::Kind::context, {place.region, context, place.code_address}};
        if (place.line != no_line) definition.numbers = {place.line};
        const std::uint32_t id = log_.add(definition);
        contexts_.insert(context, path[depth], std::uint64_t{id} + 1);
        context = id;
    }
    return true;
}

std::uint32_t ContextTree::define(std::span<const Frame> frames, bool complete, std::uint64_t time) {
    const std::lock_guard lock(mutex_);
    std::vector<std::uint32_t> path;
    path.reserve(frames.size() + 1);
    for (const Frame& frame : frames) {
        path.push_back(place_of(frame, time));
        const Place& place = places_.at(path.back());
        if (place.code_address != no_id || place.line != no_line) continue;
        path.pop_back();  // there was no room for it
        complete = false;
        break;
    }
    if (!complete) path.push_back(truncation());
    std::ranges::reverse(path);

    std::uint32_t context = no_id;
    if (descend(path, room_ / 8, context)) return context;
    const std::vector<std::uint32_t> shorter = without_recursion(path);
    const bool fits = descend(shorter, room_ / 4 * 3, context);
    shortened_ += !fits || shorter.size() < path.size() ? 1 : 0;
    if (fits) return context;
    path.erase(path.begin(), path.end() - static_cast<std::ptrdiff_t>(std::min(frames_kept_when_full, path.size())));
    if (path.front() != truncation()) path.insert(path.begin(), truncation());
    if (!descend(path, room_ - 1, context)) descend(std::span(path).first(1), room_, context);
    return context;
}

std::string ContextTree::warning() {
    const std::lock_guard lock(mutex_);
    if (shortened_ == 0) return {};
    return "A rank keeps " + std::to_string(room_) +
           " calling contexts, so some call stacks lack their recursive calls or are cut short.";
}

}  // namespace pmpi
