#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <string_view>

namespace pmpi {

class Recorder;
class Thread;

/// Takes the wishes for probes, from the settings, `mpianalyze probe` and plugins. They are carried out by a thread of
/// its own, which exists only once there has been one.
class Probes {
public:
    explicit Probes(Recorder& recorder);
    ~Probes();

    /// With the syntax of --probe. Any thread may call these, and they never wait. The result is why it failed, or
    /// empty; it is a std::future_error if the recording ends first.
    std::future<std::string> add(std::string_view functions);
    std::future<std::string> remove(std::string_view functions);

    bool active() const;
    /// Whether a new thread would get probes.
    bool wants_threads() const;

    /// Before the program runs: adds those probes of the settings whose functions are loaded.
    void start_early();
    /// Once the rank has its directory. The probes of the settings are in place when this returns.
    void start(std::uint32_t rank);
    /// For the housekeeper: looks for requests, and has new threads covered. Returns whether hits should be read again
    /// soon.
    bool look();
    /// Gives the probes to a thread that has just got its location, before it goes on.
    void cover(Thread& thread);
    /// Removes all probes, for good.
    void stop();

private:
    class Service;
    std::unique_ptr<Service> service_;
};

}  // namespace pmpi
