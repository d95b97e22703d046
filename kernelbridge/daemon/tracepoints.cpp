#include "kernelbridge/daemon/tracepoints.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "kernelbridge/daemon/tracefs_format.h"

extern "C" {
#include <event-parse.h>
}

namespace kernelbridge::daemon {
namespace {

constexpr const char* usual_place = "/sys/kernel/tracing";

/// Null, with errno set, if tracefs cannot be had.
const char* reach_tracefs() {
    for (const char* place : {usual_place, "/sys/kernel/debug/tracing"}) {
        if (eaccess((std::string(place) + "/events").c_str(), X_OK) == 0) return place;
        if (errno == EACCES) return nullptr;
        // Looking into debugfs would mount tracefs there for everyone.
        if (unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
            mount("tracefs", usual_place, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0) {
            return usual_place;
        }
    }
    errno = EPERM;
    return nullptr;
}

void add_fields(const tep_format_field* field, Tracepoint& tracepoint) {
    for (; field != nullptr; field = field->next) {
        tracepoint.fields[field->name] = {static_cast<std::uint16_t>(field->offset),
                                          static_cast<std::uint16_t>(field->size),
                                          (field->flags & TEP_FIELD_IS_DYNAMIC) != 0};
    }
}

}  // namespace

Tracepoints::Tracepoints(const std::vector<std::string>& names) {
    const char* place = reach_tracefs();
    if (place == nullptr) {
        problem_ = "tracefs can be neither read nor mounted (" + std::generic_category().message(errno) +
                   "); mount it at " + usual_place + " and let this user read it, or start mpirecordd as root";
        return;
    }
    const std::unique_ptr<tep_handle, void (*)(tep_handle*)> parser(tep_alloc(), tep_free);
    for (const std::string& name : names) {
        const std::string system = name.substr(0, name.find(':'));
        const std::string event_name = name.substr(system.size() + 1);
        int size = 0;
        const std::unique_ptr<char, void (*)(void*)> format(
            read_tracepoint_format(place, system.c_str(), event_name.c_str(), &size), free);
        tep_event* event = nullptr;
        if (!format || !parser ||
            tep_parse_format(parser.get(), &event, format.get(), static_cast<unsigned long>(size), system.c_str()) !=
                0) {
            continue;
        }
        Tracepoint& tracepoint = known_[name];
        tracepoint.id = static_cast<std::uint64_t>(event->id);
        add_fields(event->format.common_fields, tracepoint);
        add_fields(event->format.fields, tracepoint);
    }
}

const Tracepoint* Tracepoints::find(const std::string& name) const {
    const auto found = known_.find(name);
    return found != known_.end() ? &found->second : nullptr;
}

std::string Tracepoints::explain_absence(const std::string& name) const {
    return problem_.empty()
               ? "this kernel has no tracepoint " + name + "; as root, perf list tracepoint shows those it has"
               : problem_;
}

}  // namespace kernelbridge::daemon
