// What all subcommands share: the common options, the team, and the way to a trace.
#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/apps/command.hpp"
#include "analyzer/base/team/team.hpp"
#include "analyzer/export/html/html.hpp"
#include "analyzer/model/settings.hpp"

namespace otf2writer {
class Scratch;
}

namespace analyzer::cli {

/// A failure that every process of the team throws at the same point, so that none is left waiting.
class SharedFailure : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// For a TRACE that is a summary. `needy` is such as "--plugin needs them".
SharedFailure needs_events(const std::string& trace, std::string_view needy);

/// Must come before any file is opened. A closed standard descriptor would go to the next file, which /dev/stdout
/// then names. Each gets a placeholder that cannot be written.
void reserve_standard_descriptors();

/// The files that a command's options name for its results, and standard output. Every check throws
/// std::runtime_error with one line for the user.
class Outputs {
public:
    /// Must come before any file is opened. Refuses descriptors that are not open, and files that hold a program, a
    /// library or source code, whether or not the trace turns out to name them.
    explicit Outputs(const Arguments& arguments);

    /// Refuses the files of the trace with that anchor, by any of their names. It need not exist yet.
    void protect_trace(const std::string& anchor) const;
    /// Refuses that file. `what` says what it is.
    void protect_file(const std::string& path, const char* what) const;
    bool replaces_a_file() const;

private:
    struct Output {
        std::string name;
        std::string path;
        std::optional<struct stat> file;  // if it is a regular one already
    };

    std::vector<Output> outputs_;
};

class ProgressLine;

class Session {
public:
    static std::vector<Option> options();

    /// Throws UsageError for a bad value of a common option.
    explicit Session(const Arguments& arguments);
    ~Session();

    const Team& team() const { return *team_; }
    const Settings& settings() const { return settings_; }
    const Outputs& outputs() const { return outputs_; }

    /// From now on TRACE may be a summary. Otherwise the user is told that the command needs events.
    void accept_summaries() { accepts_summaries_ = true; }

    /// Collective. The anchor file that TRACE names. The trace of a killed or running job is recovered first.
    std::string resolve(const std::string& trace);

    /// Collective. Resolves TRACE, and lets `ask` make the results that the command needs.
    std::unique_ptr<Results> analyze(const std::string& trace, const std::function<void(Results&)>& ask);

    /// Only the leader writes: to a file, or to standard output if `path` is "-". Throws if that fails.
    void write(const std::string& path, std::string_view text) const {
        write_pieces(path, [&](const Write& put) { put(text); });
    }

    /// The same for text that `produce(write)` hands over in pieces. Every process calls `produce`.
    using Write = std::function<void(std::string_view)>;
    void write_pieces(const std::string& path, const std::function<void(const Write&)>& produce) const;

    /// Takes the progress line off the terminal, to make room for other output.
    void clear_progress() const;

    std::string scratch_parent();

private:
    void refuse_summary(const std::string& trace, const std::string& anchor) const;

    Outputs outputs_;
    std::unique_ptr<ProgressLine> progress_;
    Settings settings_;
    bool accepts_summaries_ = false;
    std::string spill_directory_;
    std::unique_ptr<Team> team_;
    std::shared_ptr<const std::string> temporary_;
    std::vector<std::shared_ptr<otf2writer::Scratch>> scratches_;
};

/// The path of a new directory, which goes with the pointer's last copy, or with the program even if that is killed.
/// Null if it cannot be made.
std::shared_ptr<const std::string> make_temporary_directory(const std::string& parent);

/// One line on standard error, after the program's name.
void say(std::string_view message);

/// `options`, and then --html and those that go with it.
std::vector<Option> with_page_options(std::vector<Option> options);

/// An empty page for that many runs, if --html asks for one. Throws UsageError.
std::optional<html::Report> requested_page(const Arguments& arguments, std::size_t runs);

}  // namespace analyzer::cli
