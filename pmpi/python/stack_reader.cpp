#include "pmpi/python/stack_reader.hpp"

#include "pmpi/python/source_line.hpp"
#include "pmpi/stacks/stacks.hpp"

namespace pmpi::python {

template <class Memory>
bool StackReader::walk(const Runtime& runtime, Memory& memory, Address state) {
    positions_.clear();
    stack_.evaluations.clear();
    const auto entered = [&](Address anchor) { stack_.evaluations.push_back({positions_.size(), anchor}); };
    const Walk walk = walk_frames(
        runtime, memory, state, [&](Position position) { positions_.push_back(position); }, entered);
    stack_.whole = walk == Walk::whole;
    if (walk == Walk::too_deep) {
        entered(0);
        return true;
    }
    // A frame that is not linked to its caller yet ends the chain early.
    return stack_.whole && positions_.size() == (stack_.evaluations.empty() ? 0 : stack_.evaluations.back().end);
}

template <class Memory>
std::optional<PythonStack> StackReader::name(const Runtime& runtime, Memory& memory) {
    if (lines_.size() >= most_kept) {
        lines_.clear();
        files_.clear();
    }
    stack_.lines.clear();
    for (const Position position : positions_) {
        const std::uint64_t fingerprint = fingerprint_of(runtime.layout, memory, position);
        auto known = lines_.find(fingerprint);
        if (known == lines_.end()) {
            const std::optional<SourceLine> line = source_line(runtime.layout, memory, position);
            if (!line) return std::nullopt;
            const std::string file = absolute(line->file);
            const InterpretedLine named{"python", line->function, file, line->first_line, line->line};
            known = lines_.emplace(fingerprint, stacks_.define(named)).first;
        }
        stack_.lines.push_back(known->second);
    }
    return stack_;
}

/// A name such as <string> stays as it is.
std::string StackReader::absolute(const std::string& file) {
    const bool is_plain = file.starts_with('/') && file.find("/.") == std::string::npos;
    if (is_plain || file.starts_with('<')) return file;
    const auto [place, is_new] = files_.try_emplace(file);
    if (is_new) place->second = resolve_path(file);
    return place->second;
}

template bool StackReader::walk(const Runtime&, OwnMemory&, Address);
template bool StackReader::walk(const Runtime&, CopiedMemory&, Address);
template std::optional<PythonStack> StackReader::name(const Runtime&, OwnMemory&);
template std::optional<PythonStack> StackReader::name(const Runtime&, CopiedMemory&);

}  // namespace pmpi::python
