/* A stand-in libnvidia-ml.so.1. Each GPU is a file in $STAND_IN_GPUS, which gpu.py writes.
 *
 * It knows how long a job has computed and waited in collectives, and nothing of why.
 * Many functions are left out on purpose, as in an old driver.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, GPU_IS_LOST = 15 };
enum { GRAPHICS_UTIL = 1, SM_UTIL = 2, ANY_TENSOR_UTIL = 5, PCIE_RX_PER_SEC = 21 };
enum { POWER_CAP_NS = 74, MEMORY_TEMP = 82, BRAKE_NS_AT_FIRST = 253, BRAKE_NS = 271 };
enum { UNSIGNED_INT = 1, UNSIGNED_LONG_LONG = 3 };
enum { SM_CLOCK = 1 };
enum { FABRIC_COMPLETED = 3 };
enum { HEALTHY, LOST, BLOCKED };

#ifndef DRIVER
#define DRIVER "580.0.1"
#endif
#define MOST_GPUS 8
#define MIB (1ULL << 20)

typedef struct { int64_t condition, pid, compute, collective, idle_pid, mig, idle_mib, mps_server_pid; } State;
typedef struct { int64_t time_ns, compute_ns, collective_ns; } Sample;
typedef struct { double compute, collective; } Shares;
typedef struct { volatile State *state; Sample last_utilisation, last_by_process; } Gpu;

/* NVML's own layouts. */
typedef struct { unsigned gpu, memory; } Utilisation;
typedef struct { uint64_t total, free, used; } Memory;
typedef struct {
    unsigned pid;
    uint64_t memory;
    unsigned gpu_instance, compute_instance;
#ifdef EARLY_535
    uint64_t protected_memory;
#endif
} Process;
typedef struct { unsigned pid; uint64_t time_us; unsigned sm, memory, encoder, decoder; } ProcessSample;
typedef struct { unsigned sms, engines[5], gpu_slices, compute_slices; uint64_t memory_mib; } Attributes;
typedef struct { char legacy_id[16]; unsigned domain, bus, device, device_id, subsystem_id; char id[32]; } Pci;
typedef struct {
    unsigned id, scope;
    int64_t timestamp, latency;
    int type, status;
    union { unsigned narrow; uint64_t wide; } value;
} Field;
typedef struct { unsigned char cluster[16]; int status; unsigned clique; unsigned char state; } Fabric;
typedef struct { unsigned id; int status; double value; char *short_name, *long_name, *unit; } Metric;
typedef struct { unsigned version, count; Sample *earlier, *later; Metric metrics[]; } MetricsRequest;

/* Under MIG the job has the first instance, and the idle process the second. */
typedef struct { unsigned id, slices; } Instance;
static Instance instances[] = {{2, 3}, {9, 1}};

static Gpu gpus[MOST_GPUS];
static unsigned gpu_count, samples_allocated;

static int64_t elapsed_ns(int64_t stopwatch, int64_t now) { return stopwatch < 0 ? stopwatch + now : stopwatch; }

static Sample sample(Gpu *gpu) {
    State state = *gpu->state;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = clock.tv_sec * 1000000000LL + clock.tv_nsec;
    return (Sample){now, elapsed_ns(state.compute, now), elapsed_ns(state.collective, now)};
}

static double share(double part, double whole) { return part < 0 ? 0 : part > whole ? 1 : part / whole; }

static Shares between(Sample earlier, Sample later) {
    double whole = later.time_ns - earlier.time_ns;
    return (Shares){share(later.compute_ns - earlier.compute_ns, whole),
                    share(later.collective_ns - earlier.collective_ns, whole)};
}

/* As with NCCL, a kernel that only waits for its peers makes the GPU look busy. */
static double busy_pct(Shares shares) { return 100 * share(shares.compute + shares.collective, 1); }

static int answer(Gpu *gpu) {
    while (gpu->state->condition == BLOCKED) pause();
    return gpu->state->condition == LOST ? GPU_IS_LOST : SUCCESS;
}

#define ANSWER(gpu, effect) ((effect), answer(gpu))

int nvmlInitWithFlags(unsigned flags) {
    for (gpu_count = 0; gpu_count < MOST_GPUS; gpu_count++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/gpu%u", getenv("STAND_IN_GPUS"), gpu_count);
        int file = open(path, O_RDONLY);
        if (file < 0) break;
        Gpu *gpu = &gpus[gpu_count];
        gpu->state = mmap(NULL, sizeof(State), PROT_READ, MAP_SHARED, file, 0);
        close(file);
        gpu->last_utilisation = gpu->last_by_process = sample(gpu);
    }
    return SUCCESS;
}

/* A GPU's file stays mapped until then, as its device stays open. A sample that was not freed keeps it so. */
int nvmlShutdown(void) {
    while (gpu_count && !samples_allocated) munmap((void *)gpus[--gpu_count].state, sizeof(State));
    return SUCCESS;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) { return snprintf(text, size, DRIVER), SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = gpu_count, SUCCESS; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu) {
    return index < gpu_count ? ANSWER(&gpus[index], *gpu = &gpus[index]) : INVALID_ARGUMENT;
}

int nvmlDeviceGetUUID(Gpu *gpu, char *text, unsigned size) {
    return ANSWER(gpu, snprintf(text, size, "GPU-stand-in-%td", gpu - gpus));
}

int nvmlDeviceGetPciInfo_v3(Gpu *gpu, Pci *pci) {
    return ANSWER(gpu, snprintf(pci->id, sizeof pci->id, "00000000:%02X:00.0", (unsigned char)(0x18 + (gpu - gpus))));
}

int nvmlDeviceGetGpuFabricInfo(Gpu *gpu, Fabric *fabric) {
    return ANSWER(gpu, (*fabric = (Fabric){{0xAB, [15] = 1}, SUCCESS, 7, FABRIC_COMPLETED}));
}

int nvmlDeviceGetName(Gpu *gpu, char *text, unsigned size) { return ANSWER(gpu, snprintf(text, size, "Stand-in")); }
int nvmlDeviceGetSerial(Gpu *gpu, char *text, unsigned size) { return NOT_SUPPORTED; }
int nvmlDeviceGetEnforcedPowerLimit(Gpu *gpu, unsigned *mw) { return ANSWER(gpu, *mw = 700000); }
int nvmlDeviceGetPowerManagementDefaultLimit(Gpu *gpu, unsigned *mw) { return ANSWER(gpu, *mw = 700000); }
int nvmlDeviceGetTemperature(Gpu *gpu, int sensor, unsigned *celsius) { return ANSWER(gpu, *celsius = 61); }
int nvmlDeviceGetMaxClockInfo(Gpu *gpu, int clock, unsigned *mhz) { return ANSWER(gpu, *mhz = 1980); }

int nvmlDeviceGetClockInfo(Gpu *gpu, int clock, unsigned *mhz) {
    return ANSWER(gpu, *mhz = clock == SM_CLOCK ? 1755 : 3201);
}

/* Only the name that drivers before 535 have. */
int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu *gpu, uint64_t *mask) { return ANSWER(gpu, *mask = 0x4); }

int nvmlDeviceGetMemoryInfo(Gpu *gpu, Memory *memory) {
    return ANSWER(gpu, (*memory = (Memory){81920 * MIB, 20480 * MIB, 61440 * MIB}));
}

int nvmlDeviceGetUtilizationRates(Gpu *gpu, Utilisation *utilisation) {
    Sample now = sample(gpu);
    Shares shares = between(gpu->last_utilisation, now);
    gpu->last_utilisation = now;
    return ANSWER(gpu, (*utilisation = (Utilisation){busy_pct(shares) + 0.5, 30 * shares.compute + 0.5}));
}

int nvmlDeviceGetPowerUsage(Gpu *gpu, unsigned *mw) {
    return ANSWER(gpu, *mw = gpu->state->compute < 0 ? 650000 : 120000);
}

static int list_jobs(Gpu *gpu, unsigned *count, Process *processes) {
    State state = *gpu->state;
    unsigned room = *count;
    int status = ANSWER(gpu, *count = !state.pid ? 0 : state.idle_pid ? 2 : 1);
    if (status || !state.pid) return status;
    if (room < *count) return INSUFFICIENT_SIZE;
    processes[0] = (Process){state.pid, 60000 * MIB, state.mig ? instances[0].id : -1, -1};
    uint64_t idle_memory = (state.idle_mib ? state.idle_mib : 30) * MIB;
    if (state.idle_pid) processes[1] = (Process){state.idle_pid, idle_memory, state.mig ? instances[1].id : -1, -1};
    return SUCCESS;
}

/* Under MPS the server is listed in place of its clients, and their work is booked to it. */
int nvmlDeviceGetComputeRunningProcesses_v3(Gpu *gpu, unsigned *count, Process *processes) {
    unsigned room = *count, server = gpu->state->mps_server_pid;
    if (!server) return list_jobs(gpu, count, processes);
    *count = 1;
    return room ? ANSWER(gpu, (*processes = (Process){server, 30 * MIB, -1, -1})) : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(Gpu *gpu, unsigned *count, Process *processes) {
    return gpu->state->mps_server_pid ? list_jobs(gpu, count, processes) : ANSWER(gpu, *count = 0);
}

#ifdef EARLY_535
int nvmlDeviceGetConfComputeMemSizeInfo(void) { return NOT_SUPPORTED; }
#endif

int nvmlDeviceGetProcessUtilization(Gpu *gpu, ProcessSample *samples, unsigned *count, uint64_t since_us) {
    uint64_t now_us = time(NULL) * 1000000ULL + 999999;
    if (since_us > now_us || since_us < now_us - 5000000) return INVALID_ARGUMENT;
    Sample now = sample(gpu);
    double used = between(gpu->last_by_process, now).compute;
    if (samples || !used) gpu->last_by_process = now;
    if (!used) return NOT_FOUND;
    *count = 1;
    if (!samples) return INSUFFICIENT_SIZE;
    unsigned pid = gpu->state->mps_server_pid ? gpu->state->mps_server_pid : gpu->state->pid;
    return *samples = (ProcessSample){pid, now_us, 99 * used + 0.5, 30 * used + 0.5}, SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(Gpu *gpu, unsigned *count) { return ANSWER(gpu, *count = 7); }
int nvmlDeviceGetGpuInstanceId(Instance *instance, unsigned *id) { return *id = instance->id, SUCCESS; }
int nvmlDeviceGetAttributes_v2(Instance *instance, Attributes *its) { return its->gpu_slices = instance->slices, SUCCESS; }

int nvmlDeviceGetMigDeviceHandleByIndex(Gpu *gpu, unsigned index, Instance **instance) {
    return gpu->state->mig && index < 2 ? ANSWER(gpu, *instance = &instances[index]) : NOT_FOUND;
}

int nvmlDeviceGetFieldValues(Gpu *gpu, int count, Field *fields) {
    for (Field *field = fields; field < fields + count; field++) {
        field->status = SUCCESS;
        switch (field->id) {
        case MEMORY_TEMP: field->type = UNSIGNED_INT, field->value.narrow = 72; break;
        case POWER_CAP_NS: field->type = UNSIGNED_LONG_LONG, field->value.wide = sample(gpu).compute_ns; break;
        /* Each answers with its own id, so that a test sees which was asked for. */
        case BRAKE_NS_AT_FIRST:
        case BRAKE_NS: field->type = UNSIGNED_INT, field->value.narrow = field->id; break;
        default: field->status = NOT_SUPPORTED;
        }
    }
    return answer(gpu);
}

int nvmlGpmSampleAlloc(Sample **allocated) {
    __sync_fetch_and_add(&samples_allocated, 1);
    return *allocated = calloc(1, sizeof(Sample)), SUCCESS;
}

int nvmlGpmSampleFree(Sample *allocated) { return samples_allocated--, free(allocated), SUCCESS; }
int nvmlGpmSampleGet(Gpu *gpu, Sample *into) { return ANSWER(gpu, *into = sample(gpu)); }

int nvmlGpmMigSampleGet(Gpu *gpu, unsigned instance, Sample *into) {
    Sample whole = sample(gpu);
    return ANSWER(gpu, *into = instance == instances[0].id ? whole : (Sample){whole.time_ns});
}

int nvmlGpmMetricsGet(MetricsRequest *request) {
    if (request->later->time_ns <= request->earlier->time_ns) return INVALID_ARGUMENT;
    Shares shares = between(*request->earlier, *request->later);
    for (Metric *metric = request->metrics; metric < request->metrics + request->count; metric++) {
        metric->status = SUCCESS;
        switch (metric->id) {
        case GRAPHICS_UTIL: metric->value = busy_pct(shares); break;
        case SM_UTIL: metric->value = 90 * shares.compute + 2 * shares.collective; break;
        case ANY_TENSOR_UTIL: metric->value = 40 * shares.compute; break;
        case PCIE_RX_PER_SEC: metric->value = 1500 * shares.compute; break;
        default: metric->status = NOT_SUPPORTED;
        }
    }
    return SUCCESS;
}
