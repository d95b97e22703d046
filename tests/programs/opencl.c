// MPI programs on OpenCL with known faults. Usage: opencl CASE [SPEEDUP of the kernel `heavy`]
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { steps = 10, unit = 2000000, large = 64 << 20 };

static const char* source =
    "#define SPIN(name) kernel void name(global float* x, int n) "
    "{ float v = x[0]; for (int i = 0; i < n; ++i) v = v * 0.999f + 1; x[0] = v; }\n"
    "SPIN(light) SPIN(heavy) SPIN(last)";

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static cl_kernel light, heavy, last;
static cl_mem data;
static int rank;

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

__attribute__((noinline)) static void launch(cl_command_queue on, cl_kernel kernel, int work, cl_uint waits,
                                             const cl_event* after, cl_event* event) {
    const size_t one = 1;
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &data));
    check(clSetKernelArg(kernel, 1, sizeof work, &work));
    check(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &one, &one, waits, after, event));
}

static void set_up(void) {
    cl_platform_id platform;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    light = clCreateKernel(program, "light", NULL);
    heavy = clCreateKernel(program, "heavy", NULL);
    last = clCreateKernel(program, "last", NULL);
    data = clCreateBuffer(context, CL_MEM_READ_WRITE, large, NULL, &status);
    check(status);
    const float zero = 0;
    check(clEnqueueFillBuffer(queue, data, &zero, sizeof zero, 0, sizeof zero, 0, NULL, NULL));
    // PoCL finishes compiling a kernel at its first launch.
    launch(queue, light, 1, 0, NULL, NULL);
    launch(queue, heavy, 1, 0, NULL, NULL);
    launch(queue, last, 1, 0, NULL, NULL);
    check(clFinish(queue));
}

__attribute__((noinline)) static void prepare_input(void) {
    volatile float value = 0;
    for (int i = 0; i < 8 * unit; ++i) value = value * 0.999f + 1;
}

__attribute__((noinline)) static void upload_again(const void* host) {
    check(clEnqueueWriteBuffer(queue, data, CL_TRUE, 0, large, host, 0, NULL, NULL));
}

/// `last` is in another queue, and needs `heavy` through a marker. Nobody needs `light` before the end.
static void use_events(cl_command_queue unordered) {
    cl_event computed, marked, done;
    launch(unordered, heavy, 4 * unit, 0, NULL, &computed);
    launch(unordered, light, unit / 4, 0, NULL, NULL);
    check(clEnqueueMarkerWithWaitList(unordered, 1, &computed, &marked));
    launch(queue, last, unit, 1, &marked, &done);
    check(clFlush(unordered));
    check(clWaitForEvents(1, &done));
    check(clReleaseEvent(computed) | clReleaseEvent(marked) | clReleaseEvent(done));
}

static void poll_for(cl_kernel kernel, int work) {
    cl_event event;
    launch(queue, kernel, work, 0, NULL, &event);
    check(clFlush(queue));
    for (cl_int status = CL_QUEUED; status > CL_COMPLETE;)
        check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    check(clReleaseEvent(event));
}

/// All that could show that the queue is profiled.
static void print_answers(void) {
    cl_command_queue_properties flags = 0;
    size_t size = 0;
    cl_event event;
    cl_ulong time = 0;
    float result = 0;
    check(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    check(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    check(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, sizeof result, &result, 0, NULL, &event));
    const cl_int profiled = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    const cl_int refused = clEnqueueReadBuffer(queue, data, CL_TRUE, large, 4, &result, 0, NULL, NULL);
    void* mapped = clEnqueueMapBuffer(queue, data, CL_TRUE, CL_MAP_READ, 0, 16, 0, NULL, NULL, NULL);
    printf("%lu %zu %d %d %g %g\n", (unsigned long)flags, size, profiled, refused, result, *(float*)mapped);
}

int main(int count, char** words) {
    const char* name = count > 1 ? words[1] : "";
    const double speedup = count > 2 ? atof(words[2]) : 1;
    set_up();
    const cl_queue_properties out_of_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue unordered = clCreateCommandQueueWithProperties(context, device, out_of_order, NULL);
    void* host = calloc(1, large);
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const double start = MPI_Wtime();
    for (int step = 0; step < steps; ++step) {
        if (strcmp(name, "starved") == 0) prepare_input();
        if (strcmp(name, "copy") == 0) upload_again(host);
        if (strcmp(name, "events") == 0) use_events(unordered);
        if (strcmp(name, "polled") == 0) poll_for(heavy, 8 * unit);
        for (int small = 0; strcmp(name, "synced") == 0 && small < 200; ++small) {
            launch(queue, light, 1, 0, NULL, NULL);
            check(clFinish(queue));
        }
        if (strcmp(name, "synced") != 0) launch(queue, light, unit, 0, NULL, NULL);
        if (strcmp(name, "slow") == 0)
            launch(queue, heavy, (int)((rank == 1 ? 12 : 1) * unit / speedup), 0, NULL, NULL);
        check(clFinish(queue));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    check(clFinish(unordered));
    if (strcmp(name, "answers") == 0) print_answers();
    if (strcmp(name, "answers") != 0 && rank == 0) printf("%.6f\n", MPI_Wtime() - start);
    if (strcmp(name, "killed") == 0) {
        usleep(100000);  // for the driver's last callback
        raise(SIGKILL);
    }
    MPI_Finalize();
    free(host);
    return 0;
}
