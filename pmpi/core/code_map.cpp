#include "pmpi/core/code_map.hpp"

#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <system_error>
#include <vector>

#include "otf2writer/kept_names.hpp"
#include "pmpi/core/clock.hpp"

namespace pmpi {
namespace {

using otf2writer::names::CodeAddress;

std::string hexadecimal(std::span<const unsigned char> bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : bytes) text += {digits[byte >> 4], digits[byte & 15]};
    return text;
}

/// For a loaded file without a build id. If it has been replaced since, this is an id that no file has.
std::string stand_in_id(const std::string& path) {
    struct stat status {};
    if (!path.starts_with('/')) return {};
    try {
        if (support::read_file("/proc/self/maps").find(path + " (deleted)\n") != std::string::npos) return "00";
    } catch (const std::system_error&) {
        // Without /proc, the file is taken to be the loaded one.
    }
    return stat(path.c_str(), &status) == 0 ? otf2writer::stand_in_build_id(status) : "00";
}

}  // namespace

std::atomic<std::uint32_t> code_epoch = 0;

std::string resolve_path(const std::string& path) {
    std::array<char, PATH_MAX> resolved{};
    return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

void CodeMap::refresh() {
    constexpr std::size_t most_unloaded = 4096;
    const std::lock_guard no_fork(loader_mutex_);
    const LoaderCounts counts = LoaderCounts::now();
    if (counts == seen_) return;
    std::vector<std::pair<Mapping, std::string>> modules;
    each_module([&](const LoadedModule& module) {
        modules.emplace_back(
            Mapping{module.begin(), module.end(), module.base(), module.unwind_table(), module.path(), nullptr},
            hexadecimal(module.build_id()));
    });
    const std::lock_guard lock(mutex_);
    std::map<std::uint64_t, Mapping> before = std::exchange(loaded_, {});
    for (auto& [module, build_id] : modules) {
        const auto known = before.find(module.end);
        if (known != before.end() && known->second.base == module.base &&
            known->second.loader_name == module.loader_name &&
            (build_id.empty() || known->second.file->first.second == build_id)) {
            loaded_.insert(before.extract(known));
            continue;
        }
        const std::string path = resolve_path(module.loader_name.empty() ? "/proc/self/exe" : module.loader_name);
        module.file = &*files_.try_emplace({path, build_id.empty() ? stand_in_id(path) : build_id}).first;
        loaded_[module.end] = module;
    }
    seen_ = counts;
    if (!before.empty()) ++code_epoch;
    for (auto& [end, gone] : before) {
        gone.until = read_clock();
        unloaded_.push_back(std::move(gone));
        if (unloaded_.size() > most_unloaded) unloaded_.pop_front();
    }
}

const CodeMap::Mapping* CodeMap::mapping_at(std::uint64_t address, std::uint64_t time) {
    const auto holds = [&](const Mapping& mapping) { return address >= mapping.begin && address < mapping.end; };
    const auto later = std::ranges::upper_bound(unloaded_, time, {}, &Mapping::until);
    if (const auto gone = std::find_if(later, unloaded_.end(), holds); gone != unloaded_.end()) return &*gone;
    const auto present = loaded_.upper_bound(address);
    return present != loaded_.end() && holds(present->second) ? &present->second : nullptr;
}

CodeAddress CodeMap::locate(std::uint64_t address) {
    std::unique_lock lock(mutex_);
    if (mapping_at(address, UINT64_MAX) == nullptr) {
        // Its library may have been loaded unannounced.
        lock.unlock();
        if (const std::unique_lock is_free(loader_mutex_, std::try_to_lock); is_free) refresh();
        lock.lock();
    }
    const Mapping* mapping = mapping_at(address, UINT64_MAX);
    if (mapping == nullptr) return {"?", 0, ""};
    return {mapping->file->first.first, address - mapping->base, mapping->file->first.second};
}

CodeMap::Module CodeMap::module_at(std::uint64_t address, std::uint64_t time) {
    const std::lock_guard lock(mutex_);
    const Mapping* mapping = mapping_at(address, time);
    if (mapping == nullptr) return {};
    return {&mapping->file->first, mapping->base, mapping->until == UINT64_MAX ? mapping->unwind_table : 0};
}

std::uint32_t CodeMap::sampled(std::uint64_t address, std::uint64_t time) {
    const std::lock_guard lock(mutex_);
    const Mapping* mapping = mapping_at(address, time);
    if (mapping == nullptr) return log_.string(CodeAddress{"?", 0, ""}.text());
    auto& [file, contents] = *mapping->file;
    std::uint64_t offset = address - mapping->base;
    if (sampled_addresses_ >= max_sampled_ && mapping->until == UINT64_MAX && !contents.sampled.contains(offset)) {
        // It takes a return address, and so looks at the byte before.
        if (void* start = _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(address + 1))) {
            offset = reinterpret_cast<std::uint64_t>(start) - mapping->base;
            ++samples_without_line_;
        }
    }
    if (const auto known = contents.sampled.find(offset); known != contents.sampled.end()) return known->second;
    ++sampled_addresses_;
    const std::uint32_t id = log_.add({.text = CodeAddress{file.first, offset, file.second}.text()});
    return contents.sampled[offset] = id;
}

std::string CodeMap::sampling_warning() {
    const std::lock_guard lock(mutex_);
    if (samples_without_line_ == 0) return {};
    return "A rank keeps " + std::to_string(max_sampled_) + " sampled addresses, so " +
           std::to_string(samples_without_line_) + " samples or faults have their function's first line for their own.";
}

std::string CodeMap::function_name(const CodeAddress& code) {
    const std::lock_guard lock(mutex_);
    std::optional<SymbolTable>& symbols = files_[{code.module, code.build_id}].symbols;
    if (!symbols) symbols.emplace(code.module);
    std::string name = symbols->function_at(code.address);
    if (!name.empty()) return name;
    name = CodeAddress{code.module.substr(code.module.rfind('/') + 1), code.address, ""}.text();
    name.pop_back();
    return name;
}

}  // namespace pmpi
