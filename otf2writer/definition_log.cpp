#include "otf2writer/definition_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <system_error>

#include "otf2writer/names.hpp"

namespace otf2writer {

DefinitionLog::DefinitionLog() : pending_(heading) {
    for (const Definition& definition : standard_definitions()) intern(definition);
}

std::string_view DefinitionLog::body_of(std::string_view file) {
    // Version 1 has no calling contexts.
    for (const std::string_view known : {heading, std::string_view("mpirecord definitions 1\n")}) {
        if (file.starts_with(known)) return file.substr(known.size());
    }
    return {};
}

void DefinitionLog::attach(const std::string& path) {
    const std::lock_guard lock(mutex_);
    support::Descriptor file = support::open_file(path, O_RDWR | O_CREAT | O_EXCL);
    // Unlike flock, this kind of lock is not passed on to a child. Some file systems have neither.
    struct flock whole {};
    whole.l_type = F_WRLCK;
    fcntl(file.get(), F_SETLK, &whole);
    support::write_at(file.get(), pending_.data(), pending_.size(), 0);
    size_ = pending_.size();
    pending_ = std::string();
    file_ = std::move(file);
}

std::uint32_t DefinitionLog::append(Kind kind, const std::string& bytes) {
    if (!file_) {
        pending_ += bytes;
    } else if (error() == 0) {
        try {
            support::write_at(file_.get(), bytes.data(), bytes.size(), size_);
            size_ += bytes.size();
        } catch (const std::system_error& failure) {
            error_ = failure.code().value();
        }
    }
    return counts_[kind]++;
}

std::uint32_t DefinitionLog::add(const Definition& definition) {
    std::string bytes;
    serialize(definition, bytes);
    const std::lock_guard lock(mutex_);
    return append(definition.kind, bytes);
}

std::uint32_t DefinitionLog::intern(const Definition& definition) {
    std::string bytes;
    serialize(definition, bytes);
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = ids_.try_emplace(checksum(bytes.data(), bytes.size()));
    if (is_new) keep_name(definition, entry->second = append(definition.kind, bytes));
    return entry->second;
}

void DefinitionLog::keep_name(const Definition& definition, std::uint32_t id) {
    const std::string& text = definition.text;
    if (definition.kind == Kind::string &&
        (text.starts_with(names::source_file::mpi) || text == names::source_file::kernel ||
         text == names::kernel_region::preempted || text == names::kernel_region::blocked)) {
        names_.emplace(id, text);
    }
    if (definition.kind != Kind::region) return;
    const auto name = names_.find(definition.references.at(0)), file = names_.find(definition.references.at(2));
    if (name == names_.end() || file == names_.end()) return;
    const bool is_call = file->second == names::source_file::mpi;
    if (is_call || file->second == names::source_file::kernel) named_regions_.push_back({id, name->second, is_call});
}

std::vector<DefinitionLog::NamedRegion> DefinitionLog::named_regions() {
    const std::lock_guard lock(mutex_);
    return named_regions_;
}

void DefinitionLog::touch() {
    // The descriptor never changes once the callers of this function have started.
    if (file_) futimens(file_.get(), nullptr);
}

std::string DefinitionLog::contents(std::uint64_t skipped) {
    const std::uint64_t begin = heading.size() + skipped;
    std::unique_lock lock(mutex_);
    if (!file_) return pending_.substr(begin);
    const std::uint64_t end = size_;
    lock.unlock();  // the file only grows, and the program's threads must not wait for a read
    std::string bytes(end - begin, '\0');
    bytes.resize(support::read_at(file_.get(), bytes.data(), bytes.size(), begin));
    return bytes;
}

}  // namespace otf2writer
