#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/names.hpp"
#include "pmpi/core/symbol_table.hpp"

namespace pmpi {

/// Names addresses of this process by module, so that they mean something after it has ended. Thread-safe.
class CodeMap {
public:
    /// Past this many, a sampled address is stored as a near one that is known, or else as unknown.
    static constexpr std::size_t max_sampled = 16384;

    explicit CodeMap(otf2writer::DefinitionLog& log) : log_(log) {}

    otf2writer::names::CodeAddress locate(std::uint64_t address);

    /// The string id of an address from a sample or a page fault.
    std::uint32_t sampled(std::uint64_t address);
    /// How often `sampled` had to give another address.
    std::uint64_t blurred();

    /// The function that starts at the address, or else its module and offset.
    std::string function_name(const otf2writer::names::CodeAddress& code);

    /// Held over fork: a child would never get the loader's lock if another thread had it here.
    std::recursive_mutex& mutex() { return mutex_; }

private:
    const std::string& real_path(const std::string& loader_name);

    otf2writer::DefinitionLog& log_;
    std::recursive_mutex mutex_;
    std::map<std::uint64_t, std::uint32_t> sampled_;
    std::uint64_t blurred_ = 0;
    std::map<std::string, std::string> paths_;
    std::map<std::string, SymbolTable> symbols_;
};

/// Where a path that the loader knows really is; the path itself if it is not a file.
std::string resolve_path(const std::string& path);

}  // namespace pmpi
