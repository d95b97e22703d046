// Writes compressed HDF5 tables of records, row by row.
#pragma once

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include "analyzer/team/bytes.hpp"

namespace analyzer::hdf5 {

/// The errno of a failure inside the library is that of the system call, if one was the cause.
inline hid_t checked(hid_t result) {
    if (result < 0) throw std::system_error(errno == 0 ? EIO : errno, std::generic_category());
    return result;
}

class Handle {
public:
    explicit Handle(hid_t id) : id_(checked(id)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() {
        if (id_ >= 0) H5Idec_ref(id_);
    }

    operator hid_t() const { return id_; }
    /// Closing writes, and so can fail.
    void close() { checked(H5Idec_ref(std::exchange(id_, -1))); }

private:
    hid_t id_;
};

struct Field {
    enum Type : std::uint8_t { integer, large_integer, real, text };

    const char* name;
    Type type;
    std::size_t text_size = 0;

    std::size_t size() const { return type == text ? text_size : type == integer ? 4 : 8; }
};

/// Text has a fixed width, which pandas.read_hdf needs. Its padding compresses to nothing.
template <class Texts>
Field text_field(const char* name, const Texts& texts) {
    constexpr std::size_t widest = 1024;
    std::size_t width = 1;
    for (const auto& text : texts) width = std::max(width, std::min(widest, text.size()));
    return {name, Field::text, width};
}

class TableWriter {
public:
    TableWriter(hid_t file, const char* name, std::vector<Field> fields)
        : fields_(std::move(fields)), row_size_(row_size()), type_(row_type()), table_(create(file, name)) {}

    /// One value for each field. Ids that are none become -1.
    template <class... Values>
    void add(const Values&... values) {
        const Field* field = fields_.data();
        (put(*field++, values), ...);
        if (rows_.size() >= chunk_rows() * row_size_) flush();
    }

    template <class... Types>
    void add_cells(const std::vector<std::variant<Types...>>& cells) {
        const Field* field = fields_.data();
        for (const auto& cell : cells) std::visit([&](const auto& value) { put(*field++, value); }, cell);
        if (rows_.size() >= chunk_rows() * row_size_) flush();
    }

    void close() {
        flush();
        table_.close();
    }

private:
    std::size_t chunk_rows() const { return std::max<std::size_t>(1, (std::size_t{256} << 10) / row_size_); }

    std::size_t row_size() const {
        std::size_t size = 0;
        for (const Field& field : fields_) size += field.size();
        return size;
    }

    hid_t row_type() const {
        const hid_t row = checked(H5Tcreate(H5T_COMPOUND, row_size_));
        std::size_t offset = 0;
        for (const Field& field : fields_) {
            const std::array<hid_t, 4> types{H5T_NATIVE_INT32, H5T_NATIVE_INT64, H5T_NATIVE_DOUBLE, H5T_C_S1};
            const Handle type(H5Tcopy(types[field.type]));
            if (field.type == Field::text) {
                checked(H5Tset_size(type, field.size()));
                checked(H5Tset_strpad(type, H5T_STR_NULLPAD));
            }
            checked(H5Tinsert(row, field.name, offset, type));
            offset += field.size();
        }
        return row;
    }

    hid_t create(hid_t file, const char* name) const {
        const hsize_t empty = 0;
        const hsize_t unlimited = H5S_UNLIMITED;
        const hsize_t chunk = chunk_rows();
        const Handle space(H5Screate_simple(1, &empty, &unlimited));
        const Handle properties(H5Pcreate(H5P_DATASET_CREATE));
        checked(H5Pset_chunk(properties, 1, &chunk));
        checked(H5Pset_shuffle(properties));
        checked(H5Pset_deflate(properties, 1));
        checked(H5Pset_obj_track_times(properties, false));
        return H5Dcreate2(file, name, type_, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    }

    template <class Value>
    void put(const Field& field, const Value& value) {
        if constexpr (std::is_convertible_v<Value, std::string_view>) {
            const std::string_view text = std::string_view(value).substr(0, field.size());
            rows_.append(text).append(field.size() - text.size(), '\0');
        } else if constexpr (std::is_floating_point_v<Value>) {
            pack(rows_, value);
        } else if (field.type == Field::integer) {
            pack(rows_, static_cast<std::int32_t>(value));
        } else {
            pack(rows_, static_cast<std::int64_t>(value));
        }
    }

    void flush() {
        const hsize_t count = rows_.size() / row_size_;
        const hsize_t size = written_ + count;
        if (count == 0) return;
        checked(H5Dset_extent(table_, &size));
        const Handle in_file(H5Dget_space(table_));
        const Handle in_memory(H5Screate_simple(1, &count, nullptr));
        checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, &written_, nullptr, &count, nullptr));
        checked(H5Dwrite(table_, type_, in_memory, in_file, H5P_DEFAULT, rows_.data()));
        written_ = size;
        rows_.clear();
    }

    std::vector<Field> fields_;
    std::size_t row_size_;
    Handle type_;
    Handle table_;
    Bytes rows_;
    hsize_t written_ = 0;
};

inline void write_attribute(hid_t file, const char* name, hid_t type, const void* value) {
    const Handle space(H5Screate(H5S_SCALAR));
    const Handle attribute(H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Awrite(attribute, type, value));
}

}  // namespace analyzer::hdf5
