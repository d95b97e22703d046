// The table of functions that a plugin is given.
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/kernel/kernel_events.hpp"
#include "pmpi/mpit/mpi_variables.hpp"
#include "pmpi/plugins/plugin.hpp"
#include "pmpi/probing/probes.hpp"

namespace pmpi {
namespace {

using Host = const mpirecord_host*;

Plugin& plugin_of(Host host) {
    return *reinterpret_cast<const Plugin::Host*>(host)->plugin;
}

/// Not in a thread_local: this library's must fit in the little room that the loader keeps for those loaded late.
const char* keep_for_thread(const char* text) noexcept {
    static pthread_key_t key;
    static const bool has_key = pthread_key_create(&key, std::free) == 0;
    void* const before = has_key ? pthread_getspecific(key) : nullptr;
    char* const copy = strdup(text);
    const bool kept = has_key && copy != nullptr && pthread_setspecific(key, copy) == 0;
    std::free(kept ? before : copy);
    return kept ? copy : "out of memory";
}

/// Turns an exception into the reason that the interface returns.
template <class Work>
const char* attempt(Host host, Work work) noexcept {
    const NoCancellation uninterrupted;
    try {
        work(plugin_of(host));
        return nullptr;
    } catch (const std::exception& failure) {
        return keep_for_thread(failure.what());
    }
}

template <class Pointer>
Pointer required(Pointer pointer, const char* what) {
    if (pointer == nullptr) throw std::invalid_argument(std::string(what) + " is NULL");
    return pointer;
}

const char* or_else(const char* text, const char* fallback) {
    return text != nullptr ? text : fallback;
}

template <class Value, class Ask>
Value argument(Host host, const char* key, Value value, Ask ask) {
    attempt(host, [&](Plugin& plugin) {
        plugin.ask([&](support::PluginArguments& arguments) { value = ask(arguments, required(key, "the key")); });
    });
    return value;
}

const char* text_argument(Host host, const char* key, const char* fallback) {
    return argument(host, key, fallback, [&](auto& all, auto name) { return or_else(all.text(name), fallback); });
}

std::uint64_t time_argument(Host host, const char* key, std::uint64_t fallback) {
    return argument(host, key, fallback, [&](auto& all, auto name) { return all.time(name).value_or(fallback); });
}

std::uint64_t size_argument(Host host, const char* key, std::uint64_t fallback) {
    return argument(host, key, fallback, [&](auto& all, auto name) { return all.size(name).value_or(fallback); });
}

template <auto list, class Function>
const char* add_callback(Host host, Function callback, void* state) {
    return attempt(host, [&](Plugin& plugin) {
        (plugin.callbacks().*list).push_back({required(callback, "the callback"), state});
    });
}

const char* on_timer(Host host, std::uint64_t period, mpirecord_trigger_callback callback, void* state) {
    return attempt(host, [&](Plugin& plugin) {
        if (period < Plugin::second / 1000) throw std::invalid_argument("the period of a timer must be 1 ms or more");
        period = std::min<std::uint64_t>(period, INT64_MAX / 2);
        plugin.callbacks().timers.push_back(
            {{required(callback, "the callback"), state}, period, read_clock() + period});
    });
}

template <bool on_sections>
const char* on_trigger(Host host, const char* names, std::uint32_t flags, mpirecord_trigger_callback callback,
                       void* state) {
    return attempt(host, [&](Plugin& plugin) {
        if ((flags & ~MPIRECORD_WAIT) != 0) throw std::invalid_argument("the flags must be 0 or MPIRECORD_WAIT");
        plugin.callbacks().triggers.push_back(
            {{required(callback, "the callback"), state}, on_sections, or_else(names, "*"), flags != 0});
    });
}

const char* add_agent(Host host, mpirecord_callback agent, void* state) {
    return attempt(host, [&](Plugin& plugin) {
        plugin.callbacks().agents.push_back({required(agent, "the agent"), state});
    });
}

void say_now(Host host, const char* sentence) {
    attempt(host, [&](Plugin& plugin) { say(plugin.name() + ": " + required(sentence, "the sentence")); });
}

void warn(Host host, const char* sentence) {
    attempt(host, [&](Plugin& plugin) { plugin.warn(std::string(" says: ") + required(sentence, "the sentence")); });
}

const char* define_metric(Host host, const char* name, const char* unit, const char* description, std::uint32_t kind,
                          std::uint32_t* metric) {
    return attempt(host, [&](Plugin& plugin) {
        if (kind > MPIRECORD_METRIC_COUNT) throw std::invalid_argument("a metric must be a level or a count");
        std::uint32_t& result = *required(metric, "the place for the metric");
        result = plugin.recorder().metrics().define(
            required(name, "the name"), or_else(unit, ""), or_else(description, ""),
            kind == MPIRECORD_METRIC_COUNT ? Metrics::Kind::count : Metrics::Kind::level);
    });
}

const char* record_metric(Host host, std::uint32_t metric, double value) {
    return attempt(host, [&](Plugin& plugin) {
        if (plugin.recorder().metrics().record(metric, value)) return;
        plugin.warn(" recorded levels faster than they could be stored, and some are left out");
    });
}

const char* switch_kernel(Host host, const char* classes) {
    return attempt(host, [&](Plugin& plugin) {
        KernelEvents& kernel = plugin.recorder().source<KernelEvents>();
        std::vector<std::string> problems;
        const kernelbridge::Classes wanted =
            classes != nullptr ? kernelbridge::Classes::parse(classes, problems) : kernel.settings().classes;
        if (!problems.empty()) throw std::invalid_argument(problems.front());
        kernel.switch_classes(wanted);
    });
}

/// Waits for the outcome, on the plugin's thread.
const char* change_probes(Host host, const char* verb, const char* function) {
    return attempt(host, [&](Plugin& plugin) {
        const std::string failure =
            plugin.recorder().source<Probes>().request(verb, required(function, "the function")).get();
        if (!failure.empty()) throw std::runtime_error(failure);
    });
}

const char* read_control(Host host, const char* name, char* value, std::size_t size) {
    return attempt(host, [&](Plugin& plugin) {
        const std::string text = plugin.variables().read_control(required(name, "the name"));
        if (text.size() >= size)
            throw std::invalid_argument(std::string(name) + " needs " + std::to_string(text.size() + 1) + " bytes");
        std::copy_n(text.c_str(), text.size() + 1, required(value, "the value"));
    });
}

const char* write_control(Host host, const char* name, const char* value) {
    return attempt(host, [&](Plugin& plugin) {
        plugin.variables().write_control(required(name, "the name"), required(value, "the value"),
                                         plugin.is_starting());
    });
}

const char* read_performance(Host host, const char* name, double* value) {
    return attempt(host, [&](Plugin& plugin) {
        *required(value, "the value") = plugin.variables().read_performance(required(name, "the name"));
    });
}

}  // namespace

mpirecord_host host_table(std::uint32_t rank, std::uint32_t ranks, const char* name, const char* directory) {
    return {.version = MPIRECORD_PLUGIN_VERSION,
            .rank = static_cast<std::int32_t>(rank),
            .ranks = static_cast<std::int32_t>(ranks),
            .name = name,
            .directory = directory,
            .text_argument = text_argument,
            .time_argument = time_argument,
            .size_argument = size_argument,
            .on_events = add_callback<&Plugin::Callbacks::events>,
            .on_timer = on_timer,
            .on_section = on_trigger<true>,
            .on_call = on_trigger<false>,
            .add_agent = add_agent,
            .on_stop = add_callback<&Plugin::Callbacks::stops>,
            .pause = [](Host host, std::uint64_t time) { return plugin_of(host).pause(time) ? 1 : 0; },
            .stop_descriptor = [](Host host) { return plugin_of(host).stop_descriptor(); },
            .now = [](Host /*host*/) { return read_clock(); },
            .say = say_now,
            .warn = warn,
            .define_metric = define_metric,
            .record_metric = record_metric,
            .switch_kernel = switch_kernel,
            .add_probe = [](Host host, const char* function) { return change_probes(host, "add", function); },
            .remove_probe = [](Host host, const char* function) { return change_probes(host, "remove", function); },
            .read_control = read_control,
            .write_control = write_control,
            .read_performance = read_performance};
}

}  // namespace pmpi
