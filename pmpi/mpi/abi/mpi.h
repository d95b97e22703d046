// What the recorder needs of the standard ABI of MPI 5. The standard fixes these types and values, so this back end is
// built without any library that has the ABI. Its prototypes come from the MPI libraries that the build found.
#pragma once

#include <cstdint>

using MPI_Aint = std::intptr_t;
using MPI_Offset = std::int64_t;
using MPI_Count = std::int64_t;

struct MPI_Status {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    int opaque[5];
};

using MPI_Comm = struct AbiComm*;
using MPI_Datatype = struct AbiDatatype*;
using MPI_Errhandler = struct AbiErrhandler*;
using MPI_File = struct AbiFile*;
using MPI_Group = struct AbiGroup*;
using MPI_Info = struct AbiInfo*;
using MPI_Message = struct AbiMessage*;
using MPI_Op = struct AbiOp*;
using MPI_Request = struct AbiRequest*;
using MPI_Session = struct AbiSession*;
using MPI_Win = struct AbiWin*;
using MPI_T_enum = struct AbiTEnum*;
using MPI_T_cvar_handle = struct AbiTCvarHandle*;
using MPI_T_pvar_handle = struct AbiTPvarHandle*;
using MPI_T_pvar_session = struct AbiTPvarSession*;
using MPI_Comm_copy_attr_function = int(MPI_Comm, int, void*, void*, void*, int*);
using MPI_Comm_delete_attr_function = int(MPI_Comm, int, void*, void*);

#define MPI_COMM_NULL reinterpret_cast<MPI_Comm>(0x100)
#define MPI_COMM_WORLD reinterpret_cast<MPI_Comm>(0x101)
#define MPI_COMM_SELF reinterpret_cast<MPI_Comm>(0x102)
#define MPI_DATATYPE_NULL reinterpret_cast<MPI_Datatype>(0x200)
#define MPI_COUNT reinterpret_cast<MPI_Datatype>(0x202)
#define MPI_INT reinterpret_cast<MPI_Datatype>(0x209)
#define MPI_LONG reinterpret_cast<MPI_Datatype>(0x20a)
#define MPI_LONG_LONG reinterpret_cast<MPI_Datatype>(0x20b)
#define MPI_UNSIGNED reinterpret_cast<MPI_Datatype>(0x20d)
#define MPI_UNSIGNED_LONG reinterpret_cast<MPI_Datatype>(0x20e)
#define MPI_UNSIGNED_LONG_LONG reinterpret_cast<MPI_Datatype>(0x20f)
#define MPI_DOUBLE reinterpret_cast<MPI_Datatype>(0x214)
#define MPI_C_BOOL reinterpret_cast<MPI_Datatype>(0x238)
#define MPI_CHAR reinterpret_cast<MPI_Datatype>(0x243)
#define MPI_BYTE reinterpret_cast<MPI_Datatype>(0x247)
#define MPI_INT32_T reinterpret_cast<MPI_Datatype>(0x250)
#define MPI_UINT32_T reinterpret_cast<MPI_Datatype>(0x251)
#define MPI_INT64_T reinterpret_cast<MPI_Datatype>(0x258)
#define MPI_UINT64_T reinterpret_cast<MPI_Datatype>(0x259)
#define MPI_ERRORS_RETURN reinterpret_cast<MPI_Errhandler>(0x143)
#define MPI_FILE_NULL reinterpret_cast<MPI_File>(0x118)
#define MPI_GROUP_NULL reinterpret_cast<MPI_Group>(0x108)
#define MPI_INFO_NULL reinterpret_cast<MPI_Info>(0x130)
#define MPI_MIN reinterpret_cast<MPI_Op>(0x22)
#define MPI_NO_OP reinterpret_cast<MPI_Op>(0x3d)
#define MPI_REQUEST_NULL reinterpret_cast<MPI_Request>(0x180)
#define MPI_SESSION_NULL reinterpret_cast<MPI_Session>(0x120)
#define MPI_T_ENUM_NULL static_cast<MPI_T_enum>(nullptr)
#define MPI_WIN_NULL reinterpret_cast<MPI_Win>(0x110)
#define MPI_IN_PLACE reinterpret_cast<void*>(1)
#define MPI_STATUS_IGNORE static_cast<MPI_Status*>(nullptr)
#define MPI_STATUSES_IGNORE static_cast<MPI_Status*>(nullptr)

inline constexpr int MPI_ANY_SOURCE = -1;
inline constexpr int MPI_CART = 211;
inline constexpr int MPI_DIST_GRAPH = 213;
inline constexpr int MPI_ERR_IN_STATUS = 19;
inline constexpr int MPI_ERR_TRUNCATE = 15;
inline constexpr int MPI_GRAPH = 212;
inline constexpr int MPI_KEYVAL_INVALID = 0;
inline constexpr int MPI_LOCK_EXCLUSIVE = 301;
inline constexpr int MPI_LOCK_SHARED = 302;
inline constexpr int MPI_MAX_LIBRARY_VERSION_STRING = 8192;
inline constexpr int MPI_MAX_PORT_NAME = 1024;
inline constexpr int MPI_MODE_APPEND = 1;
inline constexpr int MPI_MODE_CREATE = 2;
inline constexpr int MPI_MODE_DELETE_ON_CLOSE = 4;
inline constexpr int MPI_MODE_EXCL = 8;
inline constexpr int MPI_MODE_RDWR = 32;
inline constexpr int MPI_MODE_SEQUENTIAL = 64;
inline constexpr int MPI_MODE_UNIQUE_OPEN = 128;
inline constexpr int MPI_MODE_WRONLY = 256;
inline constexpr int MPI_PROC_NULL = -3;
inline constexpr int MPI_ROOT = -4;
inline constexpr int MPI_SUCCESS = 0;
inline constexpr int MPI_THREAD_MULTIPLE = 4096;
inline constexpr int MPI_THREAD_SINGLE = 0;
inline constexpr int MPI_T_BIND_MPI_COMM = 2;
inline constexpr int MPI_T_BIND_NO_OBJECT = 1;
inline constexpr int MPI_T_ERR_NOT_INITIALIZED = 1003;
inline constexpr int MPI_T_PVAR_CLASS_AGGREGATE = 8;
inline constexpr int MPI_T_PVAR_CLASS_COUNTER = 7;
inline constexpr int MPI_T_PVAR_CLASS_HIGHWATERMARK = 5;
inline constexpr int MPI_T_PVAR_CLASS_LOWWATERMARK = 6;
inline constexpr int MPI_T_PVAR_CLASS_PERCENTAGE = 4;
inline constexpr int MPI_T_PVAR_CLASS_STATE = 1;
inline constexpr int MPI_T_PVAR_CLASS_TIMER = 9;
inline constexpr int MPI_T_SCOPE_CONSTANT = 1;
inline constexpr int MPI_T_SCOPE_LOCAL = 3;
inline constexpr int MPI_T_SCOPE_READONLY = 2;
inline constexpr int MPI_UNDEFINED = -32766;
