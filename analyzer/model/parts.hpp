// What a subject keeps about a rank beside its timelines, in a type that the model need not know.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "analyzer/base/time.hpp"

namespace analyzer {

struct Rank;
struct Thread;

/// A thread's time on the common clock. It does not decrease as the time grows.
using CorrectedTime = std::function<Time(const Thread&, Time)>;

struct RankPart {
    virtual ~RankPart() = default;
    /// Replaces each time that it holds.
    virtual void retime(const Rank& rank, const CorrectedTime& corrected) = 0;
};

/// At most one part of each type.
class RankParts {
public:
    /// Makes it at the first call.
    template <class Part>
    Part& get() {
        std::unique_ptr<RankPart>& part = parts_[typeid(Part)];
        if (!part) part = std::make_unique<Part>();
        return static_cast<Part&>(*part);
    }

    /// Null if the rank has none.
    template <class Part>
    const Part* find() const {
        const auto found = parts_.find(typeid(Part));
        return found == parts_.end() ? nullptr : static_cast<const Part*>(found->second.get());
    }

    void retime(const Rank& rank, const CorrectedTime& corrected) {
        for (auto& [type, part] : parts_) part->retime(rank, corrected);
    }

private:
    std::map<std::type_index, std::unique_ptr<RankPart>> parts_;
};

}  // namespace analyzer
