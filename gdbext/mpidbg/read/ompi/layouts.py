"""Where Open MPI keeps things, in bytes. docs/open-mpi.md says how to add a release."""

from __future__ import annotations

from struct import Struct
from typing import NamedTuple

# The object system, which is older than any series here.
OBJECT = Struct("<Qi")  # class, reference count
OBJECT_SIZE, DEBUG_OBJECT_SIZE = 16, 40
CLASS = Struct("<QQQQi20xQ")  # name, parent, constructor, destructor, initialised, size
ITEM_NEXT, ITEM_PREVIOUS, ITEM_PAYLOAD, POOL_ITEM_SIZE = 16, 24, 48, 56
LIST_SENTINEL, LIST_LENGTH, LIST_SIZE = 16, 56, 64
TABLE = Struct("<88xi20xQ")  # slots, their address
POOL = Struct("<88xQQ8xQQ16xQ")  # items, items per growth, their size, alignment and class
POOL_CHUNKS = 256
COMPONENT_NAME = 84
STATUS = Struct("<64xii4xi")  # in a request: source, tag, cancelled

# What ranks write to each other.
FIFO = Struct("<qq")  # head, tail
FIFO_SIZE = 128
FRAGMENT = Struct("<q8xBB2xi8xQq")  # link, tag, flags, length, length kept elsewhere, fast box
BOX_RECORD = Struct("<IHH")  # size, tag, sequence
BOX_ALIGNMENT = 32
ENVELOPE = Struct("<BxHiiH")  # type, communicator, sender, tag, sequence
RENDEZVOUS = Struct("<16xQ")  # the length of the whole message
CONTEXT_PREFIX = Struct("<8x16s8x")


class Layout(NamedTuple):
    """One build. The fields that have a default have had that value in every series so far."""

    transport: str  # the name of the shared-memory BTL
    # The sizes of classes, which are held against the running library.
    comm_size: int
    request_size: int
    fragment_size: int
    endpoint_size: int

    comm_name_is_inline: bool
    comm_context: int  # 0 if there is none
    comm_id: int
    comm_rank: int
    comm_flags: int
    comm_assertions: int
    comm_group: int
    comm_remote_group: int
    comm_matching: int
    request_buffer: int
    request_count: int
    request_peer: int
    request_tag: int
    request_sequence: int
    send_bytes: int
    send_mode: int
    send_deferred: int
    fragment_range: int
    fragment_length: int
    transport_endpoints: int
    transport_fifo: int
    endpoint_backlog: int

    matching_size: int = 240
    peer_size: int = 168
    datatype_size: int = 304
    comm_name: int = 160
    group_count: int = 16
    group_processes: int = 32
    process_job: int = 40
    process_rank: int = 44
    matching_receives: int = 16
    matching_wildcards: int = 88
    matching_peers: int = 216
    matching_peer_count: int = 224
    peer_expected: int = 24
    peer_sent: int = 28
    peer_out_of_order: int = 32
    peer_posted: int = 40
    peer_unexpected: int = 104
    request_completion: int = 88
    request_state: int = 96
    request_persistent: int = 100
    request_owner: int = 152
    request_freed: int = 164
    request_kind: int = 168
    request_comm: int = 176
    request_datatype: int = 184
    datatype_bytes: int = 24
    datatype_name: int = 240
    fragment_header: int = 56
    pml_deferred_sends: int = 2128
    pml_homeless: int = 2320
    collective_pool: int = 288
    transport_segment: int = 4496
    transport_segment_size: int = 4504
    transport_box_size: int = 5944
    endpoint_box: int = 40
    endpoint_box_start: int = 56
    endpoint_box_sequence: int = 60
    endpoint_local_rank: int = 104
    endpoint_segment: int = 120
    endpoint_fifo: int = 128

    @property
    def class_sizes(self) -> dict[str, int]:
        """Those that ob1's structures depend on."""
        return {
            "opal_list_t": LIST_SIZE,
            "ompi_communicator_t": self.comm_size,
            "ompi_datatype_t": self.datatype_size,
            "mca_pml_base_request_t": self.request_size,
            "mca_pml_ob1_comm_t": self.matching_size,
            "mca_pml_ob1_comm_proc_t": self.peer_size,
            "mca_pml_ob1_recv_frag_t": self.fragment_size,
        }


_4_1 = Layout(
    transport="vader",
    comm_size=352,
    request_size=496,
    fragment_size=656,
    endpoint_size=352,
    comm_name_is_inline=True,
    comm_context=0,
    comm_id=224,
    comm_rank=228,
    comm_flags=232,
    comm_assertions=236,
    comm_group=248,
    comm_remote_group=256,
    comm_matching=328,
    request_buffer=456,
    request_count=464,
    request_peer=472,
    request_tag=476,
    request_sequence=488,
    send_bytes=504,
    send_mode=512,
    send_deferred=564,
    fragment_range=120,
    fragment_length=144,
    transport_endpoints=5968,
    transport_fifo=5992,
    endpoint_backlog=280,
)

_5_0 = Layout(
    transport="sm",
    comm_size=384,
    request_size=512,
    fragment_size=680,
    endpoint_size=360,
    comm_name_is_inline=False,
    comm_context=168,
    comm_id=216,
    comm_rank=220,
    comm_flags=224,
    comm_assertions=228,
    comm_group=264,
    comm_remote_group=272,
    comm_matching=328,
    request_buffer=472,
    request_count=480,
    request_peer=488,
    request_tag=492,
    request_sequence=504,
    send_bytes=520,
    send_mode=528,
    send_deferred=588,
    fragment_range=144,
    fragment_length=168,
    transport_endpoints=5960,
    transport_fifo=5984,
    endpoint_backlog=288,
)

# The builds of one series differ in the size of some class.
SERIES = {
    "4.1": (
        _4_1,
        # With CUDA.
        _4_1._replace(
            request_size=512,
            request_buffer=472,
            request_count=480,
            request_peer=488,
            request_tag=492,
            request_sequence=504,
            send_bytes=520,
            send_mode=528,
            send_deferred=580,
        ),
    ),
    "5.0": (
        _5_0,
        # Before 5.0.7.
        _5_0._replace(comm_size=368, comm_group=248, comm_remote_group=256, comm_matching=312),
    ),
}
