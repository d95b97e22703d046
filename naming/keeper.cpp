#include "naming/keeper.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "naming/files.hpp"
#include "otf2writer/definitions.hpp"
#include "otf2writer/names.hpp"

namespace naming {
namespace {

/// A keeper that is killed loses at most this many.
constexpr std::size_t addresses_per_record = 4096;
constexpr std::size_t largest_source = 1 << 20;
constexpr std::size_t most_source_bytes = 16 << 20;

}  // namespace

std::string held_name(const std::string& path) {
    return std::to_string(otf2writer::checksum(path.data(), path.size()));
}

Keeper::Keeper(int file, KeptNames kept, std::function<std::vector<std::string>(const std::string&)> other_paths)
    : file_(file), kept_(std::move(kept)), other_paths_(std::move(other_paths)) {
    if (ftruncate(file_, static_cast<off_t>(kept_.valid_bytes)) != 0) support::throw_errno("cannot write");
    for (const auto& [path, source] : kept_.sources) {
        sources_seen_.insert(path);
        source_bytes_ += source.text.size();
    }
}

void Keeper::append(const std::string& record) {
    support::write_at(file_, record.data(), record.size(), kept_.valid_bytes);
    kept_.valid_bytes += record.size();
}

void Keeper::note(std::string_view text) {
    if (!text.starts_with('/')) return;
    if (auto code = otf2writer::names::CodeAddress::parse(text)) {
        const ModuleKey module(std::move(code->module), std::move(code->build_id));
        if (const auto known = kept_.modules.find(module);
            known != kept_.modules.end() && known->second.contains(code->address))
            return;
        Work& work = modules_[module];
        if (work.seen.insert(code->address).second) work.pending.insert(code->address);
    } else if (std::string path(text); is_named_like_source(path) && !sources_seen_.contains(path)) {
        scripts_.insert(std::move(path));
    }
}

void Keeper::keep_source(const std::string& path, std::uint64_t built_at) {
    if (!kept_.with_source || !path.starts_with('/') || !sources_seen_.insert(path).second) return;
    std::error_code failure;
    const std::string real = std::filesystem::canonical(path, failure);
    struct stat status {};
    if (failure || is_system_file(real) || !is_named_like_source(real) || stat(real.c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode) ||
        static_cast<std::size_t>(status.st_size) > std::min(largest_source, most_source_bytes - source_bytes_))
        return;
    KeptSource source{"", modified_at(status) > built_at};
    try {
        source.text = support::read_file(real);
    } catch (const std::system_error&) {
        return;
    }
    // Asked after the reading, so that an edit meanwhile is seen too.
    if (stat(real.c_str(), &status) != 0 || changed_at(status) > kept_.start) return;
    source_bytes_ = std::min(most_source_bytes, source_bytes_ + source.text.size());
    append(source_record(path, source));
}

void Keeper::keep_scripts() {
    for (const std::string& path : std::exchange(scripts_, {})) keep_source(path, UINT64_MAX);
}

void Keeper::keep_module(const ModuleKey& module, Work& work, const std::function<bool()>& interrupted) {
    if (!work.binary) work.binary = std::make_unique<Binary>(module.first, module.second, other_paths_(module.first));
    Binary& binary = *work.binary;
    while (!work.pending.empty() && !interrupted()) {
        std::vector<NamedAddress> batch;
        do {
            const std::uint64_t address = work.pending.extract(work.pending.begin()).value();
            batch.push_back({address, binary.function_start(address), binary.frames(address)});
        } while (!work.pending.empty() && batch.size() < addresses_per_record && !interrupted());
        if (binary.state() != Binary::State::usable || binary.was_overwritten()) return work.pending.clear();
        append(addresses_record(module, batch));
        for (const NamedAddress& named : batch) {
            for (const Frame& frame : named.frames) keep_source(frame.file, binary.built_at());
        }
    }
}

std::vector<std::pair<const ModuleKey, Keeper::Work>*> Keeper::waiting(Progress which) {
    std::multimap<std::uint64_t, std::pair<const ModuleKey, Work>*, std::greater<>> by_time;
    for (auto& entry : modules_) {
        if (entry.second.pending.empty()) continue;
        const std::string& path = entry.first.first;
        struct stat status {};
        const bool is_there = stat(path.c_str(), &status) == 0;
        if (which == Progress::all || !is_there || is_users_own(path, status))
            by_time.emplace(is_there ? modified_at(status) : UINT64_MAX, &entry);
    }
    std::vector<std::pair<const ModuleKey, Work>*> modules;
    modules.reserve(by_time.size());
    for (const auto& entry : by_time) modules.push_back(entry.second);
    return modules;
}

void Keeper::keep(Progress which, const std::function<bool()>& interrupted) {
    keep_scripts();
    for (auto* module : waiting(which)) {
        if (!interrupted()) keep_module(module->first, module->second, interrupted);
    }
}

void Keeper::finish(Progress which) {
    keep_scripts();
    for (auto* module : waiting(which)) {
        keep_module(module->first, module->second, [] { return false; });
        module->second.binary.reset();
    }
    append(progress_record(which));
}

void Keeper::close_binaries() {
    for (auto& [module, work] : modules_) work.binary.reset();
}

}  // namespace naming
