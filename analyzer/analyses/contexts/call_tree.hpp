// Calling contexts by function, and the choice of the few that explain some time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/base/id.hpp"

namespace analyzer {

enum class FrameId : std::uint32_t {};

class CallTree {
public:
    enum class Kind : std::uint8_t {
        program,    // a function of the user's, or of a library that is not known
        nameless,   // code without a symbol
        numerical,  // in a library such as BLAS
        call,       // of MPI
        runtime,    // in a library whose time is its caller's
        state,      // no code, such as "[preempted]"
    };
    struct Node {
        FrameId parent;  // it has a smaller id
        std::string function;
        Kind kind;
        std::vector<FrameId> children{};
        bool is_phase = false;  // it takes turns with the rest of its caller, as the parts of a time step do
    };
    /// Seconds for each node, callees included.
    using Times = IdVector<FrameId, double>;

    static constexpr FrameId root{0};

    /// The node of `function` below `parent`. A function that calls itself stays in one node.
    FrameId add(FrameId parent, const std::string& function, Kind kind);

    void mark_phase(FrameId node) { nodes_[node].is_phase = true; }

    const Node& operator[](FrameId node) const { return nodes_[node]; }
    std::uint32_t size() const { return nodes_.size(); }

    /// Turns the time of each node's own code into that with its callees.
    void add_callees(Times& times) const;
    /// Raises each node to its largest child, for differences, which may cancel in their sum.
    void raise_callers(Times& times) const;
    /// Whether the node is more than a detail of its caller's own work.
    bool stands_alone(FrameId node) const;
    /// The whole without the states, so that what is chosen does not depend on how much the run was preempted.
    double time_in_code(const Times& times) const;
    /// Without the callees that stand alone.
    double own_time(const Times& times, FrameId node) const;

private:
    IdVector<FrameId, Node> nodes_{{none<FrameId>, "", Kind::nameless}};
    std::map<std::pair<FrameId, std::string>, FrameId> known_;
};

/// One function, in the calling contexts in which it was chosen.
struct Branch {
    std::vector<FrameId> nodes;  // the largest first
    bool own_code_only;          // without the callees that stand alone
    double time;
};

/// Branches that do not overlap, the largest first. Going down from the root, a function gives way to its callees if it
/// holds nearly all of the time, or if it is no phase and its time divides among them. It does not give way to a single
/// helper that others call too, which `usual` tells: the time that each node takes in the run.
std::vector<Branch> choose_branches(const CallTree& tree, const CallTree::Times& times, const CallTree::Times& usual);

/// The same inside one branch, in which phases give way too.
std::vector<Branch> parts_of(const CallTree& tree, const CallTree::Times& times, const Branch& branch);

/// The functions that hold nearly all of the time, from the outermost.
std::vector<FrameId> trunk_of(const CallTree& tree, const CallTree::Times& times);

inline constexpr std::uint32_t no_branch = UINT32_MAX;

/// For each node, the index of the branch that holds its own code.
IdVector<FrameId, std::uint32_t> branch_of_nodes(const CallTree& tree, const std::vector<Branch>& branches);

}  // namespace analyzer
