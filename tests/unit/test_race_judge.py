"""The judge of races on made-up logs: against a naive model, with losses, and with damage."""

import itertools
import random
import struct

import pytest

from mpidbg.model.contract import CONSTANTS, fields_of, layout
from mpidbg.model.contract import SCALARS as CODES
from mpidbg.model.races import LogPiece
from mpidbg.read.races.judge import Judge
from mpidbg.read.races.records import lines_of

WINDOW, COMM, EVERY = 7, 9, CONSTANTS["EVERY_RANK"]
LENGTH = 2 * CONSTANTS["SIGNAL_BYTES"]  # so that no access could be to a flag
ACTION = struct.Struct("<" + "".join(CODES[field.type] for field in fields_of("action")))


def action(kind, **fields):
    values = {**dict.fromkeys(layout("action").offsets, 0), **fields}
    return ACTION.pack(*{**values, "kind": CONSTANTS[f"ACTION_{kind}"]}.values())


OPENING = action("OPEN", object=WINDOW, length=4, count=4096)


class Run:
    """Ranks under MPI_Win_lock_all. Each knows the set of accesses that are complete before now."""

    def __init__(self, seed):
        self.chooser = random.Random(seed)
        self.size = self.chooser.randint(2, 5)
        self.logs = [[OPENING] for _ in range(self.size)]
        self.known = [set() for _ in range(self.size)]
        self.accesses, self.races = [], set()
        self.ordinals = itertools.count(1)
        self.moments = []  # how long the logs were, after each step
        for _ in range(150):
            rank, other = self.chooser.sample(range(self.size), 2)
            steps = self.access, self.flush, self.message, self.barrier
            self.chooser.choices(steps, (4, 6, 4, 0.5))[0](rank, other)
            self.moments.append(list(map(len, self.logs)))

    def access(self, rank, target):
        site, start = len(self.accesses) + 1, self.chooser.randrange(30)
        writes, blocks = self.chooser.random() < 0.6, self.chooser.choice((1, 1, 2))
        stride = LENGTH * self.chooser.choice((2, 3))
        bytes_ = {4 * start + b * stride + i for b in range(blocks) for i in range(LENGTH)}
        for old, (_, old_target, old_writes, old_bytes) in enumerate(self.accesses, 1):
            conflicts = old_target == target and (writes or old_writes) and bytes_ & old_bytes
            if conflicts and old not in self.known[rank]:
                self.races.add((old, site))
        self.accesses.append((rank, target, writes, bytes_))
        shape = {"position": start, "length": LENGTH, "count": blocks, "stride": stride}
        how = {
            "access": CONSTANTS["ACCESS_PUT" if writes else "ACCESS_GET"],
            "flags": CONSTANTS["IS_LOCKED"] | (0 if writes else CONSTANTS["IS_FETCH"]),
        }
        self.logs[rank].append(
            action("ACCESS", object=WINDOW, peer=target, site=site, **shape, **how)
        )

    def flush(self, rank, target):
        is_local, peer = self.chooser.random() < 0.3, self.chooser.choice((target, EVERY))
        for site, (origin, place, writes, _) in enumerate(self.accesses, 1):
            if origin == rank and peer in (place, EVERY) and not (is_local and writes):
                self.known[rank].add(site)
        flags = CONSTANTS["IS_FETCH"] if is_local else 0
        self.logs[rank].append(action("COMPLETE", object=WINDOW, peer=peer, flags=flags))

    def meet(self, givers, takers, peer):
        name = {"object": COMM, "peer": peer, "position": next(self.ordinals)}
        known = set().union(*(self.known[rank] for rank in givers))
        for rank in givers:
            self.logs[rank].append(action("GIVE", count=len(takers), **name))
        for rank in takers:
            self.logs[rank].append(action("TAKE", count=len(givers), **name))
            self.known[rank] |= known

    def message(self, sender, receiver):
        self.meet([sender], [receiver], receiver)

    def barrier(self, *_):
        self.meet(range(self.size), range(self.size), EVERY)

    def judged(self, spoil=lambda first, actions: (first, actions), skimmed=0):
        """Each round reads each rank at a moment of its own."""
        judge, last, ends = Judge(self.size), len(self.moments) - 1, [0] * self.size
        for start in range(0, last + 100, 15):
            pieces = {}
            for rank, wanted in enumerate(ends):
                end = ends[rank] = self.moments[min(start + self.chooser.randrange(15), last)][rank]
                first, actions = spoil(wanted, self.logs[rank][wanted:end])
                pieces[rank] = LogPiece(self.size, first, b"".join(actions))
            assert judge.take_round(pieces, start < last and self.chooser.random() < skimmed)
        races = map(judge.race, range(judge.summary().races))
        return {tuple(sorted(line.site for line in lines_of(raw)[:2])) for raw in races}, judge


def test_it_finds_just_the_races_of_the_naive_model():
    for seed in range(60):
        run = Run(seed)
        found, judge = run.judged()
        assert found == run.races, seed
        assert judge.summary()[:2] == (0, 0) and not judge.summary().unfinished


def test_it_makes_up_no_race_when_actions_are_lost():
    kept = 0
    for seed in range(200):
        run = Run(seed)

        def lose(first, actions, chooser=run.chooser):
            lost = chooser.randint(0, len(actions)) if chooser.random() < 0.15 else 0
            return first + lost, actions[lost:]

        found, _ = run.judged(lose, skimmed=0.05)
        assert found <= run.races, seed
        kept += len(found) / max(len(run.races), 1)
    assert kept > 200 / 10


@pytest.mark.parametrize("byte", [0, 1, 13, 127, 255])
def test_it_outlives_any_damage(byte):
    for seed in range(30):
        run = Run(seed)

        def damage(first, actions, chooser=run.chooser):
            spoilt = [bytearray(one) for one in actions]
            for one in chooser.choices(spoilt, k=len(spoilt)):
                one[chooser.randrange(len(one))] = chooser.choice((byte, chooser.randrange(16)))
            if spoilt and chooser.random() < 0.3:
                length, count = chooser.randint(0, 3), 1 << chooser.randrange(13)
                spoilt[-1] = action("REPEAT", length=length, count=count)
            return first, spoilt

        _, judge = run.judged(damage)
        assert judge.summary().races <= 1024


@pytest.mark.parametrize("has_fences", [False, True])
def test_one_turn_deep_in_a_loop_races_with_a_later_rank(has_fences):
    """Rank 0 puts two neighbours in each turn. Rank 1 gets the second of those of one turn."""
    turns, chosen = 50_000, 33_333

    def access(site, kind, position, turn):
        fields = {"position": position, "length": LENGTH, "count": 1, "epoch": turn * has_fences}
        return action("ACCESS", access=CONSTANTS[kind], object=WINDOW, site=site, **fields)

    def ending(turn):
        name = {"object": WINDOW, "peer": EVERY, "position": turn + 1, "count": 2}
        meeting = [action("GIVE", **name), action("TAKE", **name)] if has_fences else []
        return [action("COMPLETE", object=WINDOW, peer=EVERY), *meeting]

    def puts(turn):
        return [*(access(1, "ACCESS_PUT", 2 * turn + i, turn) for i in range(2)), *ending(turn)]

    def loop(body, count):
        period = len(body(0))
        return [*body(0), *body(1), action("REPEAT", length=period, count=period * (count - 2))]

    opening = action("OPEN", object=WINDOW, length=LENGTH, count=2 * turns * LENGTH)
    get = access(2, "ACCESS_GET", 2 * chosen + 1, chosen)
    logs = [opening, *loop(puts, turns)], [opening, *loop(ending, chosen), get, *ending(chosen)]
    judge = Judge(2)
    for _ in range(5):
        judge.take_round({rank: LogPiece(2, 0, b"".join(log)) for rank, log in enumerate(logs)})
    assert judge.summary() == (0, 0, 1, 0)
    assert judge.race(0).low == (2 * chosen + 1) * LENGTH
