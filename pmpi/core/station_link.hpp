#pragma once

#include <string>

#include "otf2writer/station.hpp"

namespace pmpi {

/// A process's membership of its node's station. The process that makes the station also keeps a courier running.
class StationLink {
public:
    /// Joins the station of that job in `place`, or makes it. Throws std::system_error.
    StationLink(const std::string& place, const otf2writer::Directory& output, std::uint64_t job,
                const std::string& installation);

    const std::string& path() const { return station_.path; }
    /// Among the output's journals.
    const otf2writer::NodeFiles& files() const { return files_; }
    bool leads() const { return leads_; }

    /// Has a thread take over from a courier that has died.
    void tick();
    /// Has the station and its mirror removed. It waits only briefly for a courier that is stuck.
    void finish();
    /// Ends the membership, and closes the station if it was the last. Throws std::system_error.
    void leave();

private:
    void lead(const std::string& installation);
    void start_courier_thread();
    bool courier_has_gone(int patience_ms) const;

    otf2writer::Station station_;
    otf2writer::NodeFiles files_{};
    support::Descriptor membership_;
    support::Descriptor connection_;
    bool leads_ = false;
    bool has_thread_ = false;
};

}  // namespace pmpi
