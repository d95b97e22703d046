#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "pmpi/mpi/library.hpp"

namespace pmpi {

/// What is known of windows or files, by handle. Thread-safe.
template <class Handle, class Value>
class HandleMap {
public:
    /// Null for an unknown handle.
    std::shared_ptr<Value> find(Handle handle) {
        const std::lock_guard lock(mutex_);
        const auto entry = values_.find(key_of(handle));
        return entry == values_.end() ? nullptr : entry->second;
    }

    void set(Handle handle, std::shared_ptr<Value> value) {
        const std::lock_guard lock(mutex_);
        values_[key_of(handle)] = std::move(value);
    }

    /// Leaves the entry if the handle has gone to another thread's new object meanwhile.
    void erase(Handle handle, const std::shared_ptr<Value>& value) {
        const std::lock_guard lock(mutex_);
        const auto entry = values_.find(key_of(handle));
        if (entry != values_.end() && entry->second == value) values_.erase(entry);
    }

private:
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, std::shared_ptr<Value>> values_;
};

}  // namespace pmpi
