#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <string_view>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// Takes the requests for probes, from the settings, `mpianalyze probe` and plugins. They are carried out by a thread
/// of its own, which exists only once there has been one.
class Probes final : public Source {
public:
    explicit Probes(Recorder& recorder);
    ~Probes() override;

    std::vector<Option> options() override;
    std::string check() override;
    /// The probes of the settings are in place when this returns.
    void attach() override;
    void start_thread(Thread& thread) override;
    bool wants_workers() override;
    /// Looks for requests, and has new threads covered.
    bool tick() override;
    void end() override;

    /// With the syntax of --probe. Any thread may call these, and they never wait. The result is why it failed, or
    /// empty; it is a std::future_error if the recording ends first.
    std::future<std::string> add(std::string_view functions);
    std::future<std::string> remove(std::string_view functions);

    /// Whether a new thread would get probes.
    bool wants_threads() const;
    /// Before the program runs: adds those probes of the settings whose functions are loaded.
    void start_early();

private:
    class Service;
    std::unique_ptr<Service> service_;
};

}  // namespace pmpi
