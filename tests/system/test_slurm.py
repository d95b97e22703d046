"""The SPANK plugin and the scripts, under a real Slurm, with jobs of an ordinary user."""
import json
import os
import shlex

import pytest

from harness import MPIANALYZE, TESTBED, analyze, need, need_program, program, run
from users import OWNER, as_user, need_daemon, public_prefix

STALLED = "programs/mpich/stalled"
PRIVILEGED = {"wakeups", "irq", "block"}
AWKWARD = "a b;$(touch hacked)`touch hacked`'\""

# `settle NAME` waits for the queue to empty, and then stores what is left of the daemons and the node's state.
HELPERS = """
settle() {
    while [ -n "$(squeue -h)" ]; do sleep 0.1; done
    { ps -C mpirecordd -o stat= | grep -v Z; ls -A /run/mpirecordd 2>/dev/null; sinfo -ho %t; } >"$1.left"
}
"""


@pytest.fixture(scope="module")
def prefix():
    need_daemon()
    need_program("slurmd")
    program("mpich", "stalled")
    with public_prefix(STALLED) as path:
        yield path


def in_slurm(prefix, name, settings, script):
    """Runs a script as root in the directory `name`, with a /run of its own. $USER_DOES runs a command as a user."""
    work = prefix / "work" / name
    work.mkdir()
    os.chown(work, OWNER, OWNER)
    environment = {"USER_DOES": shlex.join(map(str, as_user(OWNER))), "STALLED": str(prefix / STALLED),
                   "AWKWARD": AWKWARD, "SLURM_MPI_TYPE": "pmi2", "AID": str(prefix / "programs/mpich_aid.so")}
    options = [word for setting in settings for word in ("-c", setting)]
    result = run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run && exec "$@"', "sh",
                 TESTBED / "one-node-slurm", *options, "--", "bash", "-c", HELPERS + script,
                 cwd=work, env=environment, timeout=240)
    print(result.stdout, result.stderr)
    return work


@pytest.fixture(scope="module")
def with_spank(prefix):
    plugin = prefix / "lib/slurm/mpirecord-spank.so"
    need(plugin.exists(), "the SPANK plugin was not built")
    (prefix / "plugstack.conf").write_text(f"required {plugin}\n")
    (prefix / "plugstack.conf").chmod(0o644)
    settings = [f"PlugStackConfig={prefix}/plugstack.conf", "SchedulerParameters=batch_sched_delay=0"]
    return in_slurm(prefix, "spank", settings, """
        $USER_DOES env LD_PRELOAD="$AID" srun -n 2 --mpirecord="$AWKWARD" "$STALLED" quiet 3; settle srun
        $USER_DOES srun --mpirecord env >default.env
        $USER_DOES srun sh -c 'env; ls /run/mpirecordd' >plain.env
        $USER_DOES sbatch -n 2 --mpirecord=batch --wrap 'LD_PRELOAD=$LD_PRELOAD:$AID srun "$STALLED" quiet 3'
        settle sbatch
        $USER_DOES srun -n 2 -J long --mpirecord=cancelled "$STALLED" quiet 100000 &
        for _ in $(seq 600); do [ -d cancelled ] && break; sleep 0.1; done
        sleep 1.5; ps -C mpirecordd -o user= >running; scancel -n long; wait; settle cancel
    """)


@pytest.fixture(scope="module")
def with_scripts(prefix):
    scripts = prefix / "share/mpianalyze/slurm"
    settings = [f"Prolog={scripts}/prolog", f"Epilog={scripts}/epilog", f"TaskProlog={scripts}/task-prolog"]
    return in_slurm(prefix, "scripts", settings, """
        $USER_DOES env MPIRECORD="$AWKWARD" srun -n 2 --comment="$AWKWARD mpirecord" "$STALLED" quiet 3; settle comment
        $USER_DOES env MPIRECORD=variable srun -n 2 "$STALLED" quiet 3
        $USER_DOES srun --comment=nompirecord sh -c 'env; ls /run/mpirecordd' >plain.env
        $USER_DOES env MPIRECORD=$'x\\nexport INJECTED=1' srun printenv INJECTED >injected.env
        $USER_DOES env MPIRECORD=half timeout 60 srun -n 2 sh -c '[ $SLURM_PROCID = 0 ] || unset LD_PRELOAD
            exec "$STALLED" quiet 3' 2>half.err; echo "status $?" >>half.err
        rmdir /run/mpirecordd; touch /run/mpirecordd
        $USER_DOES srun --comment=mpirecord echo ran >broken.out; rm /run/mpirecordd; settle broken
    """)


@pytest.fixture(scope="module", params=["spank", "scripts"])
def recording_all(request, prefix, with_scripts):
    """The folder of a user, and that of the site's summaries."""
    summaries = prefix / "work" / f"summaries-{request.param}"
    summaries.mkdir()
    summaries.chmod(0o1733)
    scripts = prefix / "share/mpianalyze/slurm"
    if request.param == "spank":
        (prefix / "all.conf").write_text(f"required {prefix}/lib/slurm/mpirecord-spank.so summaries={summaries}\n")
        (prefix / "all.conf").chmod(0o644)
        setting, refusal = f"PlugStackConfig={prefix}/all.conf", "srun --no-mpirecord"
    else:
        (scripts / "summaries").symlink_to(summaries)
        setting, refusal = f"TaskProlog={scripts}/task-prolog", "env MPIRECORD=Off srun"
    work = in_slurm(prefix, f"all-{request.param}", [setting, "SchedulerParameters=batch_sched_delay=0"], f"""
        $USER_DOES srun -n 2 "$STALLED" quiet 3 2>said
        $USER_DOES {refusal} env >refused.env
        $USER_DOES sbatch -o batch.out --wrap 'srun "$STALLED" quiet 3; MPIRECORD=off srun "$STALLED" quiet 3
            {prefix}/bin/mpirecord -o own "$STALLED" quiet 3'
        settle all
    """)
    (scripts / "summaries").unlink(missing_ok=True)
    return work, summaries


def test_one_setting_records_every_job_that_does_not_opt_out(recording_all):
    work, summaries = recording_all
    jobs = json.loads(run(MPIANALYZE, "fleet", summaries, "--json", "-").stdout)["jobs"]
    assert sorted((job["job"], job["ranks"], job["mode"], job["complete"]) for job in jobs) == [
        ("1", 2, "summary", True), ("3", 1, "summary", True)]
    assert (summaries / "1/summary/trace.summary").stat().st_uid == OWNER
    assert (work / "said").read_text() == "" and "libmpirecord" not in (work / "refused.env").read_text()
    assert analyze(work / "own")["mode"] == "trace"


def classes(trace):
    return set(analyze(trace)["kernel"]["classes"])


def test_srun_gives_an_ordinary_user_the_privileged_classes(with_spank):
    trace = with_spank / AWKWARD
    report = analyze(trace)
    assert report["complete"] and report["ranks"] == 2
    assert PRIVILEGED <= set(report["kernel"]["classes"]) and report["kernel"]["interrupts"]["count"] > 0
    assert (trace / "trace.otf2").stat().st_uid == OWNER
    definitions = run("otf2-print", "-G", trace / "trace.otf2").stdout.splitlines()
    for name, value in [("MPIRECORD::JOB", '"1"'), ("MPIRECORD::STEP", '"0"'), ("SYSTEM_TREE_NODE", '"localhost"')]:
        assert any(name in line and value in line for line in definitions), name


def test_the_directory_is_optional(with_spank):
    variables = (with_spank / "default.env").read_text()
    assert "libmpirecord.so" in variables and "MPIRECORD_OUTPUT" not in variables


def test_sbatch_records_the_steps_of_its_script(with_spank):
    assert PRIVILEGED <= classes(with_spank / "batch")


def test_a_job_cancelled_halfway_leaves_a_trace(with_spank):
    assert len((with_spank / "running").read_text().split()) == 1
    report = analyze(with_spank / "cancelled")
    assert not report["complete"] and report["calls"]["MPI_Barrier"]["count"] > 2


def test_without_spank_a_variable_opts_in_and_the_comment_adds_the_daemon(with_scripts):
    assert classes(with_scripts / "variable") == {"sched", "faults", "samples"}
    assert PRIVILEGED <= classes(with_scripts / AWKWARD)


def test_a_daemon_that_cannot_start_does_not_fail_the_job(with_scripts):
    assert (with_scripts / "broken.out").read_text() == "ran\n"


def test_a_step_with_an_unrecorded_rank_goes_on(with_scripts):
    said = (with_scripts / "half.err").read_text()
    assert "rank 1 runs without the recorder" in said and said.endswith("status 0\n")


def test_no_daemon_outlives_a_job_and_the_node_is_never_drained(with_spank, with_scripts):
    left = [*with_spank.glob("*.left"), *with_scripts.glob("*.left")]
    assert [path.read_text() for path in left] == ["idle\n"] * 5


def test_jobs_that_do_not_ask_are_untouched(with_spank, with_scripts):
    for work in (with_spank, with_scripts):
        seen = (work / "plain.env").read_text()
        assert "SLURM_JOB_ID" in seen and not any(word in seen for word in ("libmpirecord", "MPIRECORD_", "job-"))


def test_comments_and_paths_stay_data(prefix, with_spank, with_scripts):
    assert not list(prefix.rglob("hacked")) and not os.path.exists("/hacked")
    assert (with_scripts / "injected.env").read_text().endswith("holds a line break\n")
