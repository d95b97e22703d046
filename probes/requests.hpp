// How `mpianalyze probe` talks to the ranks of a running job: through files among its journals, so from any node.
//
// It appends a line to a file that only the job's owner can write, and each rank that the line names leaves its answer
// in a folder that has the request's id.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.hpp"

namespace probes {

/// "all", or numbers and ranges such as "0,4-7".
class RankSet {
public:
    static std::optional<RankSet> parse(std::string_view text);
    std::string text() const;
    bool contains(std::uint32_t rank) const;
    /// Nothing for all ranks.
    std::optional<std::uint32_t> highest() const;

private:
    std::vector<std::pair<std::uint32_t, std::uint32_t>> ranges_;  // none for all
};

struct Request {
    std::uint64_t id = 0;
    std::string verb;  // add, remove, list or status
    RankSet ranks;
    std::string pattern;  // with its action, for `add`
};

struct Answer {
    /// What one probe has seen so far.
    struct Status {
        std::string name;
        std::string state;  // its action, or why it was removed
        std::uint64_t calls = 0;
        std::uint64_t time = 0;
    };

    std::vector<std::string> lines;
    std::vector<std::string> errors;
    std::vector<Status> probes;

    std::string text() const;
    static Answer parse(std::string_view text);
};

std::string requests_path(const std::string& journals);
std::string answers_path(const std::string& journals, std::uint64_t id);

/// Appends the request. Throws std::system_error.
void post(const std::string& journals, const Request& request);

/// Removes the requests and any answers, so that the journals' folder can go.
void remove_requests(const std::string& journals);

/// A rank's end of the files.
class Inbox {
public:
    /// Makes the file unless another rank has. Without it, no request is ever seen.
    Inbox(std::string journals, std::uint32_t rank);

    /// The new requests for this rank.
    std::vector<Request> take();
    /// Does nothing if `mpianalyze probe` has stopped waiting.
    void answer(std::uint64_t id, const Answer& answer) const;

private:
    std::string journals_;
    std::uint32_t rank_;
    ino_t file_ = 0;
    std::uint64_t taken_ = 0;
};

/// Stands between `mpianalyze probe` and the ranks of a node whose Inboxes are on its own storage.
class Relay {
public:
    Relay(std::string journals, std::string station);

    /// A read of the open file is no work for a metadata server. NFS may show news only to one who opens it `anew`.
    void pass_requests(bool anew);
    void pass_answers();

private:
    std::string journals_;
    std::string station_;
    support::Descriptor file_;
    ino_t identity_ = 0;
    std::uint64_t taken_ = 0;
    std::vector<std::uint64_t> open_requests_;
};

}  // namespace probes
