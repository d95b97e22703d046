#include "analyzer/import/symbols/module.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace analyzer {

Module::Module(naming::ModuleKey key, const naming::KeptModule* kept, std::vector<std::string> other_paths)
    : key_(std::move(key)), kept_(kept), other_paths_(std::move(other_paths)) {}

naming::Binary& Module::binary() {
    if (!binary_) binary_ = std::make_unique<naming::Binary>(key_.first, key_.second, other_paths_);
    return *binary_;
}

naming::Binary& Module::needed_binary() {
    state_ = binary().state();
    return binary();
}

void Module::close() {
    if (binary_) binary_->close();
}

std::optional<naming::NamedAddress> Module::kept(std::uint64_t address) {
    if (!kept_ || (!kept_->has_lines() && binary().has_lines())) return std::nullopt;
    return kept_->find(address);
}

std::string Module::function(std::uint64_t address) {
    const auto named = kept(address);
    return named ? named->frames.back().function : needed_binary().function(address);
}

std::vector<Frame> Module::frames(std::uint64_t address) {
    auto named = kept(address);
    return named ? std::move(named->frames) : needed_binary().frames(address);
}

std::uint64_t Module::function_start(std::uint64_t address) {
    const auto named = kept(address);
    return named ? named->function_start : needed_binary().function_start(address);
}

Module::Line Module::line(std::uint64_t address) {
    Frame innermost = std::move(frames(address).front());
    return {std::move(innermost.file), innermost.line};
}

Modules::Modules(std::optional<naming::ArchiveNames> archive)
    : archive_(std::move(archive)),
      kept_(std::make_unique<naming::KeptNames>(archive_ ? archive_->read() : naming::KeptNames{})) {
    // A module takes up to three descriptors: its own, and two for separate debugging information.
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    most_open_ = std::clamp<rlim_t>(descriptors.rlim_cur / 8, 1, 256);
}

Module& Modules::use(const std::string& path, const std::string& build_id) {
    const Key key(path, build_id);
    auto place = modules_.find(key);
    if (place == modules_.end()) {
        const auto found = kept_->modules.find(key);
        Module made(key, found == kept_->modules.end() ? nullptr : &found->second,
                    archive_ ? archive_->other_paths(path) : std::vector<std::string>());
        place = modules_.emplace(key, std::move(made)).first;
    }
    Module& module = place->second;
    std::erase(open_, &module);
    if (open_.size() == most_open_) {
        open_.front()->close();
        open_.erase(open_.begin());
    }
    open_.push_back(&module);
    return module;
}

}  // namespace analyzer
