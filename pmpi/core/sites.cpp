#include "pmpi/core/sites.hpp"

#include <otf2/OTF2_Definitions.h>
#include <unwind.h>

#include <algorithm>

#include "pmpi/core/guard.hpp"

namespace pmpi {
namespace {

namespace names = otf2writer::names;

/// The return addresses above a given one, each with the top of the frame that holds it.
struct Callers {
    const void* above;
    bool reached = false;
    std::size_t count = 0;
    std::array<std::pair<const void*, std::uintptr_t>, 6> list{};
};

_Unwind_Reason_Code add_caller(_Unwind_Context* context, void* data) {
    Callers& callers = *static_cast<Callers*>(data);
    const auto* address = reinterpret_cast<const void*>(_Unwind_GetIP(context));
    if (callers.reached) callers.list[callers.count++] = {address, _Unwind_GetCFA(context)};
    callers.reached |= address == callers.above;
    return callers.count == callers.list.size() ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/// There are always this many readable words above a frame: the environment, or the thread's control block.
constexpr std::size_t max_caller_slot = 255;

[[gnu::no_sanitize_address]] const void* stack_word(const void* frame, std::size_t slot) {
    return static_cast<const void* const*>(frame)[slot];
}

std::uint16_t slot_holding(const void* address, const void* frame, std::uintptr_t top) {
    const std::size_t words = (top - reinterpret_cast<std::uintptr_t>(frame)) / sizeof(void*);
    for (std::size_t slot = std::min(words - 1, max_caller_slot); slot > 0; --slot) {
        if (stack_word(frame, slot) == address) return slot;
    }
    return 0;
}

}  // namespace

std::optional<Site> Sites::find(const void* address, const WrappedFunction* function) {
    // Its holder may be waiting for malloc, which the caller's signal handler has interrupted.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return std::nullopt;
    const auto known = sites_.find({address, function});
    return known != sites_.end() && known->second.is(address, function) ? std::optional(known->second) : std::nullopt;
}

Site Sites::define(const void* address, const WrappedFunction* function) {
    if (const std::optional<Site> known = find(address, function)) return *known;
    Site site{.address = address, .function = function, .epoch = code_epoch};
    // A return address is just past the call, and may be on the next line.
    const names::CodeAddress code = code_.locate(reinterpret_cast<std::uintptr_t>(address) - (function ? 1 : 0));
    if (function == nullptr) {
        const std::string name = code_.function_name(code);
        if (filter_.records(name, "")) {
            site.region =
                log_.region(name, code.text(), code.module, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_COMPILER);
        }
    } else if (filter_.records(function->name, function->call_class)) {
        site.region =
            log_.region(function->name, "", function->library.source_file, function->role, function->library.paradigm);
        site.text = log_.string(code.text());
        site.in_binding =
            function->library.is_binding(std::string_view(code.module).substr(code.module.rfind('/') + 1));
    }
    const std::lock_guard lock(mutex_);
    return sites_[{address, function}] = site;
}

const Site& SiteCache::look_further(const void* address, const WrappedFunction* function, const void* frame) noexcept {
    static constexpr Site unrecorded;
    const Site& binding = entry(address);
    if (binding.is(address, function) && binding.caller_slot != 0) {
        const void* caller = stack_word(frame, binding.caller_slot);
        const Site& cached = entry(caller);
        if (cached.is(caller, function) && !cached.in_binding) return cached;
    }
    // A program with more sites than the cache holds comes here often.
    if (const std::optional<Site> known = sites_.find(address, function); known && !known->in_binding)
        return entry(address) = *known;
    const Site* found = &unrecorded;
    guarded([&] {
        Site& site = entry(address);
        if (!site.is(address, function)) site = sites_.define(address, function);
        found = site.in_binding ? &user_site(site, frame) : &site;
    });
    return *found;
}

/// The binding's own entry is needed to find this one again.
const Site& SiteCache::keep(const Site& site, const Site& binding) {
    Site& cached = entry(site.address);
    return (&cached == &binding ? spare_ : cached) = site;
}

/// Unwinding takes microseconds, so it is done once for each site. After that the user's return address is read
/// from the same stack slot, and trusted if unwinding has found it before.
const Site& SiteCache::user_site(Site& binding, const void* frame) {
    const WrappedFunction* function = binding.function;
    if (binding.caller_slot != 0) {
        const void* caller = stack_word(frame, binding.caller_slot);
        const std::optional<Site> known = sites_.find(caller, function);
        if (known && !known->in_binding) return keep(*known, binding);
    }
    Callers callers{binding.address};
    _Unwind_Backtrace(add_caller, &callers);
    for (std::size_t i = 0; i < callers.count; ++i) {
        const auto [caller, top] = callers.list[i];
        const Site site = sites_.define(caller, function);
        if (site.in_binding) continue;
        binding.caller_slot = slot_holding(caller, frame, top);
        return keep(site, binding);
    }
    return binding;
}

}  // namespace pmpi
