#include "pmpi/courier/courier.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>

#include "otf2writer/gathering.hpp"
#include "probes/requests.hpp"

namespace pmpi {
namespace {

using namespace std::chrono_literals;
using otf2writer::Station;
using Instant = std::chrono::steady_clock::time_point;

/// How soon it notices that the last member has gone.
constexpr std::chrono::milliseconds glance_interval = 50ms;
/// With the housekeeper's quarter of a second, the mirror is less than a second behind.
constexpr std::chrono::milliseconds copy_interval = 500ms;
/// Only this often does it ask the file system's metadata server for anything.
constexpr std::chrono::milliseconds look_interval = 5s;

class Courier {
public:
    Courier(const Station& station, const otf2writer::NodeFiles& files)
        : mirror_(station, files), probes_(files.folder, station.path) {}

    void do_what_is_due() {
        const Instant now = std::chrono::steady_clock::now();
        probes_.pass_answers();
        if (now < next_copy_) return;
        // The first copies come sooner, for a job that is killed as it starts.
        pause_ = std::min(2 * pause_, copy_interval);
        next_copy_ = now + pause_;
        const bool looks = now >= next_look_;
        if (looks) next_look_ = now + look_interval;
        probes_.pass_requests(looks);
        mirror_.copy(false);
    }

private:
    otf2writer::MirrorWriter mirror_;
    probes::Relay probes_;
    std::chrono::milliseconds pause_ = glance_interval / 2;
    Instant next_copy_{};
    Instant next_look_ = std::chrono::steady_clock::now() + look_interval;
};

}  // namespace

void remove_station_and_mirror(const Station& station, const otf2writer::NodeFiles& files) {
    unlink(files.mirror(1).c_str());
    unlink(files.mirror(0).c_str());
    unlink(files.blocks().c_str());
    unlink(probes::requests_path(files.folder).c_str());
    rmdir(files.folder.c_str());  // succeeds for the last node
    station.remove();
}

void run_courier(const Station& station, int connection, bool outlives) {
    const std::optional<Station::Sign> sign = station.sign();
    if (!sign) return;
    const otf2writer::NodeFiles files{otf2writer::Directory{sign->output}.journals(), sign->node};
    const support::Descriptor role = outlives ? station.take(Station::Role::courier) : support::Descriptor();
    std::optional<Courier> courier;
    for (pollfd news{connection, POLLIN, 0};;) {
        {
            // Recovery may close the station too.
            const Station::Gate gate(station);
            if (!gate) return;
            if (outlives && !Station::has(Station::Role::member, role)) return close_station(station, files);
            try {
                if (!courier) courier.emplace(station, files);
                courier->do_what_is_due();
            } catch (const std::runtime_error&) {
                // The ranks tell of an output that is full or gone. The next copy is a whole one.
            }
        }
        if (poll(&news, 1, glance_interval.count()) <= 0) continue;
        if (char byte = 0; recv(connection, &byte, 1, MSG_DONTWAIT) == 1) break;
        if (!outlives) return;
        news.fd = -1;
    }
    courier.reset();  // NFS keeps an open file under another name
    remove_station_and_mirror(station, files);
}

}  // namespace pmpi
