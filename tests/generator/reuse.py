"""Loops that go on from one line while what their calls rest on is replaced.

Each change and each bug comes after enough clean turns for the shim to have a plan for the calls.
A block that is too short lacks one byte, which the allocator's rounding keeps harmless.
"""

from __future__ import annotations

from .messages import complete, enter_ring, random_comm
from .program import CALLER, PARTNER, PLANTED, Comm, Step, array

_CLEAN_TURNS = 4
_PAGE = 1 << 16
_ROUNDS = 3


class _HotLoop(Step):
    """Passes `length` ints round a ring. It has a turn for a change, even without a bug."""

    def __init__(self, program, stem, bug, comm):
        super().__init__(program, stem, bug, program.pick(8, 8, 30, 200))
        self.wrong_turn = program.random.randrange(_CLEAN_TURNS, self.turns)
        self.comm, self.tag = comm, program.fresh_tag()
        self.length = program.pick(2, 4, 6, 40, 100 if not bug else 10)
        self.bytes = 4 * self.length
        enter_ring(self, comm)
        self.add("MPI_Request request, other;")

    def rounds(self):
        return self.block(f"for (int round = 0; round < {_ROUNDS}; round++)")

    def when(self, bug, last_round=False):
        """A condition that holds once, if this step has that bug."""
        late = f" && round == {_ROUNDS - 1}" if last_round else ""
        return f"({self.is_wrong_turn}{late})" if self.bug == bug else "(0)"

    def mark_of(self, *bugs):
        return PLANTED if self.bug in bugs else ""

    def declare(self, name, missing=0):
        """In the heap, in static data or on the stack."""
        kind = "heap" if missing else self.program.pick("heap", "static", "local")
        if kind == "heap":
            self.add(f"OWNED int *{name} = calloc({self.bytes - missing}, 1);")
        else:
            self.add(f"{'static ' * (kind == 'static')}int {name}[{self.length}] = {{0}};")

    def sent(self, buffer="out", data=None):
        return f"{buffer}, {data or f'{self.length}, MPI_INT'}, right, {self.tag}"

    def received(self, buffer="in", data=None):
        return f"{buffer}, {data or f'{self.length}, MPI_INT'}, left, {self.tag}"

    def exchange(self, sent=None, received=None, mark="", partner=""):
        sent, received = sent or self.sent(), received or self.received()
        mode = self.program.pick("Sendrecv", "Isend", "Irecv")
        if mode == "Sendrecv":
            self.add(f"MPI_Sendrecv({sent}, {received}, comm, &status);", mark=mark)
            return
        if mode == "Isend":
            self.add(f"MPI_Isend({sent}, comm, &request);", mark=mark)
            self.add(f"MPI_Recv({received}, comm, &status);", mark=partner)
        else:
            self.add(f"MPI_Irecv({received}, comm, &request);", mark=partner)
            self.add(f"MPI_Send({sent}, comm);", mark=mark)
        complete(self)

    def checked_exchange(self, mark=""):
        self.add("*out = me + turn;")
        self.exchange(mark=mark)
        self.add("REQUIRE(*in == left + turn);")

    def delivered(self):
        """After this, MPI has no more use for the buffer of a pending send."""
        self.add(f"MPI_Recv({self.received()}, comm, &status);", "MPI_Barrier(comm);")

    def helper(self, stem):
        """A function on the same ring, whose lines may be the guilty ones."""
        helper = Step(self.program, stem)
        helper.bug = self.bug
        enter_ring(helper, self.comm)
        return helper


def _hot_loop(program, scope, stem, bug):
    return _HotLoop(program, stem, bug, random_comm(program, scope))


def new_communicator(program, scope, bug=None):
    """Each has other members, or another order. With the bug, only the last has all."""
    step = _hot_loop(program, scope, "new_communicator", bug)
    size = step.comm.size
    step.add(f"int *blocks = calloc({4 * size - bool(bug)}, 1), in[{size}], out;")
    with step.rounds():
        loners = [program.random.randrange(size + (not bug)) for _ in range(_ROUNDS - 1)]
        key = f"(me + round * {program.pick(0, 1, size - 1)}) % {size}"
        step.add("MPI_Comm part;", "int place, members;")
        step.add(f"MPI_Comm_split(comm, me == {array([*loners, size])}[round], {key}, &part);")
        step.add("MPI_Comm_rank(part, &place), MPI_Comm_size(part, &members);")
        with step.loop():
            step.add("MPI_Alltoall(blocks, 1, MPI_INT, in, 1, MPI_INT, part);", mark=PLANTED)
            step.add("out = place;", f"MPI_Isend(&out, 1, MPI_INT, 0, {step.tag}, part, &request);")
            with step.block("for (int from = 0; place == 0 && from < members; from++)"):
                step.add(f"MPI_Recv(in, 1, MPI_INT, from, {step.tag}, part, &status);")
                step.add("REQUIRE(*in == from);")
            complete(step)
        step.add("MPI_Comm_free(&part);")
    step.add("free(blocks);")
    return step.finish()


def new_datatype(program, scope, bug=None):
    step = _hot_loop(program, scope, "new_datatype", bug)
    step.declare("out", missing=bug == "longer datatype")
    step.declare("in")
    lengths = [program.random.randrange(1, step.length) for _ in range(_ROUNDS - 1)]
    elements = [program.pick("MPI_INT", "MPI_FLOAT") for _ in range(_ROUNDS)]
    with step.rounds():
        step.add(f"int length = {array([*lengths, step.length])}[round];")
        step.add(f"MPI_Datatype row, element = {array(elements, 'MPI_Datatype')}[round];")
        twin = "element == MPI_INT ? MPI_FLOAT : MPI_INT"
        is_wrong = f"{int(bug == 'other signature')} && round == {_ROUNDS - 1}"
        step.add(f"MPI_Type_contiguous(length, {is_wrong} ? ({twin}) : element, &row);")
        step.add("MPI_Type_commit(&row);")
        with step.loop():
            ends = step.sent(data="1, row"), step.received(data="length, element")
            step.exchange(*ends, mark=PLANTED, partner=PARTNER * (bug == "other signature"))
        step.add("MPI_Type_free(&row);")
    return step.finish()


def new_operation(program, scope, bug=None):
    step = _hot_loop(program, scope, "new_operation", bug)
    functions = []
    for operator in "+", "|":
        function = Step(program, "operation")
        function.add(f"*(int *)to {operator}= *(int *)from;")
        functions.append(function.finish("void {}(void *from, void *to, int *n, MPI_Datatype *t)"))
    with step.rounds():
        step.add("MPI_Op own;", "MPI_Op_create(round % 2 ? {} : {}, 1, &own);".format(*functions))
        with step.loop():
            op = f"{step.when('other operation', last_round=True)} && me == 0 ? MPI_BOR : own"
            step.add("int value = 1;")
            step.add(f"MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, {op}, comm);", mark=PLANTED)
            step.add(f"REQUIRE(value == (round % 2 ? {step.comm.size} : 1));")
        step.add("MPI_Op_free(&own);")
    return step.finish()


def new_window(program, scope, bug=None):
    """On all ranks, since Open MPI 4.1 confuses the windows of sibling communicators."""
    step = _HotLoop(program, "new_window", bug, Comm("MPI_COMM_WORLD", tuple(range(program.size))))
    step.turns, step.wrong_turn = _CLEAN_TURNS + 2, _CLEAN_TURNS  # a fence is slow
    step.declare("out")
    with step.rounds():
        step.add("MPI_Comm turned;", "MPI_Win window;", "int *cells;")
        step.add(f"MPI_Comm_split(comm, 0, (me + round) % {program.size}, &turned);")
        step.add(
            f"MPI_Win_allocate({16 * program.size}, 4, MPI_INFO_NULL, turned, &cells, &window);"
        )
        step.add("MPI_Win_fence(0, window);")
        with step.loop():
            step.add("*out = turn;")
            step.add("MPI_Put(out, 1, MPI_INT, 0, me, 1, MPI_INT, window);", mark=PLANTED)
            step.add(f"if {step.when('write before fence', last_round=True)} *out ^= 1;")
            step.add("MPI_Win_fence(0, window);")
        step.add("MPI_Win_free(&window);", "MPI_Comm_free(&turned);")
    return step.finish()


def new_block(program, scope, bug=None):
    """The allocator gives the same address again."""
    step = _hot_loop(program, scope, "new_block", bug)
    step.declare("in")
    step.add(f"int *out = calloc({step.bytes + 4}, 1);")
    with step.loop():
        size = step.bytes - 1 if bug else step.bytes + program.pick(0, 4, 64)
        change = program.pick(f"out = realloc(out, {size})", f"free(out), out = malloc({size})")
        step.add(f"if ({step.is_wrong_turn}) {change};")
        step.checked_exchange(mark=PLANTED)
    step.add("free(out);")
    return step.finish()


def new_pages(program, scope, bug=None):
    """A page is closed or unmapped after its message has arrived."""
    step = _hot_loop(program, scope, "new_pages", bug)
    is_mapped = bug or program.chance(0.3)
    mapping = f"{_PAGE}, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS"
    step.declare("in")
    page = f"mmap(NULL, {mapping}, -1, 0)" if is_mapped else f"aligned_alloc({_PAGE}, {_PAGE})"
    step.add(f"int *out = {page};")
    with step.loop():
        step.add("*out = turn;")
        step.add(f"MPI_Isend({step.sent()}, comm, &request);", mark=PLANTED)
        step.delivered()
        protection = program.pick("PROT_NONE", "PROT_READ")
        if protection == "PROT_NONE" and not bug:
            program.features.add("closed page")
        closing = f"mprotect(out, {_PAGE}, {protection})"
        closing = f"munmap(out, {_PAGE}), out = NULL" if bug else closing
        step.add(f"if ({step.is_wrong_turn}) {closing};")
        complete(step)
        if is_mapped:
            step.add(f"if (out) munmap(out, {_PAGE});", f"out = mmap(out, {mapping}, -1, 0);")
        else:
            step.add(f"if ({step.is_wrong_turn}) mprotect(out, {_PAGE}, PROT_READ | PROT_WRITE);")
        step.add("REQUIRE(*in == turn);")
    step.add(f"munmap(out, {_PAGE});" if is_mapped else "free(out);")
    return step.finish()


def new_library(program, scope, bug=None):
    """Each has the same instructions, and a table of its own at the same address."""
    step = _hot_loop(program, scope, "new_library", bug)
    step.declare("in")
    paths = []
    for is_last in False, True:
        library = Step(program, "library")
        library.bug = is_last and bug
        library.add(
            f"static char out[{step.bytes - bool(library.bug)}] __attribute__((aligned(4)));"
        )
        call = f"MPI_Sendrecv({step.sent()}, {step.received()}, comm, MPI_STATUS_IGNORE);"
        library.add(call, mark=PLANTED)
        paths.append(library.finish_library("(MPI_Comm comm, int left, int right, int *in)"))
    with step.rounds():
        path = f'round == {_ROUNDS - 1} ? "{paths[1]}" : "{paths[0]}"'
        step.add(f"void *library = dlopen({path}, RTLD_NOW);")
        step.add('void (*entry)(MPI_Comm, int, int, int *) = dlsym(library, "entry");')
        with step.loop():
            step.add("entry(comm, left, right, in);")
        step.add("dlclose(library);")
    return step.finish()


def two_callers(program, scope, bug=None):
    """Both reach the helper's calls with the same stack pointer and arguments."""
    step = _hot_loop(program, scope, "two_callers", bug)
    step.declare("out")
    step.declare("in")
    helper = step.helper("helper")
    helper.add("MPI_Request request;")
    helper.add(f"MPI_Isend({step.sent()}, comm, &request);", mark=step.mark_of("second writer"))
    helper.add(f"if (is_wrong) {'*out ^= 1' if bug == 'second writer' else ''};")
    tag = f"is_wrong ? {program.fresh_tag()} : {step.tag}" if bug == "second waiter" else step.tag
    receive = f"MPI_Recv(in, {step.length}, MPI_INT, left, {tag}, comm, &status);"
    helper.add(receive, mark=step.mark_of("second waiter"))
    complete(helper)
    helper.finish("void {}(int *out, int *in, int is_wrong)")
    with step.loop():
        step.add(f"if (turn != {step.wrong_turn}) {helper.name}(out, in, 0);")
        step.add(f"else {helper.name}(out, in, {int(bool(bug))});", mark=CALLER)
    return step.finish()


def new_frames(program, scope, bug=None):
    """Two functions take turns in the same part of the stack. Their arrays may vary in length."""
    step = _hot_loop(program, scope, "new_frames", bug)
    names = []
    for is_first in True, False:
        helper = step.helper("frame")
        spare = program.pick("0", "8", "round * 4", "8 - round * 4")
        helper.add(f"int out[{step.length} + {spare}], in[{step.length + 8} - ({spare})];")
        helper.add("memset(out, 0, sizeof out);")
        helper.add(f"MPI_Isend({step.sent()}, comm, request);", mark=PLANTED * is_first)
        helper.add(f"MPI_Recv({step.received()}, comm, &status);", "MPI_Barrier(comm);")
        helper.add("if (waits) MPI_Wait(request, &status);")
        names.append(helper.finish("void {}(int round, int waits, MPI_Request *request)"))
    with step.rounds(), step.loop():
        step.add(f"{names[0]}(round, !{step.when('returned frame', last_round=True)}, &request);")
        step.add("MPI_Wait(&request, &status);", f"{names[1]}(round, 1, &request);")
    return step.finish()


def shared_buffer(program, scope, bug=None):
    """Two lines take turns with one buffer. The bug is for another to come too early."""
    step = _hot_loop(program, scope, "shared_buffer", bug)
    step.declare("out")
    step.declare("in")
    is_persistent = bug == "restart overlap" or (not bug and program.chance(0.3))
    tail = step.received(f"in + {step.length - 1}", "1, MPI_INT")
    second = program.pick(step.received(), tail)
    if is_persistent:
        step.add(f"MPI_Recv_init({step.received()}, comm, &request);")
        step.add(f"MPI_Recv_init({second}, comm, &other);")
    posts = f"MPI_Irecv({step.received()}, comm, &request);", f"MPI_Irecv({second}, comm, &other);"
    if is_persistent:
        posts = "MPI_Start(&request);", "MPI_Start(&other);"
    send_one = f"MPI_Send({step.sent(data='1, MPI_INT')}, comm);"
    with step.loop():
        step.add(posts[0], mark=PARTNER)
        step.add(f"MPI_Send({step.sent()}, comm);")
        with step.block(f"if {step.when('unplanned overlap')}"):
            step.add(f"MPI_Irecv({tail}, comm, &other);", mark=step.mark_of("unplanned overlap"))
            step.add(send_one, "MPI_Wait(&other, &status);")
        with step.block(f"if (!{step.when('planned overlap')} && !{step.when('restart overlap')})"):
            complete(step)
        step.add(posts[1], mark=step.mark_of("planned overlap", "restart overlap"))
        step.add(send_one, "MPI_Wait(&request, &status);")
        complete(step, "other")
    if is_persistent:
        step.add("MPI_Request_free(&request), MPI_Request_free(&other);")
    return step.finish()


def steady_sends(program, scope, bug=None):
    """The request is posted, or else started, and now and then freed and made anew."""
    step = _hot_loop(program, scope, "steady_sends", bug)
    is_persistent = program.chance(0.5)
    step.declare("in")
    step.add(f"int *out = calloc({step.bytes}, 1);", "request = MPI_REQUEST_NULL;")
    with step.loop():
        step.add("*out = turn;")
        if is_persistent:
            step.add(
                f"if (request == MPI_REQUEST_NULL) MPI_Send_init({step.sent()}, comm, &request);"
            )
        post = (
            "MPI_Start(&request);"
            if is_persistent
            else f"MPI_Isend({step.sent()}, comm, &request);"
        )
        step.add(post, mark=step.mark_of("late write"))
        step.delivered()
        step.add(f"if {step.when('late write')} *out ^= 1;")
        step.add(f"if {step.when('late free')} free(out);", mark=step.mark_of("late free"))
        complete(step)
        with step.block(f"if ({step.is_wrong_turn})"):
            step.add("if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);")
            step.add(
                f"if (!{step.when('late free')}) free(out);", f"out = calloc({step.bytes}, 1);"
            )
        step.add("REQUIRE(*in == turn);")
    step.add("if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);", "free(out);")
    return step.finish()


def _complete_some(step, ways):
    """Leaves `done` positions in `chosen`."""
    arguments = "count, requests"
    calls = {
        "Waitany": f"done = 1, MPI_Waitany({arguments}, chosen, &status);",
        "Waitsome": f"MPI_Waitsome({arguments}, &done, chosen, MPI_STATUSES_IGNORE);",
        "Testany": f"MPI_Testany({arguments}, chosen, &done, &status);",
        "Testsome": f"MPI_Testsome({arguments}, &done, chosen, MPI_STATUSES_IGNORE);",
    }
    step.add(calls[step.program.pick(*ways)], mark=step.mark_of("endless Waitany"))


def request_array(program, scope, bug=None):
    """Each slot takes two messages. Other calls finish some, and the array may close its gaps."""
    step = _hot_loop(program, scope, "request_array", bug)
    slots, is_compacted = program.pick(2, 5, 20), program.chance(0.5)
    first, stride = program.fresh_tags(slots)
    step.turns, step.wrong_turn = min(step.turns, 30), min(step.wrong_turn, 29)
    step.add(f"static int in[{slots}];", f"MPI_Request requests[{slots}];", "int out = 7;")
    with step.loop():
        step.add(
            f"int count = {slots}, slots[{slots}], taken[{slots}] = {{0}}, chosen[{slots}], done;"
        )
        envelope = f"1, MPI_INT, left, {first} + slot * {stride}, comm"
        with step.block(f"for (int slot = 0; slot < {slots}; slot++)"):
            step.add(f"slots[slot] = slot, MPI_Irecv(&in[slot], {envelope}, &requests[slot]);")
        with step.block(f"for (int i = {step.when('endless Waitany')}; i < {2 * slots}; i++)"):
            step.add(f"MPI_Send(&out, 1, MPI_INT, right, {first} + i % {slots} * {stride}, comm);")
        with step.block(f"for (int missing = {2 * slots}; missing;)"):
            step.add("memset(chosen, 0, sizeof chosen), done = 0;")
            is_due = f"missing % 4 == 2 && !{step.when('endless Waitany')}"
            with step.block(f"if ({is_due} && requests[0] != MPI_REQUEST_NULL)"):
                step.add("done = 1, MPI_Wait(&requests[0], &status);")
            with step.block("else"):
                polls = [] if program.is_spoiled else ["Testany", "Testsome"]
                _complete_some(step, ["Waitany", "Waitsome", *polls])
            with step.block("for (int i = 0; i < done; i++, missing--)"):
                step.add("int slot = slots[chosen[i]];", "REQUIRE(in[slot] == 7);", "in[slot] = 0;")
                repost = f"MPI_Irecv(&in[slot], {envelope}, &requests[chosen[i]]);"
                step.add(f"if (!taken[slot]++) {repost}")
            if is_compacted:
                with step.block("for (int i = count - 1; i >= 0; i--)"):
                    move = "count--, requests[i] = requests[count], slots[i] = slots[count]"
                    step.add(f"if (requests[i] == MPI_REQUEST_NULL) {move};")
    return step.finish()


def dropped_request(program, scope, bug=None):
    """An array gets shorter with each request that is done. The bug is to drop one more."""
    step = _hot_loop(program, scope, "dropped_request", bug)
    slots = 3
    first, stride = program.fresh_tags(slots * step.turns)
    envelope = f"{first} + (turn * {slots} + slot) * {stride}, comm"
    step.add(f"static int in[2][{slots}];", f"MPI_Request requests[{slots}];")
    with step.loop():
        step.add(f"int count = {slots}, dropped = {step.when('dropped request')}, chosen;")
        with step.block(f"for (int slot = 0; slot < {slots}; slot++)"):
            post = f"MPI_Irecv(&in[dropped][slot], 1, MPI_INT, left, {envelope}, &requests[slot]);"
            step.add(post, mark=PLANTED)
        with step.block("for (int slot = 0; count > dropped; slot++)"):
            step.add(f"MPI_Send(&me, 1, MPI_INT, right, {envelope});")
            step.add("MPI_Waitany(count, requests, &chosen, &status);")
            step.add("requests[chosen] = requests[--count];")
    return step.finish()


def passing_threads(program, scope, bug=None):
    """Each leaves its last request to the thread that started it."""
    step = _hot_loop(program, scope, "passing_threads", bug)
    buffer = program.name("cells")
    program.variables.append(f"static int {buffer}[{step.length}];")
    worker = step.helper("worker")
    worker.add(f"int in[{step.length}];")
    with worker.block(f"for (int turn = 0; turn < {step.turns}; turn++)"):
        worker.add("MPI_Waitany(1, request, &(int){0}, &status);")
        worker.add(f"MPI_Isend({step.sent(buffer)}, comm, request);", mark=PLANTED)
        worker.add(f"MPI_Recv({step.received()}, comm, &status);")
    worker.finish("void {}(MPI_Request *request)")
    step.add("request = MPI_REQUEST_NULL;")
    with step.rounds():
        if program.has_threads:
            step.add("pthread_t thread;")
            step.add(f"pthread_create(&thread, NULL, (void *(*)(void *)){worker.name}, &request);")
            step.add("pthread_join(thread, NULL);")
        else:
            step.add(f"{worker.name}(&request);")
        if bug:
            step.add(f"if (round == {_ROUNDS - 1}) *{buffer} ^= 1;")
        complete(step)
    return step.finish()


IN_ANY_THREAD = (
    new_communicator,
    new_datatype,
    new_operation,
    new_block,
    new_pages,
    two_callers,
    new_frames,
    shared_buffer,
    steady_sends,
    request_array,
    dropped_request,
    passing_threads,
)
IN_MAIN_THREAD = *IN_ANY_THREAD, new_window, new_library
