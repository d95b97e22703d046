// What every stream of kernel events must satisfy.
#pragma once

#include <vector>

#include "kernelbridge/event.hpp"

/// Whether times never fall, and every interval is left in the right order.
inline bool is_ordered_and_nested(const std::vector<kernelbridge::Event>& events) {
    std::vector<kernelbridge::NameId> open;
    std::int64_t time = INT64_MIN;
    for (const kernelbridge::Event& event : events) {
        if (event.time < time) return false;
        time = event.time;
        if (event.kind == kernelbridge::Kind::enter) open.push_back(event.name);
        if (event.kind != kernelbridge::Kind::leave) continue;
        if (open.empty() || open.back() != event.name) return false;
        open.pop_back();
    }
    return open.empty();
}
