"""Whose fault a report of memcheck's is, on stacks made up after those of other MPI libraries."""

import pytest

from tests.support.programs import place
from tests.support.valgrind_logs import MALLOC, overrun, read_text, report, set_aside

WRITEV = "Syscall param writev(vector[...]) points to uninitialised byte(s)"
BRANCH = "Conditional jump or move depends on uninitialised value(s)"
CHECK = "Uninitialised byte(s) found during client check request"
READ = "Invalid read of size 8"
LOST = "64 bytes in 1 blocks are definitely lost in loss record 3 of 9"
IN_BLOCK = " Address 0x77c9d is 12 bytes inside a block of size 1,024 alloc'd"
ON_STACK = " Address 0x7feffff74 is on thread 1's stack"
NOWHERE = " Address 0x0 is not stack'd, malloc'd or (recently) free'd"
FROM_HEAP = " Uninitialised value was created by a heap allocation"
FROM_STACK = " Uninitialised value was created by a stack allocation"

MAIN = "main (app.c:30)"
INIT = f"ompi_mpi_init (ompi_mpi_init.c:542) < PMPI_Init (pinit.c:71) < {MAIN}"
SEND = f"mca_pml_ob1_send (pml_ob1_isend.c:128) < PMPI_Send (psend.c:63) < {MAIN}"
TCP = f"writev (writev.c:26) < mca_btl_tcp_frag_send (btl_tcp_frag.c:104) < {SEND}"
SOCK = (
    "writev (writev.c:26) < MPL_large_writev (mpl_sock.c:31) < MPIDI_CH3_iSendv (ch3_isendv.c:99)"
    f" < internal_Send (send.c:80) < PMPI_Send (send.c:130) < {MAIN}"
)
THREAD = "progress_engine (progress_threads.c:49) < start_thread (pthread_create.c:442)"
REDUCE = (
    f"ompi_coll_base_reduce_generic (coll_base_reduce.c:9) < PMPI_Reduce (preduce.c:9) < {MAIN}"
)
PYTHON = "_PyEval_EvalFrameDefault (ceval.c:5000) < run_mod (pythonrun.c:1700)"
OWN_BLOCK = f"{MALLOC} < main (app.c:28)"

NOISE = {
    "beneath init": [WRITEV, [f"(within /lib/libc-2.3.2.so) < send_bytes (usock.c:52) < {INIT}"]],
    "progress thread": [
        WRITEV,
        [f"??? (in /lib64/libpthread-2.12.so) < opal_event_loop (e.c:1) < {THREAD}"],
        IN_BLOCK,
        [f"{MALLOC} < grow (buffer.c:65) < pmix_bfrop_pack (pack.c:190) < {THREAD}"],
    ],
    "verbs": [
        "Syscall param write(buf) points to uninitialised byte(s)",
        [f"write (in /lib/libc.so.6) < ibv_cmd_create_qp (cmd.c:7) < create (oob.c:4) < {SEND}"],
        ON_STACK,
        FROM_STACK,
        ["fill_attributes (oob.c:400)"],
    ],
    "ucx": [BRANCH, [f"??? (in /usr/lib64/libibverbs.so.1) < ucp_ep_create (ucp_ep.c:6) < {SEND}"]],
    "psm, stack too shallow": [BRANCH, ["ips_ptl_init (ptl.c:1) < open_device (ep.c:2)"]],
    "intel": [BRANCH, [f"??? (in /opt/impi/lib/libmpi.so.12) < MPI_INIT (initf.c:275) < {MAIN}"]],
    "static mvapich": [
        BRANCH,
        ["!rdma_open_hca (in /u/app) < !MPIDI_CH3_Init (in /u/app) < !PMPI_Init (in /u/app)"],
    ],
    "packet header": [
        WRITEV,
        [SOCK],
        ON_STACK,
        " in frame #2, created by MPIDI_CH3_iSendv (ch3_isendv.c:20)",
    ],
    "fragment": [WRITEV, [TCP], IN_BLOCK, [f"{MALLOC} < ompi_free_list_grow (list.c:1) < {INIT}"]],
    "affinity probe": [
        "Syscall param sched_setaffinity(mask) points to unaddressable byte(s)",
        [f"syscall (in /lib/libc.so.6) < plpa_api_probe_init (plpa_api_probe.c:43) < {INIT}"],
        NOWHERE,
    ],
    "loader": [BRANCH, ["index (strchr.S:56) < expand_dynamic_string_token (dl-load.c:370)"]],
    "interpreter": [
        BRANCH,
        [f"maybe_small_long (longobject.c:7) < !r_object (marshal.c:9) < {PYTHON}"],
    ],
    "pymalloc": [READ, [f"address_in_range (obmalloc.c:1) < {PYTHON}"]],
    "unloaded component": [LOST, [f"{MALLOC} < strdup (strdup.c:42) < ??? < ??? < ???"]],
    "initialiser of an unloaded library": [
        LOST,
        [f"{MALLOC} < ??? (in /tmp/segment) < call_init (dl-init.c:7) < dlopen_doit (dlopen.c:5)"],
    ],
    "leak in a static function": [LOST, [f"{MALLOC} < fetch (dstore.c:2215) < {INIT}"]],
    "leak of mpi4py": [LOST, [f"{MALLOC} < __pyx_pw_6mpi4py_3MPI_Init (MPI.c:1) < {PYTHON}"]],
    "thread's storage": [
        LOST.replace("definitely", "possibly"),
        [f"{MALLOC} < allocate_dtv (dl-tls.c:286) < GOMP_parallel (in /lib/libgomp.so.1) < {MAIN}"],
    ],
    "fortran's main": [LOST, [f"{MALLOC} < MAIN__ (app.f90:9) < main (app.f90:2)"]],
    "ended by mpirun": ["Process terminating with default action of signal 15 (SIGTERM)", [SEND]],
}

FAULTS = {
    "invalid read beneath init": [READ, [f"strlen (vg_replace_strmem.c:4) < {INIT}"], NOWHERE],
    "invalid write in a driver": ["Invalid write of size 1", [TCP], NOWHERE],
    "jump inside MPI": ["Jump to the invalid address stated on the next line", [f"??? < {SEND}"]],
    "unaddressable payload": [WRITEV.replace("uninitialised", "unaddressable"), [TCP], NOWHERE],
    "own block": [WRITEV, [SOCK], IN_BLOCK, [OWN_BLOCK]],
    "own local": [WRITEV, [SOCK], ON_STACK, " in frame #5, created by main (app.c:20)"],
    "own local, old valgrind": [WRITEV, [TCP], ON_STACK],
    "copy of own data": [
        WRITEV,
        [TCP],
        IN_BLOCK,
        [f"{MALLOC} < opal_free_list_grow (list.c:1) < {INIT}"],
        FROM_STACK,
        ["prepare (app.c:12)"],
    ],
    "MPI_Alloc_mem": [WRITEV, [TCP], IN_BLOCK, [f"{MALLOC} < PMPI_Alloc_mem (a.c:1) < {MAIN}"]],
    "libmpiwrap": [CHECK, [f"walk_type (libmpiwrap.c:691) < PMPI_Send (libmpiwrap.c:1) < {MAIN}"]],
    "memchecker": [CHECK, [f"valgrind_module_isdefined (m.c:1) < PMPI_Bcast (b.c:4) < {MAIN}"]],
    "reduction": [BRANCH, [f"ompi_op_base_2buff_max_int (op_base_functions.c:1) < {REDUCE}"]],
    "unset count": [BRANCH, [SEND], FROM_HEAP, [OWN_BLOCK]],
    "through printf": [BRANCH, [f"pad (vfprintf.c:1) < printf (printf.c:33) < {MAIN}"]],
    "through petsc": [READ, [f"pack (sfpack.c:1) < PMPI_Send (s.c:1) < VecNorm (v.c:2) < {MAIN}"]],
    "fortran binding": [READ, [f"PMPI_Send (s.c:1) < ompi_send_f (psend_f.c:7) < {MAIN}"]],
    "c++ binding": [READ, [f"PMPI_Send (s.c:1) < !MPI::Comm::Send(int) const (c.h:3) < {MAIN}"]],
    "crash": [
        "Process terminating with default action of signal 8 (SIGFPE): dumping core",
        " Integer divide by zero at address 0x802D",
        [MAIN],
    ],
}


@pytest.mark.parametrize("name", NOISE)
def test_noise_is_counted_and_set_aside(name):
    outcome = read_text(report(*NOISE[name]))
    assert (outcome.status, outcome.findings) == (0, [])
    assert list(set_aside(outcome).values()) == [1]


@pytest.mark.parametrize("name", FAULTS)
def test_fault_leads_with_the_users_frame(name):
    outcome = read_text(report(*FAULTS[name]))
    (finding,) = outcome.findings
    assert (outcome.status, place(finding["locations"][0])) == (66, "app.c:30")


@pytest.mark.parametrize(
    "frames",
    [
        f"combine (app.c:5) < {REDUCE}",
        f"mpi_send_halo_ (app.c:5) < {MAIN}",
        f"MPI_Helper (app.c:5) < {MAIN}",
        f"opal_step (app.c:5) < {MAIN}",
        f"compare (app.c:5) < msort_with_tmp (msort.c:8) < qsort (msort.c:3) < {MAIN}",
    ],
)
def test_callbacks_and_lookalikes_are_the_users(frames):
    outcome = read_text(report(BRANCH, [frames]))
    assert (outcome.status, outcome.places()) == (66, {"used": "app.c:5"})


def test_numpy_buffer_sent_by_mpi4py():
    sent = TCP.replace(MAIN, f"??? (in /env/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so) < {PYTHON}")
    block = f"{MALLOC} < ??? (in /env/site-packages/numpy/core/_multiarray_umath.so) < {PYTHON}"
    (finding,) = read_text(report(WRITEV, [sent], IN_BLOCK, [block])).findings
    assert finding["message"] == "uninitialised bytes in a buffer given to MPI_Send"


@pytest.mark.parametrize(
    "parts",
    [
        [BRANCH, [SEND]],
        [BRANCH, [MAIN], FROM_HEAP, [f"{MALLOC} < opal_free_list_grow (list.c:1) < {INIT}"]],
    ],
)
def test_what_may_be_either_sides_is_a_note(parts):
    outcome = read_text(report(*parts))
    assert (outcome.status, [finding["severity"] for finding in outcome.findings]) == (0, ["note"])


def test_two_buffers_through_one_helper_are_two_bugs():
    def sent(line):
        frames = f"PMPI_Send (libmpiwrap.c:1) < post (app.c:5) < main (app.c:{line})"
        return report(CHECK, [frames], IN_BLOCK, [f"{MALLOC} < main (app.c:{line - 1})"])

    assert [f["count"] for f in read_text(sent(20) + sent(40) + sent(20)).findings] == [2, 1]


def test_uses_of_one_unset_block_are_one_bug():
    uses = (report(BRANCH, [f"main (app.c:{line})"], FROM_HEAP, [OWN_BLOCK]) for line in (31, 35))
    outcome = read_text("".join(uses))
    assert len(outcome.findings) == 1
    assert outcome.places() == {"used": "app.c:31", "origin": "app.c:28", "also": "app.c:35"}


def test_stack_too_shallow_for_the_user_folds_by_its_block():
    deep = report(READ, ["opal_convertor_pack (c.c:1) < ???"], IN_BLOCK, [OWN_BLOCK], pid=101)
    (finding,) = read_text(deep + overrun()).findings
    assert (place(finding["locations"][0]), finding["ranks"]) == ("app.c:7", [0, 1])
