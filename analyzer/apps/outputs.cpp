// Keeps what a command writes from replacing what it reads.
#include "analyzer/apps/session.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "naming/files.hpp"
#include "support/file.hpp"

namespace analyzer::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array output_options{"json", "html", "hdf5", "perfetto", "folded"};
constexpr std::array standard_streams{"standard input", "standard output", "standard error"};

std::array<bool, standard_streams.size()> was_closed{};

[[noreturn]] void refuse_output(const std::string& name, const std::string& reason) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", name, reason));
}

bool is_same_file(const struct stat& a, const struct stat& b) {
    return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/// Absolute and without links, as far as it exists.
fs::path resolved(const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool is_elf_file(const std::string& path) {
    const support::Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::string magic(4, '\0');
    return file && read(file.get(), magic.data(), magic.size()) > 0 && magic == "\177ELF";
}

/// Whether a file in one of a trace's folders can be its own. Theirs are named after a location, a rank or a probe,
/// but for the names of the code.
bool is_trace_name(const fs::path& file) {
    const std::string name = file.filename();
    return name.find_first_of("0123456789") == 0 || name.starts_with("probe.") || name == "names";
}

/// A name such as /dev/fd/3 would later stand for a file that the analyzer has opened itself.
void check_descriptor(const std::string& path) {
    struct stat named {};
    if (stat(path.c_str(), &named) != 0) {
        if (resolved(path).parent_path() == resolved("/proc/self/fd"))
            refuse_output(path, "that descriptor is not open");
        return;
    }
    for (std::size_t fd = 0; fd < was_closed.size(); ++fd) {
        struct stat placeholder {};
        if (was_closed[fd] && fstat(static_cast<int>(fd), &placeholder) == 0 && is_same_file(named, placeholder))
            refuse_output(path, std::string(standard_streams[fd]) + " is closed");
    }
}

}  // namespace

void reserve_standard_descriptors() {
    for (std::size_t fd = 0; fd < was_closed.size(); ++fd) {
        if (fcntl(static_cast<int>(fd), F_GETFD) != -1) continue;
        // The read end takes the lowest free number, which is this one.
        std::array<int, 2> ends{};
        if (pipe(ends.data()) != 0) support::throw_errno(std::string(standard_streams[fd]) + " is closed");
        close(ends[1]);
        was_closed[fd] = true;
    }
}

Outputs::Outputs(const Arguments& arguments) : outputs_{{"to standard output", "/proc/self/fd/1", {}}} {
    for (const char* option : output_options) {
        const std::string path = arguments.value(option).value_or("-");
        if (path == "-") continue;
        check_descriptor(path);
        outputs_.push_back({path, path, {}});
    }
    for (Output& output : outputs_) {
        struct stat status {};
        if (stat(output.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
        output.file = status;
        if (is_elf_file(output.path)) refuse_output(output.name, "it is a program or a library. Name another file.");
        if (status.st_size > 0 && naming::is_named_like_source(resolved(output.path)))
            refuse_output(output.name, "it is a source file. Name another file.");
    }
}

void Outputs::protect_file(const std::string& path, const char* what) const {
    std::optional<struct stat> input;
    for (const Output& output : outputs_) {
        if (!output.file) continue;
        if (!input && stat(path.c_str(), &input.emplace()) != 0) return;
        if (is_same_file(*output.file, *input))
            refuse_output(output.name, fmt::format("it is {}. Name another file.", what));
    }
}

bool Outputs::replaces_a_file() const {
    return std::ranges::any_of(outputs_, [](const Output& output) { return output.file && output.file->st_size > 0; });
}

void Outputs::protect_trace(const std::string& anchor) const {
    const std::string stem = fs::path(anchor).replace_extension();

    for (const std::string& part : {anchor, stem + ".compact", stem + ".def", stem + ".marker", stem + ".summary",
                                    stem + ".rest", stem, stem + ".journal"}) {
        const fs::path place = resolved(part);
        for (const Output& output : outputs_) {
            const fs::path target = resolved(output.path);
            if (!place.empty() && (target == place || (target.parent_path() == place && is_trace_name(target))))
                refuse_output(output.name, "it is a part of the trace. Name another file.");
        }
        if (!replaces_a_file()) continue;
        protect_file(part, "a part of the trace");
        std::error_code ignored;
        for (const fs::directory_entry& entry : fs::directory_iterator(part, ignored)) {
            if (is_trace_name(entry.path())) protect_file(entry.path(), "a part of the trace");
        }
    }
}

}  // namespace analyzer::cli
