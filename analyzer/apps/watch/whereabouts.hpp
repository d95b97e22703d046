#pragma once

#include <map>
#include <string>

#include "analyzer/apps/watch/follower.hpp"
#include "analyzer/import/symbols/module.hpp"

namespace analyzer::watch {

/// Finds the source line of calls that have lasted, and the ranks that they wait for.
///
/// A status has only the rank's own ids for these, so its definitions must be read. That costs far more than a
/// status does: answers are kept, and a look takes on only as many ranks as fit into a fraction of a second.
class Whereabouts {
public:
    explicit Whereabouts(const Follower& follower) : follower_(follower) {}

    /// Sets RankView::where and RankView::waits_for.
    void locate(Job& job);

private:
    struct Answer {
        std::string question;
        std::string where;
        std::vector<RankId> waits_for;
    };

    Answer find(const Job& job, const otf2writer::Status& status);
    std::string definition_log(const Job& job, std::uint32_t rank);
    std::string describe(const std::string& code_address);

    const Follower& follower_;
    std::optional<otf2writer::MirrorReader> node_;  // the last that was needed
    std::map<std::uint32_t, Answer> answers_;       // the last for each rank
    Modules modules_;
};

}  // namespace analyzer::watch
