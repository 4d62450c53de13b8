"""Steps that send from rank to rank, and their bugs."""

from __future__ import annotations

from .datatypes import declare_buffer, free_datatypes, random_content
from .program import PARTNER, PLANTED, Step, random_turns

EAGER, RENDEZVOUS = 200, 150_000  # bytes
_MISDIRECTED = "wrong tag", "wrong peer", "wrong communicator"
_IN_FLIGHT = "write in flight", "free in flight", "request leak"
_DISAGREEING = "type mismatch", "truncation"
TRANSFER_BUGS = *_MISDIRECTED, *_IN_FLIGHT, *_DISAGREEING, "unreceived message", "overrun"


def random_comm(program, scope, may_be_inter=False):
    usable = [c for c in scope.comms if (may_be_inter if c.remote else c.size > 1)]
    return usable[-1] if program.chance(0.4) else program.pick(*usable)


def _most_bytes(program, turns):
    if turns > 100:
        return EAGER
    return program.pick(EAGER, EAGER, 5000, RENDEZVOUS if turns < 10 else 20_000)


def complete(step, request="request"):
    """In one of the ways that there are."""
    program = step.program
    waits = [
        f"MPI_Wait(&{request}, &status);",
        f"MPI_Waitall(1, &{request}, &status);",
        f"MPI_Waitany(1, &{request}, &(int){{0}}, &status);",
        f"MPI_Waitsome(1, &{request}, &(int){{0}}, &(int){{0}}, &status);",
    ]
    polls = [
        f"for (int done = 0; !done;) MPI_Test(&{request}, &done, &status);",
        f"for (int done = 0; !done;) MPI_Testall(1, &{request}, &done, &status);",
    ]
    step.add(program.pick(*waits, *([] if program.is_spoiled else polls)))


class _Transfer:
    """One rank sends to another. A bug is on one side, and the other side is as ever."""

    def __init__(self, program, scope, bug):
        self.program, self.bug = program, bug
        self.step = step = Step(program, "transfer", bug, random_turns(program, bug))
        self.comm = comm = random_comm(program, scope, may_be_inter=bug != "wrong peer")
        ends = program.random.sample(comm.members, 1 if comm.remote else 2)
        ends += program.random.sample(comm.remote, 2 - len(ends))
        program.random.shuffle(ends)
        self.source, self.target = ends
        either = *_MISDIRECTED, *_DISAGREEING, "overrun"
        self.guilty = program.pick("send", "receive") if bug in either else "send"
        if bug == "wrong peer" and comm.size == 2:
            self.guilty = "receive"
        is_exact = bug in (*_MISDIRECTED, "unreceived message")
        self.any_source = not is_exact and program.chance(0.2)
        self.any_tag = not (program.is_spoiled or scope.is_shared) and program.chance(0.2)
        if self.any_source or self.any_tag:
            program.features.add("wildcard")
        if is_exact or step.turns > 2000 or program.chance(0.2):
            self.tag = "{} + turn * {}".format(*program.fresh_tags(step.turns))
        elif self.any_source or scope.is_shared:  # no other step's message may match
            self.tag = program.fresh_tag()
        else:
            self.tag = program.common_tag()
        most = EAGER if bug == "unreceived message" else _most_bytes(program, step.turns)
        self.content = random_content(program, most, may_be_empty=not bug)
        # The content comes 0, 1 or 2 times over, and at least once in the wrong turn.
        self.times = ""
        if step.turns > 1 and bug not in ("truncation", "overrun") and program.chance(0.4):
            program.features.add("varying count")
            self.times = f"(turn + {(program.pick(1, 2) - step.wrong_turn) % 3}) % 3"
        self.key = f"{program.random.randrange(1000)} + turn"

    def _spoil(self, side, bug, right, wrong):
        return self.step.spoil(bug, right, wrong) if side == self.guilty else str(right)

    def _mark(self, side):
        if side == self.guilty:
            return PLANTED
        return PARTNER if self.bug in _DISAGREEING else ""

    def _envelope(self, side, peer):
        comm = self.comm
        others = [r for r in comm.members if r not in (self.source, self.target)] or [self.target]
        rank = self._spoil(side, "wrong peer", comm.rank_of(peer), comm.rank_of(others[0]))
        tag = self._spoil(side, "wrong tag", self.tag, self.program.fresh_tag())
        if side == "receive":
            rank = "MPI_ANY_SOURCE" if self.any_source else rank
            tag = "MPI_ANY_TAG" if self.any_tag else tag
        return f"{rank}, {tag}, {self._spoil(side, 'wrong communicator', 'comm', 'copy')}"

    def _declare(self, side, spare):
        with_twin = self.bug == "type mismatch" and side == self.guilty
        return declare_buffer(
            self.step, self.content, spare, with_twin, times=2 if self.times else 1
        )

    def _count(self, buffer):
        if not self.times:
            return buffer.count
        self.step.add(f"int count = ({buffer.layout})->count = {self.times} * {buffer.count};")
        return "count"

    def _data(self, side, buffer, count, wrong_count):
        if self.bug == "overrun" and side == self.guilty:
            # The allocator rounds up, so the byte that is missing harms nobody.
            shorter = f"realloc(data, {buffer.bytes - 1})"
            self.step.add(f"if ({self.step.is_wrong_turn}) data = {shorter};")
        count = self._spoil(side, "truncation", count, wrong_count)
        return f"data, {count}, {self._spoil(side, 'type mismatch', buffer.datatype, buffer.twin)}"

    def _acknowledge(self, call, peer, tag, *more):
        """Keeps a sender from running ahead, so that one message is all that has gone astray."""
        if self.bug:
            arguments = "NULL, 0, MPI_INT", self.comm.rank_of(peer), tag, "comm", *more
            line = f"{call}({', '.join(map(str, arguments))});"
            self.step.add(f"if ({self.step.is_wrong_turn}) {line}")

    def _send(self, answer):
        step, bug = self.step, self.bug
        buffer = self._declare("send", int(bug == "truncation"))
        modes = ["Isend", "Send_init"]
        if bug != "unreceived message":
            modes += ["Issend", "Ssend_init"]
        if bug not in _IN_FLIGHT:
            modes += ["Send", "Send"] if bug == "unreceived message" else ["Send", "Send", "Ssend"]
        mode = self.program.pick(*modes)
        mark = "" if bug == "free in flight" else self._mark("send")
        with step.loop():
            count = self._count(buffer)
            step.add(f"char *data = filled({buffer.layout}, 1, {self.key}, 0);")
            data = self._data("send", buffer, count, buffer.count + 1)
            arguments = f"{data}, {self._envelope('send', self.target)}"
            if mode in ("Send", "Ssend"):
                step.add(f"MPI_{mode}({arguments});", mark=mark)
            else:
                step.add(f"MPI_{mode}({arguments}, &request);", mark=mark)
                if mode.endswith("_init"):
                    step.add("MPI_Start(&request);", mark=mark)
                self._misuse(buffer, answer)
                complete(step)
                if mode.endswith("_init"):
                    step.add("MPI_Request_free(&request);")
            step.add("free(data);")
            self._acknowledge("MPI_Recv", self.target, answer, "&status")
        free_datatypes(step, buffer)

    def _misuse(self, buffer, answer):
        step, when = self.step, f"if ({self.step.is_wrong_turn})"
        if self.bug == "write in flight":
            step.add(f"{when} data[{buffer.first_byte}] ^= 1;")
        elif self.bug == "free in flight":
            step.add(f"{when} free(data), data = NULL;", mark=PLANTED)
        elif self.bug == "request leak":
            with step.block(when):
                self._acknowledge("MPI_Recv", self.target, answer, "&status")
                step.add("continue;")

    def _receive(self, answer):
        step, program = self.step, self.program
        spare = 0 if self.bug in ("truncation", "overrun") else program.pick(0, 0, 1, 5)
        buffer = self._declare("receive", spare)
        modes = ["Recv", "Recv", "Irecv", "Irecv", "Recv_init", "Probe", "Mprobe"]
        mode = program.pick(*modes, *([] if program.is_spoiled else ["Iprobe"]))
        program.features.add(mode)
        mark = self._mark("receive")
        probe_mark, mark = (mark, "") if self.bug in _MISDIRECTED and "robe" in mode else ("", mark)
        with step.loop():
            if self.bug == "unreceived message":
                with step.block(f"if ({step.is_wrong_turn})"):
                    self._acknowledge("MPI_Send", self.source, answer)
                    step.add("continue;")
            count = program.pick(self._count(buffer), buffer.room, buffer.room)
            step.add(f"char *data = blank({buffer.layout}, 1);")
            data = self._data("receive", buffer, count, buffer.count - 1)
            envelope = self._envelope("receive", self.source)
            if mode == "Recv":
                step.add(f"MPI_Recv({data}, {envelope}, &status);", mark=mark)
            elif mode == "Mprobe":
                step.add("MPI_Message message;")
                step.add(f"MPI_Mprobe({envelope}, &message, &status);", mark=probe_mark)
                step.add(f"MPI_Mrecv({data}, &message, &status);", mark=mark)
            elif mode in ("Probe", "Iprobe"):
                poll = f"for (int found = 0; !found;) MPI_Iprobe({envelope}, &found, &status);"
                probe = f"MPI_Probe({envelope}, &status);"
                step.add(probe if mode == "Probe" else poll, mark=probe_mark)
                found = "status.MPI_SOURCE, status.MPI_TAG, comm"
                step.add(f"MPI_Recv({data}, {found}, &status);", mark=mark)
            else:
                step.add(f"MPI_{mode}({data}, {envelope}, &request);", mark=mark)
                if mode == "Recv_init":
                    step.add("MPI_Start(&request);", mark=mark)
                complete(step)
                if mode == "Recv_init":
                    step.add("MPI_Request_free(&request);")
            source = self.comm.rank_of(self.source)
            step.add(f"REQUIRE(status.MPI_SOURCE == {source} && status.MPI_TAG == {self.tag});")
            if self.bug != "overrun":
                step.add(f"REQUIRE(holds(data, {buffer.layout}, 1, {self.key}, 0));")
            step.add("free(data);")
            self._acknowledge("MPI_Send", self.source, answer)
        free_datatypes(step, buffer)

    def write(self):
        step, answer = self.step, self.program.fresh_tag()
        step.enter(self.comm)
        step.add("MPI_Request request;", "MPI_Status status;")
        if self.bug == "wrong communicator":
            step.add("MPI_Comm copy;", "MPI_Comm_dup(comm, &copy);")
        with step.block(f"if (rank == {self.source})"):
            self._send(answer)
        with step.block(f"if (rank == {self.target})"):
            self._receive(answer)
        if self.any_source and self.any_tag:  # it would take a later step's message
            step.add("MPI_Barrier(comm);")
        return step.finish()


def transfer(program, scope, bug=None):
    return _Transfer(program, scope, bug).write()


def enter_ring(step, comm):
    step.enter(comm)
    step.add(f"int right = (me + 1) % {comm.size}, left = (me + {comm.size - 1}) % {comm.size};")
    step.add("MPI_Status status;")


def ring(program, scope, bug=None):
    """Each rank passes data to the next. In a cycle, all of them start with the same call."""
    step = Step(program, "ring", bug, random_turns(program, bug))
    comm = random_comm(program, scope)
    enter_ring(step, comm)
    if bug or scope.is_shared or program.chance(0.5):  # each rank has a tag of its own
        first, stride = program.fresh_tags(comm.size)
        tag, left_tag = (f"{first} + {who} * {stride}" for who in ("me", "left"))
    else:
        tag = left_tag = program.common_tag()
    mode = program.pick("Ssend", "Send", "Recv", *([] if bug else ["Sendrecv", "replace"]))
    if bug and mode == "Send" and step.turns > 10:
        mode = "Ssend"
    # MPICH 4.0 truncates a large message of a derived type in MPI_Sendrecv_replace.
    most = EAGER if mode == "replace" else _most_bytes(program, step.turns)
    content = random_content(program, most)
    if bug and mode == "Send":
        content = content._replace(units=RENDEZVOUS // 4)
    out, into = declare_buffer(step, content), declare_buffer(step, content)
    sent = f"out, {out.count}, {out.datatype}, right, {tag}"
    received = f"in, {into.count}, {into.datatype}, left, {left_tag}, comm, &status"
    with step.loop():
        step.add(f"char *out = filled({out.layout}, 1, me + turn, 0);")
        if mode == "replace":
            step.add(f"MPI_Sendrecv_replace({sent}, left, {left_tag}, comm, &status);")
            step.add(f"REQUIRE(holds(out, {out.layout}, 1, left + turn, 0));")
        else:
            step.add(f"char *in = blank({into.layout}, 1);")
            if mode == "Sendrecv":
                step.add(f"MPI_Sendrecv({sent}, {received});")
            else:
                send = f"MPI_{'Ssend' if mode == 'Ssend' else 'Send'}({sent}, comm);"
                calls = [send, f"MPI_Recv({received});"]
                first, second = reversed(calls) if mode == "Recv" else calls
                with step.block(f"if ({step.spoil('cycle', 'me > 0', 1)})"):
                    step.add(first, mark=PLANTED)
                    step.add(second)
                with step.block("else"):
                    step.add(second, first)
            step.add(f"REQUIRE(holds(in, {into.layout}, 1, left + turn, 0));", "free(in);")
        step.add("free(out);")
    free_datatypes(step, out, into)
    return step.finish()


def halo(program, scope, bug=None):
    """Both neighbours get the same buffer, and fill one each."""
    step = Step(program, "halo", bug, random_turns(program, bug))
    comm = random_comm(program, scope)
    enter_ring(step, comm)
    content = random_content(program, _most_bytes(program, step.turns), may_be_empty=not bug)
    out, into = declare_buffer(step, content), declare_buffer(step, content)
    tags = program.fresh_tag(), program.fresh_tag()
    is_persistent = not bug and program.chance(0.5)
    receive, send = ("Recv_init", "Send_init") if is_persistent else ("Irecv", "Isend")
    second = step.spoil("overlap", "in[1]", "in[0]", program.random.randrange(comm.size))
    step.add(f"char *out = filled({out.layout}, 1, me, 0);")
    step.add(f"char *in[] = {{blank({into.layout}, 1), blank({into.layout}, 1)}};")
    step.add("MPI_Request requests[4];")

    def post():
        room, data = f"{into.count}, {into.datatype}", f"out, {out.count}, {out.datatype}"
        line = f"MPI_{receive}(in[0], {room}, left, {tags[0]}, comm, &requests[0]);"
        step.add(line, mark=PARTNER)
        line = f"MPI_{receive}({second}, {room}, right, {tags[1]}, comm, &requests[1]);"
        step.add(line, mark=PLANTED)
        step.add(f"MPI_{send}({data}, right, {tags[0]}, comm, &requests[2]);")
        step.add(f"MPI_{send}({data}, left, {tags[1]}, comm, &requests[3]);")

    if is_persistent:
        program.features.add("persistent")
        post()
    with step.loop():
        if is_persistent:
            step.add("MPI_Startall(4, requests);")
        else:
            post()
        step.add(
            program.pick(
                "MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);",
                "for (int i = 0; i < 4; i++) MPI_Waitany(4, requests, &(int){0}, &status);",
                "for (int i = 3; i >= 0; i--) MPI_Wait(&requests[i], &status);",
            )
        )
        step.add(f"REQUIRE(holds(in[0], {into.layout}, 1, left, 0));")
        step.add(f"REQUIRE(holds(in[1], {into.layout}, 1, right, 0));")
    if is_persistent:
        step.add("for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);")
    step.add("free(out), free(in[0]), free(in[1]);")
    free_datatypes(step, out, into)
    return step.finish()


def funnel(program, scope):
    """One rank takes the messages of all others, in the order in which they come."""
    step, comm = Step(program, "funnel"), random_comm(program, scope)
    step.enter(comm)
    root, tag, each = program.random.randrange(comm.size), program.fresh_tag(), program.pick(1, 9)
    buffer = declare_buffer(step, random_content(program, _most_bytes(program, each)))
    data = f"data, {buffer.count}, {buffer.datatype}"
    with step.block(f"for (int i = 0; me != {root} && i < {each}; i++)"):
        step.add(f"char *data = filled({buffer.layout}, 1, me, 0);")
        step.add(f"MPI_Send({data}, {root}, {tag}, comm);", "free(data);")
    with step.block(f"for (int i = 0; me == {root} && i < {each * (comm.size - 1)}; i++)"):
        step.add(f"char *data = blank({buffer.layout}, 1);", "MPI_Status status;")
        step.add(f"MPI_Recv({data}, MPI_ANY_SOURCE, {tag}, comm, &status);")
        step.add(f"REQUIRE(holds(data, {buffer.layout}, 1, status.MPI_SOURCE, 0));", "free(data);")
    free_datatypes(step, buffer)
    return step.finish()


def cancelled_receive(program, scope, bug=None):
    """Nothing matches it. The bug is to leave it pending."""
    step = Step(program, "cancelled_receive", bug, program.pick(1, 3, 1200 if bug else 40))
    enter_ring(step, random_comm(program, scope))
    source, tag = program.pick("left", "MPI_ANY_SOURCE"), program.fresh_tag()
    with step.loop():
        step.add("MPI_Request request;", "int cancelled, *data = malloc(sizeof *data);")
        step.add(f"MPI_Irecv(data, 1, MPI_INT, {source}, {tag}, comm, &request);", mark=PLANTED)
        if bug:
            step.add(f"if ({step.is_wrong_turn} && me == 0) continue;")
        step.add("MPI_Cancel(&request);")
        complete(step)
        step.add("MPI_Test_cancelled(&status, &cancelled);", "REQUIRE(cancelled);", "free(data);")
    return step.finish()


def handled_error(program, scope):
    """A call that MPI refuses, in a program that asked for the error code."""
    step, comm = Step(program, "handled_error"), random_comm(program, scope)
    step.enter(comm)
    if program.chance(0.3):
        program.features.add("missing file")
        opening = 'MPI_File_open(comm, "no-restart", MPI_MODE_RDONLY, MPI_INFO_NULL, &file)'
        step.add("MPI_File file;", f"REQUIRE({opening} != MPI_SUCCESS);")
    else:
        program.features.add("refused send")
        envelope = program.pick(f"{comm.size}, 0", "0, -7")
        step.add("MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);")
        step.add(f"REQUIRE(MPI_Send(&me, 1, MPI_INT, {envelope}, comm) != MPI_SUCCESS);")
        step.add("MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);")
    return step.finish()


def early_exit(program, scope, bug):
    """A rank leaves while the others wait for it."""
    step = Step(program, "early_exit", bug, program.pick(1, 5, 1100))
    culprit, tag = program.random.randrange(program.size), program.fresh_tag()
    with step.loop():
        step.add("int value = turn;")
        step.add("MPI_Barrier(MPI_COMM_WORLD);", mark=PLANTED)  # the last call stands for the exit
        with step.block(f"if ({step.is_wrong_turn} && rank == {culprit})"):
            if program.chance(0.5):
                step.add("MPI_Finalize();", mark=PLANTED)
            step.add("exit(0);", mark=PLANTED)
        if program.chance(0.5):
            step.add("MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);")
        else:
            envelope = f"{tag}, MPI_COMM_WORLD"
            with step.block(f"for (int to = 0; rank == {culprit} && to < {program.size}; to++)"):
                step.add(f"if (to != rank) MPI_Send(&value, 1, MPI_INT, to, {envelope});")
            receive = f"MPI_Recv(&value, 1, MPI_INT, {culprit}, {envelope}, MPI_STATUS_IGNORE);"
            step.add(f"if (rank != {culprit}) {receive}")
    return step.finish()
