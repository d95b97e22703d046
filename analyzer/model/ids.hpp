// The dense numbers that stand for things in a trace. None of them is an OTF2 id.
#pragma once

#include "analyzer/base/id.hpp"
#include "analyzer/base/time.hpp"

namespace analyzer {

enum class RankId : std::uint32_t {};    // in MPI_COMM_WORLD
enum class ThreadId : std::uint32_t {};  // over all ranks; those of one rank are consecutive
enum class StringId : std::uint32_t {};
enum class RegionId : std::uint32_t {};
enum class GroupId : std::uint32_t {};
enum class CommId : std::uint32_t {};
enum class CounterId : std::uint32_t {};
enum class TriggerId : std::uint32_t {};
enum class ParameterId : std::uint32_t {};
enum class AttributeId : std::uint32_t {};
enum class ContextId : std::uint32_t {};  // a call stack, by its innermost frame
enum class PathId : std::uint32_t {};     // a call path, over all ranks
enum class NodeId : std::uint32_t {};     // a call path, among those of one thread

}  // namespace analyzer
