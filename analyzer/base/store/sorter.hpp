// Sorting more records than fit in memory.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "analyzer/base/store/column.hpp"

namespace analyzer {

/// A stable external merge sort: add everything, then drain once.
template <class T, class Less = std::less<>>
class Sorter {
public:
    explicit Sorter(Less less = {}, std::size_t run_bytes = std::size_t{2} << 20)
        : less_(less), run_length_(std::max<std::size_t>(1, run_bytes / sizeof(T))) {}

    void add(const T& item) {
        if (batch_.size() == run_length_) close_run();
        batch_.push_back(item);
    }

    /// Calls `visit(const T&)` in ascending order.
    template <class Visit>
    void drain(Visit visit) {
        if (runs_.empty()) {
            sort_batch();
            for (const T& item : batch_) visit(item);
            return;
        }
        close_run();
        batch_ = std::vector<T>();
        merge_runs(visit);
    }

private:
    struct Run {
        Cursor<T> cursor;
        std::uint64_t next;
        std::uint64_t end;
        T head;
    };

    void sort_batch() {
        if (!std::is_sorted(batch_.begin(), batch_.end(), less_)) std::stable_sort(batch_.begin(), batch_.end(), less_);
    }

    void close_run() {
        sort_batch();
        runs_.append(batch_);
        batch_.clear();
    }

    template <class Visit>
    void merge_runs(Visit& visit) {
        const std::size_t count = (runs_.size() + run_length_ - 1) / run_length_;
        const std::size_t buffer_size = std::max<std::size_t>(1024, run_length_ * sizeof(T) / count);
        std::vector<Run> runs;
        std::vector<Run*> heap;
        runs.reserve(count);
        for (std::uint64_t first = 0; first < runs_.size(); first += run_length_) {
            runs.push_back(
                {Cursor<T>(runs_, buffer_size), first, std::min(first + run_length_, runs_.size()), runs_.at(first)});
            heap.push_back(&runs.back());
        }
        const auto later = [this](const Run* a, const Run* b) {
            return a < b ? less_(b->head, a->head) : !less_(a->head, b->head);
        };
        std::make_heap(heap.begin(), heap.end(), later);
        while (!heap.empty()) {
            std::pop_heap(heap.begin(), heap.end(), later);
            Run* run = heap.back();
            // Input is mostly in order already, so one run stays in front for long.
            do {
                visit(run->head);
                if (++run->next == run->end) break;
                run->head = run->cursor[run->next];
            } while (heap.size() == 1 || later(heap.front(), run));
            if (run->next == run->end) {
                heap.pop_back();
            } else {
                std::push_heap(heap.begin(), heap.end(), later);
            }
        }
    }

    Less less_;
    std::uint64_t run_length_;
    std::vector<T> batch_;
    Column<T> runs_;
};

}  // namespace analyzer
