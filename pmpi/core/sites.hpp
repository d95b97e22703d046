// From an address in the running program to the ids that its events carry.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "otf2writer/record.hpp"
#include "pmpi/core/code_map.hpp"
#include "pmpi/core/options.hpp"

namespace pmpi {

enum class Pace : std::uint8_t {
    ordinary,
    waits,  // usually for another rank
    polls,  // has no counters: they would break up a run of polls, and take longer to read than a poll takes
};

/// A library whose calls are wrapped.
struct WrappedLibrary {
    std::string_view source_file;  // of its regions
    std::uint8_t paradigm;         // OTF2_Paradigm
    /// Whether a file, named without its folder, is a layer of the library for another language.
    bool (*is_binding)(std::string_view file);
};

/// A row of a generated table of wrappers.
struct WrappedFunction {
    std::string_view name;
    std::string_view call_class;
    std::uint8_t role;  // OTF2_RegionRole
    Pace pace;
    const WrappedLibrary& library;
};

/// A place that calls a wrapped function, or the start of a program function.
struct Site {
    const void* address = nullptr;
    const WrappedFunction* function = nullptr;
    std::uint32_t region = otf2writer::no_id;  // stays so if the filter leaves it out
    std::uint32_t text = otf2writer::no_id;    // of the code address
    /// The call comes from the library's own Fortran or C++ layer, and the user's call is further up the stack.
    bool in_binding = false;
    /// If so: how many words above the wrapper's frame the user's return address was found last; 0 if never.
    std::uint16_t caller_slot = 0;
    std::uint32_t epoch = 0;

    [[gnu::always_inline]] bool is(const void* place, const WrappedFunction* called) const {
        return address == place && function == called && epoch == code_epoch.load(std::memory_order_relaxed);
    }
};

/// All sites of the process. Thread-safe.
class Sites {
public:
    Sites(otf2writer::DefinitionLog& log, CodeMap& code, const Filter& filter)
        : log_(log), code_(code), filter_(filter) {}

    /// Defines the site when it is first seen. `function` is null for a program function.
    Site define(const void* address, const WrappedFunction* function);
    /// Nothing if it has not been seen.
    std::optional<Site> find(const void* address, const WrappedFunction* function);

private:
    otf2writer::DefinitionLog& log_;
    CodeMap& code_;
    const Filter& filter_;
    std::mutex mutex_;
    std::map<std::pair<const void*, const WrappedFunction*>, Site> sites_;
};

/// One thread's recent sites.
class SiteCache {
public:
    explicit SiteCache(Sites& sites) : sites_(sites) {}

    /// `frame` is an object on the stack of the wrapper. If a definition fails, the site has no region.
    [[gnu::always_inline]] const Site& at(const void* address, const WrappedFunction* function, const void* frame) {
        const Site& site = entry(address);
        if (site.is(address, function) && !site.in_binding) [[likely]] {
            return site;
        }
        return look_further(address, function, frame);
    }

private:
    Site& entry(const void* address) {
        return entries_[reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15 >> (64 - index_bits)];
    }
    const Site& look_further(const void* address, const WrappedFunction* function, const void* frame) noexcept;
    const Site& user_site(Site& binding, const void* frame);
    const Site& keep(const Site& site, const Site& binding);

    static constexpr int index_bits = 9;
    Sites& sites_;
    std::array<Site, 1 << index_bits> entries_{};
    Site spare_;
};

}  // namespace pmpi
