#include "pmpi/plugins/plugins.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/plugins/plugin.hpp"

namespace pmpi {
namespace {

std::string with_absolute_files(const std::string& requests) {
    std::string list;
    for (support::PluginRequest& request : support::parse_plugins(requests)) {
        std::error_code ignored;
        if (!request.is_shipped()) request.file = std::filesystem::absolute(request.file, ignored);
        list += (list.empty() ? "" : ",") + request.text();
    }
    return list;
}

}  // namespace

std::vector<Option> Plugins::options() {
    return {{"plugin", "PLUGINS", "shared objects that extend the recorder", store_in(requests_), true,
             with_absolute_files}};
}

void Plugins::add_location(Thread& thread) {
    if (!requests_.empty()) thread.stream().add_sink(std::make_unique<Tap>(static_cast<Tap::Listener&>(*this)));
}

void Plugins::attach() {
    const std::vector<support::PluginRequest> requests = support::parse_plugins(requests_);
    if (requests.empty()) return;
    plugins_.reserve(requests.size());
    for (const support::PluginRequest& request : requests) {
        try {
            void* start = support::open_plugin(request, recorder_.installation() + "/lib/mpirecord/plugins",
                                               "mpirecord", MPIRECORD_PLUGIN_VERSION);
            auto plugin = std::make_unique<Plugin>(recorder_, request);
            plugin->launch(reinterpret_cast<Plugin::Start>(start));
            plugins_.push_back(plugin.release());
        } catch (const std::runtime_error& failure) {
            recorder_.warn("the plugin " + request.name() + " is not loaded: " + failure.what());
        }
    }
    want_events_ = want_triggers_ = true;
    for (Plugin* plugin : plugins_) plugin->await_start();
    drop_unwanted();
    // Registered after the plugins' own static objects were made, so it runs before they are destroyed.
    std::atexit([] {
        if (Recorder* recorder = Recorder::existing()) guarded([&] { recorder->source<Plugins>().stop(true); });
    });
}

bool Plugins::tick() {
    for (Plugin* plugin : plugins_) plugin->supervise();
    drop_unwanted();
    return false;
}

/// Stops paying for what no plugin has asked for.
void Plugins::drop_unwanted() {
    if (std::ranges::none_of(plugins_, &Plugin::wants_events)) want_events_ = false;
    if (std::ranges::none_of(plugins_, &Plugin::wants_triggers)) want_triggers_ = false;
}

void Plugins::stop(bool at_exit) {
    if (plugins_.empty() || stopped_.exchange(true)) return;
    want_triggers_ = false;
    // The handler of a fault may call exit from inside a drain.
    if (at_exit) recorder_.housekeeper().hurry();
    for (Thread* thread : at_exit ? std::vector<Thread*>() : recorder_.threads()) thread->stream().drain();
    want_events_ = false;
    for (Plugin* plugin : plugins_) plugin->tell_to_stop();
    for (Plugin* plugin : plugins_) plugin->await_end();
}

void Plugins::offer(const std::shared_ptr<const EventBytes>& bytes) {
    for (Plugin* plugin : plugins_) plugin->offer(bytes);
}

void Plugins::fire(mpirecord_cause_kind kind, const char* name, double value) noexcept {
    if (!want_triggers_) return;
    guarded([&] {
        for (Plugin* plugin : plugins_) plugin->fire(kind, name, value);
    });
}

/// libmpirecord.so jumps here from mpirecord_trigger. The thread needs no location for it.
extern "C" void core_mpirecord_trigger(const char* name, const double* value) {
    Recorder* const recorder = Recorder::existing();
    if (const Visit visit; visit.is_outermost() && recorder != nullptr)
        recorder->source<Plugins>().trigger(MPIRECORD_CAUSE_CALL, name, value != nullptr ? *value : 0);
}

}  // namespace pmpi
