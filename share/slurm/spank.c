// The SPANK plugin behind `srun --mpirecord[=DIR]` and `sbatch --mpirecord[=DIR]`.
//
// For each step that asks, it preloads the recorder and runs an mpirecordd for as long as the step. It never fails
// a job. Nothing that the user gave reaches the daemon's command line. Its arguments in plugstack.conf are
// daemon=no, kernel=CLASSES, and summaries=DIR, with which it records every other step as a summary.
#include <dlfcn.h>
#include <limits.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

SPANK_PLUGIN(mpirecord, 1)

static bool requested;
static bool declined;
static char output[PATH_MAX];
static char prefix[PATH_MAX];
static char daemon_step[32];  // "JOB.STEP" while a daemon runs

static int take_option(int value, const char* directory, int remote) {
    (void)value, (void)remote;
    // Slurm passes on an option without a value as this text.
    if (directory == NULL || strcmp(directory, "(null)") == 0) directory = "";
    if (snprintf(output, sizeof output, "%s", directory) >= (int)sizeof output) {
        slurm_error("mpirecord: the output directory's name is too long");
        return remote ? 0 : -1;
    }
    requested = true;
    return 0;
}

static int take_refusal(int value, const char* nothing, int remote) {
    (void)value, (void)nothing, (void)remote;
    declined = true;
    return 0;
}

static const char* argument(int count, char** arguments, const char* key, const char* otherwise) {
    for (int index = 0; index < count; ++index) {
        if (strncmp(arguments[index], key, strlen(key)) == 0) return arguments[index] + strlen(key);
    }
    return otherwise;
}

/// This file is PREFIX/lib/slurm/mpirecord-spank.so.
static bool find_prefix(void) {
    Dl_info self;
    if (dladdr(&requested, &self) == 0 || realpath(self.dli_fname, prefix) == NULL) return false;
    for (int level = 0; level < 3; ++level) {
        char* slash = strrchr(prefix, '/');
        if (slash == NULL) return false;
        *slash = '\0';
    }
    return true;
}

/// Runs mpirecordd with `words[1]` and on, and waits for it.
static bool run_daemon_command(char** words) {
    char program[PATH_MAX + 32];
    snprintf(program, sizeof program, "%s/sbin/mpirecordd", prefix);
    words[0] = program;
    char* no_environment[] = {NULL};
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, program, NULL, NULL, words, no_environment) == 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    words[0] = NULL;
    return status == 0;
}

static void start_daemon(spank_t spank, uint32_t job, uint32_t step, const char* classes) {
    uid_t user = 0;
    if (spank_get_item(spank, S_JOB_UID, &user) != ESPANK_SUCCESS) return;
    char user_id[16];
    char own_id[16];
    snprintf(user_id, sizeof user_id, "%u", (unsigned)user);
    snprintf(own_id, sizeof own_id, "%d", (int)getpid());
    snprintf(daemon_step, sizeof daemon_step, "%u.%u", job, step);
    char* words[] = {NULL, "--detach", "--job", daemon_step, "--user", user_id, "--while", own_id, NULL};
    if (!run_daemon_command(words)) {
        slurm_error("mpirecord: mpirecordd did not start, so step %s gets no privileged classes", daemon_step);
        daemon_step[0] = '\0';
        return;
    }
    char socket[64];
    snprintf(socket, sizeof socket, "/run/mpirecordd/job-%s.sock", daemon_step);
    spank_setenv(spank, "MPIRECORD_DAEMON", socket, 1);
    spank_setenv(spank, "MPIRECORD_KERNEL", classes, 0);
}

static bool preload(spank_t spank) {
    char others[4 * PATH_MAX] = "";
    char all[sizeof others + sizeof prefix + 32];
    if (spank_getenv(spank, "LD_PRELOAD", others, sizeof others) == ESPANK_NOSPACE) return false;
    if (strstr(others, "libmpirecord.so") != NULL) return true;
    snprintf(all, sizeof all, "%s%s%s/lib/libmpirecord.so", others, others[0] != '\0' ? ":" : "", prefix);
    return strpbrk(prefix, " :") == NULL && spank_setenv(spank, "LD_PRELOAD", all, 1) == ESPANK_SUCCESS;
}

static bool opts_out(spank_t spank) {
    if (declined) spank_setenv(spank, "MPIRECORD", "off", 1);
    char wish[8] = "";
    spank_getenv(spank, "MPIRECORD", wish, sizeof wish);
    return strcmp(wish, "0") == 0 || strcasecmp(wish, "no") == 0 || strcasecmp(wish, "off") == 0 ||
           strcasecmp(wish, "false") == 0;
}

/// The job's own user makes the folder, once a program starts MPI.
static void record_summary(spank_t spank, uint32_t job, const char* folder) {
    char path[PATH_MAX];
    if (folder[0] != '/' || snprintf(path, sizeof path, "%s/%u/summary", folder, job) >= (int)sizeof path) {
        slurm_error("mpirecord: summaries= in plugstack.conf must be an absolute path");
    } else if (!opts_out(spank) && find_prefix() && preload(spank)) {
        spank_setenv(spank, "MPIANALYZE_SITE_SUMMARY", path, 1);
    }
}

int slurm_spank_init(spank_t spank, int count, char** arguments) {
    (void)count, (void)arguments;
    static struct spank_option option = {"mpirecord", "DIR", "Record the job's MPI programs for mpianalyze.",
                                         2,           0,     take_option};
    static struct spank_option refusal = {"no-mpirecord", NULL, "Do not record the job as a summary.", 0, 0,
                                          take_refusal};
    spank_option_register(spank, &option);
    spank_option_register(spank, &refusal);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char** arguments) {
    uint32_t job = 0;
    uint32_t step = 0;
    if (spank_context() != S_CTX_REMOTE || spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS || step == SLURM_EXTERN_CONT) {
        return ESPANK_SUCCESS;
    }
    if (!requested) {
        const char* summaries = argument(count, arguments, "summaries=", NULL);
        if (summaries != NULL) record_summary(spank, job, summaries);
        return ESPANK_SUCCESS;
    }
    spank_unsetenv(spank, "MPIANALYZE_SITE_SUMMARY");
    if (!find_prefix() || !preload(spank)) {
        slurm_error("mpirecord: job %u is not recorded: LD_PRELOAD is too long, or cannot hold '%s'", job, prefix);
        return ESPANK_SUCCESS;
    }
    if (output[0] != '\0') spank_setenv(spank, "MPIRECORD_OUTPUT", output, 1);
    // A step inherits this from the batch script, whose daemon may be on another node.
    spank_unsetenv(spank, "MPIRECORD_DAEMON");
    if (strcmp(argument(count, arguments, "daemon=", "yes"), "no") != 0) {
        start_daemon(spank, job, step, argument(count, arguments, "kernel=", "default,wakeups,irq,block"));
    }
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int count, char** arguments) {
    (void)spank, (void)count, (void)arguments;
    char* words[] = {NULL, "--stop", "--job", daemon_step, NULL};
    if (daemon_step[0] != '\0') run_daemon_command(words);
    return ESPANK_SUCCESS;
}
