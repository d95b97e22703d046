#include "analyzer/base/stages.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace analyzer {

Results::Results(const Stages& stages, std::function<void(const char*)> announce)
    : stages_(stages), announce_(std::move(announce)) {
    provide(*this);
}

Results::~Results() {
    // A result may refer to those that it was made from.
    for (; !entries_.empty(); entries_.pop_back()) entries_.back().destroy(entries_.back().value);
}

void Results::make(const Types& types) {
    for (const std::type_index type : types) find_or_make(type);
}

void Results::make_all() {
    for (const Stages::Stage& stage : stages_.stages_) find_or_make(stage.makes);
}

void* Results::find_or_make(std::type_index type) {
    for (const Entry& entry : entries_) {
        if (entry.type == type) return entry.value;
    }
    for (const Stages::Stage& stage : stages_.stages_) {
        if (stage.makes != type || std::count(begun_.begin(), begun_.end(), type) > 0) continue;
        begun_.push_back(type);
        make(stage.needs);
        if (stage.phase) announce_(stage.phase);
        stage.run(stage.function, *this);
        return entries_.back().value;
    }
    throw std::logic_error(std::string("internal error: no stage makes ") + type.name() + ", or it needs itself");
}

}  // namespace analyzer
