#include "pmpi/plugins/plugins.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/plugins/plugin.hpp"

namespace pmpi {
namespace {

struct Loaded {
    Recorder& recorder;
    pid_t process;
    std::vector<Plugin*> plugins{};
    std::atomic<bool> stopped = false;
};

/// Set once, when the list is complete.
std::atomic<Loaded*> loaded;

void offer(const std::shared_ptr<const EventBytes>& bytes) {
    for (Plugin* plugin : loaded.load()->plugins) plugin->offer(bytes);
}

/// Stops paying for what no plugin has asked for.
void drop_unwanted(const std::vector<Plugin*>& plugins) {
    if (std::none_of(plugins.begin(), plugins.end(), std::mem_fn(&Plugin::wants_events))) Tap::listener = nullptr;
    if (std::none_of(plugins.begin(), plugins.end(), std::mem_fn(&Plugin::wants_triggers))) {
        plugins_want_triggers = false;
    }
}

template <class Drain>
void stop(Drain drain) {
    Loaded* all = loaded;
    // A forked child has the list and none of the threads.
    if (all == nullptr || all->process != getpid() || all->stopped.exchange(true)) return;
    const SignalsDeferred deferred;
    plugins_want_triggers = false;
    drain(all->recorder);
    Tap::listener = nullptr;
    for (Plugin* plugin : all->plugins) plugin->tell_to_stop();
    for (Plugin* plugin : all->plugins) plugin->await_end();
}

/// Registered after the plugins' own static objects were made, so it runs before they are destroyed. It drains through
/// the housekeeper, as the handler of a fault may call exit from inside a drain.
void stop_at_exit() {
    guarded([] { stop([](Recorder& recorder) { recorder.housekeeper().hurry(); }); });
}

}  // namespace

std::atomic<bool> plugins_want_triggers = false;

void start_plugins(Recorder& recorder, std::uint32_t rank, std::uint32_t ranks) {
    const std::vector<support::PluginRequest> requests = support::parse_plugins(recorder.settings().plugin);
    if (requests.empty()) return;
    const std::string library = recorder.code().locate(reinterpret_cast<std::uintptr_t>(&offer)).module;
    const std::string shipped = library.substr(0, library.rfind('/')) + "/plugins";
    auto* all = new Loaded{recorder, getpid()};
    for (const support::PluginRequest& request : requests) {
        try {
            void* start = support::open_plugin(request, shipped, "mpirecord", MPIRECORD_PLUGIN_VERSION);
            auto plugin = std::make_unique<Plugin>(recorder, request, rank, ranks);
            all->plugins.reserve(requests.size());
            plugin->launch(reinterpret_cast<Plugin::Start>(start));
            all->plugins.push_back(plugin.release());
        } catch (const std::runtime_error& failure) {
            recorder.warn("the plugin " + request.name() + " is not loaded: " + failure.what());
        }
    }
    loaded = all;
    Tap::listener = offer;
    plugins_want_triggers = true;
    for (Plugin* plugin : all->plugins) plugin->await_start();
    drop_unwanted(all->plugins);
    std::atexit(stop_at_exit);
}

void supervise_plugins() {
    const Loaded* all = loaded;
    if (all == nullptr) return;
    for (Plugin* plugin : all->plugins) plugin->supervise();
    drop_unwanted(all->plugins);
}

void stop_plugins() {
    stop([](Recorder& recorder) {
        for (Thread* thread : recorder.threads()) thread->stream().drain();
    });
}

void fire_plugin_triggers(mpirecord_cause_kind kind, const char* name, double value) noexcept {
    const Loaded* all = loaded;
    if (all == nullptr || name == nullptr) return;
    guarded([&] {
        for (Plugin* plugin : all->plugins) plugin->fire(kind, name, value);
    });
}

/// libmpirecord.so jumps here from mpirecord_trigger. The thread needs no location for it.
extern "C" void core_mpirecord_trigger(const char* name, const double* value) {
    if (here.active != nullptr || mode.load(std::memory_order_relaxed) == Mode::stopped) return;
    here.active = &name;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    trigger_plugins(MPIRECORD_CAUSE_CALL, name, value != nullptr ? *value : 0);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    here.active = nullptr;
}

}  // namespace pmpi
