#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/names.hpp"
#include "pmpi/base/loaded_module.hpp"
#include "pmpi/core/symbol_table.hpp"

namespace pmpi {

/// Changes when a library has been unloaded. Whatever was learnt of an address in an earlier epoch may be false now.
extern std::atomic<std::uint32_t> code_epoch;

/// Names addresses of this process by module, so that they mean something after it has ended. Thread-safe.
///
/// A sample is named up to a quarter of a second after it was taken, so the map also remembers libraries that have been
/// unloaded, and until when each held its addresses.
class CodeMap {
public:
    /// Its path and build id.
    using File = std::pair<std::string, std::string>;
    /// A file as it was loaded.
    struct Module {
        const File* file = nullptr;  // null if there is none; it lasts as long as the map
        std::uint64_t base = 0;
        std::uint64_t unwind_table = 0;  // 0 if it has none, or has been unloaded since
    };

    /// Past `max_sampled` addresses, a sample at a new one is stored as the start of its function.
    explicit CodeMap(otf2writer::DefinitionLog& log, std::size_t max_sampled = 1 << 18)
        : log_(log), max_sampled_(max_sampled) {
        refresh();
    }

    /// Catches up with the loader. Call it before the code of a new library runs.
    void refresh();

    otf2writer::names::CodeAddress locate(std::uint64_t address);
    /// The one that held the address at that time. It never asks the loader.
    Module module_at(std::uint64_t address, std::uint64_t time);

    /// The string id of the address of a sample or a page fault at that time.
    std::uint32_t sampled(std::uint64_t address, std::uint64_t time);
    /// Says how many samples lost their line; empty if none did.
    std::string sampling_warning();

    /// The function that starts at the address, or else its module and offset.
    std::string function_name(const otf2writer::names::CodeAddress& code);

    /// Held while the recorder has the loader's list, and over fork: a child would never get the loader's lock if
    /// another thread had it. Naming an address does not wait for it, since the program may hold the loader's lock.
    std::recursive_mutex& loader_mutex() { return loader_mutex_; }

private:
    struct Contents {
        std::unordered_map<std::uint64_t, std::uint32_t> sampled;  // string ids by the file's own addresses
        std::optional<SymbolTable> symbols;
    };
    struct Mapping {
        std::uint64_t begin, end, base, unwind_table;
        std::string loader_name;
        std::pair<const File, Contents>* file;
        std::uint64_t until = UINT64_MAX;  // the time at which it was found gone
    };

    const Mapping* mapping_at(std::uint64_t address, std::uint64_t time);

    otf2writer::DefinitionLog& log_;
    std::size_t max_sampled_;
    std::recursive_mutex loader_mutex_;
    LoaderCounts seen_;
    std::mutex mutex_;
    std::map<File, Contents> files_;
    std::map<std::uint64_t, Mapping> loaded_;  // by end
    std::deque<Mapping> unloaded_;             // the latest last
    std::size_t sampled_addresses_ = 0;
    std::uint64_t samples_without_line_ = 0;
};

/// Where a path that the loader knows really is; the path itself if it is not a file.
std::string resolve_path(const std::string& path);

}  // namespace pmpi
