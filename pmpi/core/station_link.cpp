#include "pmpi/core/station_link.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "otf2writer/gathering.hpp"
#include "otf2writer/mirror.hpp"
#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/courier/courier.hpp"
#include "support/orphan.hpp"
#include "support/own_descriptors.hpp"

namespace pmpi {
namespace {

using otf2writer::Station;

std::uint64_t hash_of(const std::string& text) {
    return otf2writer::checksum(text.data(), text.size());
}

std::array<support::Descriptor, 2> make_connection() {
    const support::DescriptorTurn turn(support::DescriptorTurn::recorder);
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        support::throw_errno("cannot start the courier");
    return {support::Descriptor(support::move_aside(ends[0])), support::Descriptor(support::move_aside(ends[1]))};
}

}  // namespace

StationLink::StationLink(const std::string& place, const otf2writer::Directory& output, std::uint64_t job,
                         const std::string& installation)
    : station_{place + "/mpirecord-" + std::to_string(geteuid()) + "-" +
               std::to_string(hash_of(host_name() + " " + std::to_string(job) + " " + output.path))} {
    // A courier may remove the folder at any step until the gate is held.
    constexpr int most_attempts = 4;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        if (mkdir(station_.path.c_str(), 0700) != 0 && errno != EEXIST)
            support::throw_errno("cannot write in " + place);
        const Station::Gate gate(station_);
        if (!gate) continue;
        const std::optional<Station::Sign> sign = station_.sign();
        const std::uint64_t fresh = hash_of(station_.path + std::to_string(read_clock(CLOCK_REALTIME)));
        // Its file names start with a digit, as those of locations do. Recovery has the key 0.
        files_ = {output.journals(), sign ? sign->node : otf2writer::NodeKey{fresh >> 1 | 1}};
        leads_ = !station_.has(Station::Role::member) && !station_.has(Station::Role::courier);
        if (sign && leads_ && access(files_.mirror(0).c_str(), F_OK) != 0) {
            station_.remove();  // it is from an earlier recording in the same directory
            continue;
        }
        try {
            membership_ = station_.take(Station::Role::member);
            if (!sign) station_.put_up({files_.node, output.path});
            if (leads_) lead(installation);
        } catch (const std::system_error&) {
            if (!sign) station_.remove();
            throw;
        }
        return;
    }
    throw std::system_error(EPERM, std::generic_category(), "cannot use " + station_.path);
}

void StationLink::lead(const std::string& installation) {
    otf2writer::make_directories(files_.folder);
    // From now on, recovery can find the station.
    otf2writer::MirrorWriter(station_, files_).copy(false);
    auto [ours, theirs] = make_connection();
    connection_ = std::move(ours);
    if (support::adopts_orphans() ||
        support::spawn_orphan({installation + "/lib/mpirecord/mpirecord-courier", station_.path}, theirs.get(),
                              courier_connection) != 0)
        start_courier_thread();
}

void StationLink::start_courier_thread() {
    has_thread_ = true;
    std::array<support::Descriptor, 2> ends = make_connection();
    connection_ = std::move(ends[0]);
    const auto theirs = std::make_shared<support::Descriptor>(std::move(ends[1]));
    start_own_thread("mpirecord-copy", [station = station_, theirs] {
        try {
            run_courier(station, theirs->get(), false);
        } catch (const std::exception&) {
            // The station is still there for recovery.
        }
    }).detach();
}

bool StationLink::courier_has_gone(int patience_ms) const {
    pollfd connection{connection_.get(), POLLIN, 0};
    return poll(&connection, 1, patience_ms) == 1 && (connection.revents & POLLHUP) != 0;
}

void StationLink::tick() {
    if (leads_ && !has_thread_ && courier_has_gone(0)) start_courier_thread();
}

void StationLink::leave() {
    constexpr int patience_ms = 2000;
    membership_ = {};
    {
        const Station::Gate gate(station_);
        if (gate && station_.has(Station::Role::member)) return;
        if (gate) otf2writer::close_station(station_, files_);
    }
    // NFS cannot remove a folder in which a file is open.
    if (leads_) courier_has_gone(patience_ms);
}

void StationLink::finish() {
    constexpr int patience_ms = 2000;
    if (!leads_) return;
    const char byte = 0;
    if (send(connection_.get(), &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
        // One that was killed a moment ago has taken the byte and done nothing.
        if (!courier_has_gone(patience_ms) || !station_.sign()) return;
    }
    remove_station_and_mirror(station_, files_);
}

}  // namespace pmpi
