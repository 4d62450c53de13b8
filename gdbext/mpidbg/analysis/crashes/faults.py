"""Tells what kind of fault a crash is."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...model import Buffer, Crash, Location, Rank, roles, variants
from ...model.pointers import pointer_as_text
from ...phrases import describe_transfer
from ..messages.traffic import Operation, name_of
from .arguments import ADVICE, bad_argument
from .diagnosis import Diagnosis
from .stack_faults import overwritten_stack, stack_overflow

_NULL_PAGES = 1 << 16
_LARGEST_ARRAY = 1 << 36
_FIELD_REACH = 4096
_FAR = 1 << 24  # from every mapping: a real address can look like text too
_ADDRESS_BITS = 48
_ALLOCATOR = re.compile(
    r"(__libc_|_int_)?(c?free|malloc|calloc|realloc|memalign)|malloc_consolidate|posix_memalign"
)
_HEAP_WORDS = re.compile(r"alloc|free|corrupt|munmap_chunk|tcache")
_ARITHMETIC = {
    1: "integer division by zero",
    2: "integer overflow",
    3: "floating-point division by zero",
    4: "floating-point overflow",
    5: "floating-point underflow",
    7: "invalid floating-point operation",
}
_FIND_OVERRUN = "The damage was done earlier. Run again with --redzones to find an overrun."
_UNLESS_BAD_POINTER = f"Unless this line frees a bad pointer: t{_FIND_OVERRUN[1:]}"


def _heap_corruption(evidence: str, advice: str) -> Diagnosis:
    return Diagnosis("heap corruption", evidence, advice, variant=variants.HEAP_CORRUPTION)


def _is_memory_fault(crash: Crash) -> bool:
    return crash.signal in ("SIGSEGV", "SIGBUS") and crash.sender is None


def _functions(crash: Crash) -> list[str]:
    """The functions between the faulting instruction and the program's own code."""
    frames = crash.site.stack
    inner = next((i for i, f in enumerate(frames) if f.owner in ("user", "library")), len(frames))
    return [frame.function or "" for frame in frames[:inner]]


def _pointers(crash: Crash) -> Iterator[int]:
    """What the bad address may have been made of, the likeliest first."""
    named = re.findall(r"\b(?:r\w\w?|x\d+)\b", crash.instruction) or crash.registers
    values = [crash.registers[name] for name in named if name in crash.registers]
    if crash.address is not None:
        yield from (value for value in values if 0 <= crash.address - value < _FIELD_REACH)
        yield crash.address
    elif "ret" in crash.instruction:
        yield from crash.around_sp[1:]
    else:  # x86-64 does not say which address it was, if that is out of all range
        yield from (value for value in values if value >> _ADDRESS_BITS)


def _text(crash: Crash) -> str:
    if crash.address is None or crash.distance > _FAR:
        for pointer in _pointers(crash):
            if text := pointer_as_text(pointer):
                return f'the pointer {pointer:#x} is the text "{text}"'
    return ""


def _bad_jump(crash: Crash) -> Diagnosis | None:
    has_landed = crash.address == crash.registers.get("pc")
    if "ret" in crash.instruction.split() or (has_landed and crash.address in crash.around_sp[:1]):
        advice = "Something wrote past a local array. -fsanitize=address finds the line."
        if crash.address != 0 or len(crash.site.stack) < 2:
            return Diagnosis(
                "return to an overwritten address",
                _text(crash),
                advice,
                variant=variants.BAD_RETURN,
            )
    if has_landed or re.match(r"(notrack |bnd )?(call|jmp)q?\s+\*", crash.instruction):
        return Diagnosis(
            f"jump through a {'null' if has_landed and not crash.address else 'bad'} pointer",
            _text(crash),
            "The function pointer or the object was never set, is overwritten, or came from another"
            " process: addresses differ between ranks, except under gdb or --no-aslr.",
        )
    return None


def _in_flight(crash: Crash, rank: Rank) -> Diagnosis | None:
    calls = [thread.call for thread in rank.threads if thread.call]
    operations: list[Operation] = [*calls, *(r for r in rank.requests if r.state == "active")]
    for operation in operations:
        for role, operand in ("send", operation.arguments.send), ("recv", operation.arguments.recv):
            if not (operand and operand.address and operand.datatype and operand.elements):
                continue
            low, high = Buffer("send", operand.address, operand.elements, operand.datatype).bounds
            if crash.address is not None and low <= crash.address < high:
                detail = f"{name_of(operation)} {describe_transfer(operation.arguments, role)}"
                return Diagnosis(
                    "bad address inside a buffer that is in flight",
                    f"that is byte {crash.address - operand.address} of the buffer",
                    "The buffer is shorter than its count says, was released, or is read-only.",
                    (Location(roles.POSTED, operation.site, detail),),
                )
    return None


def _is_index_into_null(crash: Crash) -> bool:
    """The address is below all mappings, and of the local pointers only a null one fits it."""
    if crash.address is None or crash.address >= _LARGEST_ARRAY or not crash.is_below_all:
        return False
    printed = (re.match(r"0x[0-9a-f]+", value) for value in crash.locals.values())
    pointers = {int(match[0], 16) for match in printed if match}
    return 0 in pointers and not any(0 <= crash.address - p < _FIELD_REACH for p in pointers)


def _memory_fault(crash: Crash, rank: Rank) -> Diagnosis:
    if found := _bad_jump(crash):
        return found
    if any(map(_ALLOCATOR.fullmatch, _functions(crash))):
        return _heap_corruption(_text(crash), _UNLESS_BAD_POINTER)
    if found := _in_flight(crash, rank):
        return found
    if kind := bad_argument(crash, rank):
        return Diagnosis(f"bad {kind} passed to MPI", "", ADVICE[kind])
    if crash.address is not None and crash.address < _NULL_PAGES:
        return Diagnosis("null pointer")
    if _is_index_into_null(crash):
        return Diagnosis("null pointer", "the address is only the offset from it")
    if text := _text(crash):
        advice = "A string was written over the pointer. --redzones finds overruns of heap blocks."
        return Diagnosis("pointer overwritten with text", text, advice)
    if crash.signal == "SIGBUS" and crash.mapped_file:
        advice = "The file is shorter than its mapping, or its file system is full."
        return Diagnosis("mapped file has no such page", crash.mapped_file, advice)
    if crash.permissions.startswith("r-"):
        advice = "Constants and string literals cannot be changed, through an argument either."
        return Diagnosis("write to read-only memory", crash.mapped_file, advice)
    if crash.address is None and crash.instruction and not any(_pointers(crash)):
        return Diagnosis("misaligned address", crash.instruction)
    wild = next((f"the pointer is {p:#x}" for p in _pointers(crash) if crash.instruction), "")
    return Diagnosis(
        "bad pointer",
        wild if crash.address is None else "",
        "The index is out of range, or the pointer is unset or its memory released.",
    )


def _abort(crash: Crash) -> Diagnosis:
    functions = " ".join(_functions(crash))
    if "stack smashing" in crash.message or "stack_chk_fail" in functions:
        return Diagnosis(
            "stack smashed", "", "This function's frame was overrun, by a local array."
        )
    if "chk_fail" in functions or "buffer overflow" in crash.message:
        return Diagnosis("buffer overflow", crash.message)
    if "`" in crash.message or "assert_fail" in functions:
        return Diagnosis("failed assertion", crash.message.rpartition(": Assertion ")[2])
    if _HEAP_WORDS.search(crash.message) or any(map(_ALLOCATOR.fullmatch, _functions(crash))):
        advice = _FIND_OVERRUN
        if "double free detected" in crash.message:
            advice = "It frees a block twice."
        elif "invalid pointer" in crash.message:
            advice = _UNLESS_BAD_POINTER
        return _heap_corruption(crash.message, advice)
    if re.search("cxa_(re)?throw|terminate", functions):
        return Diagnosis("uncaught C++ exception")
    if "gxx_personality" in functions:
        advice = "It was thrown beneath this function, and met a destructor or a noexcept function."
        return Diagnosis("uncaught C++ exception", "", advice)
    return Diagnosis("abort", crash.message)


def _runtime_error(crash: Crash) -> Diagnosis:
    """Leaves out the runtime's line about the place, which the finding shows anyway."""
    said = re.sub(r"^(At line \d+ of file .*\n|In file '.*', around line \d+: )", "", crash.message)
    return Diagnosis(" ".join(said.split()) or "Fortran runtime error")


def _diagnose_alone(crash: Crash, rank: Rank) -> Diagnosis:
    if not crash.signal:
        return _runtime_error(crash)
    if _is_memory_fault(crash):
        return _memory_fault(crash, rank)
    if crash.signal == "SIGABRT":
        return _abort(crash)
    if crash.signal == "SIGFPE" and crash.sender is None:
        return Diagnosis(_ARITHMETIC.get(crash.code, "arithmetic fault"))
    if crash.signal == "SIGILL" and crash.sender is None:
        advice = (
            "The code was built for another CPU, or the compiler put a trap here,"
            " as it may for a missing return."
        )
        return Diagnosis("illegal instruction", crash.instruction, advice)
    return Diagnosis(f"{crash.signal} raised by the program" if crash.sender else crash.signal)


def diagnose(crash: Crash, rank: Rank) -> Diagnosis:
    if crash.sender not in (None, rank.pid):
        return Diagnosis(f"{crash.signal} from outside", f"process {crash.sender} sent it")
    if _is_memory_fault(crash) and (found := stack_overflow(crash)):
        return found
    own = _diagnose_alone(crash, rank)
    return overwritten_stack(crash, rank, own) or own
