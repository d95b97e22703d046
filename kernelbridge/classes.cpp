#include "kernelbridge/classes.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace kernelbridge {
namespace {

/// A tracepoint's name becomes a path in tracefs, so it must not be able to leave that directory.
bool is_tracepoint(std::string_view word) {
    constexpr std::size_t longest = 128;
    const std::size_t colon = word.find(':');
    return colon != std::string_view::npos && colon != 0 && colon + 1 < word.size() && colon == word.rfind(':') &&
           word.size() <= longest &&
           word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-:") == std::string_view::npos;
}

std::string unknown_class(std::string_view word) {
    std::vector<std::string_view> names = {"all", "none", "default"};
    for (const ClassInfo& info : all_classes) names.push_back(info.name);
    const std::string hint = support::suggestion(word, names, "; the nearest is '", "'");
    return "unknown kernel class '" + support::printable(word) + "'" +
           (hint.empty() ? "; mpirecord --check lists them" : hint);
}

}  // namespace

Classes::Classes(std::initializer_list<Class> classes) {
    for (const Class id : classes) add(id);
}

Classes Classes::parse(std::string_view text, std::vector<std::string>& problems) {
    Classes result;
    bool none = false;
    for (const std::string& word : support::split_list(support::lower_case(text))) {
        const auto* info = std::find_if(std::begin(all_classes), std::end(all_classes),
                                        [&](const ClassInfo& candidate) { return candidate.name == word; });
        if (info != std::end(all_classes)) {
            result.add(info->id);
        } else if (word == "all") {
            for (const ClassInfo& each : all_classes) result.add(each.id);
        } else if (word == "default") {
            result.add(defaults());
        } else if (word == "none") {
            none = true;
        } else if (!is_tracepoint(word)) {
            problems.push_back(unknown_class(word));
        } else if (result.tracepoints_.size() == max_tracepoints) {
            problems.push_back("tracepoint '" + word + "' is past the limit of " + std::to_string(max_tracepoints));
        } else {
            result.add_tracepoint(word);
        }
    }
    return result.empty() && !none ? defaults() : result;
}

void Classes::add(const Classes& other) {
    bits_ |= other.bits_;
    for (const std::string& name : other.tracepoints_) add_tracepoint(name);
}

void Classes::add_tracepoint(std::string_view name) {
    const auto place = std::lower_bound(tracepoints_.begin(), tracepoints_.end(), name);
    if (place == tracepoints_.end() || *place != name) tracepoints_.emplace(place, name);
}

Classes Classes::privileged() const {
    Classes ordinary;
    for (const ClassInfo& info : all_classes) {
        if (!info.privileged) ordinary.add(info.id);
    }
    return without(ordinary);
}

Classes Classes::without(const Classes& other) const {
    Classes result;
    result.bits_ = bits_ & ~other.bits_;
    std::set_difference(tracepoints_.begin(), tracepoints_.end(), other.tracepoints_.begin(), other.tracepoints_.end(),
                        std::back_inserter(result.tracepoints_));
    return result;
}

std::string Classes::text() const {
    std::string result;
    for (const ClassInfo& info : all_classes) {
        if (has(info.id)) result.append(info.name).append(",");
    }
    for (const std::string& name : tracepoints_) result.append(name).append(",");
    if (result.empty()) return "none";
    result.pop_back();
    return result;
}

}  // namespace kernelbridge
