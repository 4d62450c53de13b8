"""Prints the entry for read/ompi/layouts.py that fits the headers of an Open MPI.

Usage: open_mpi_layout.py -I DIR... (flags for the C compiler; docs/open-mpi.md says which)
"""

from __future__ import annotations

import os
import re
import subprocess
import sys

from mpidbg.read.ompi.layouts import Layout

HEADERS = """
#include "ompi_config.h"
#include "ompi/communicator/communicator.h"
#include "ompi/mca/coll/libnbc/coll_libnbc.h"
#include "ompi/mca/pml/ob1/pml_ob1.h"
#include "ompi/mca/pml/ob1/pml_ob1_comm.h"
#include "ompi/mca/pml/ob1/pml_ob1_recvfrag.h"
#include "ompi/mca/pml/ob1/pml_ob1_sendreq.h"
#if OMPI_MAJOR_VERSION < 5
#include "opal/mca/btl/vader/btl_vader_fifo.h"
#define TRANSPORT mca_btl_vader_component_t
#define ID c_contextid
#define CONTEXT 0
#else
#include "opal/mca/btl/sm/btl_sm.h"
#define TRANSPORT mca_btl_sm_component_t
#define ID c_index
#define CONTEXT offsetof(ompi_communicator_t, c_contextid)
#endif
"""

# For each type, our fields and their members. A field without a member is the type's size.
FIELDS = {
    "ompi_communicator_t": """comm_size comm_name=c_name comm_id=ID comm_rank=c_my_rank
        comm_flags=c_flags comm_assertions=c_assertions comm_group=c_local_group
        comm_remote_group=c_remote_group comm_matching=c_pml_comm""",
    "ompi_group_t": "group_count=grp_proc_count group_processes=grp_proc_pointers",
    "opal_proc_t": "process_job=proc_name.jobid process_rank=proc_name.vpid",
    "ompi_datatype_t": "datatype_size datatype_bytes=super.size datatype_name=name",
    "ompi_request_t": """request_completion=req_complete request_state=req_state
        request_persistent=req_persistent request_owner=req_mpi_object""",
    "mca_pml_base_request_t": """request_size request_freed=req_free_called request_kind=req_type
        request_comm=req_comm request_datatype=req_datatype request_buffer=req_addr
        request_count=req_count request_peer=req_peer request_tag=req_tag
        request_sequence=req_sequence""",
    "mca_pml_ob1_send_request_t": """send_bytes=req_send.req_bytes_packed
        send_mode=req_send.req_send_mode send_deferred=req_pending""",
    "mca_pml_ob1_comm_t": """matching_size matching_receives=recv_sequence
        matching_wildcards=wild_receives matching_peers=procs matching_peer_count=num_procs""",
    "mca_pml_ob1_comm_proc_t": """peer_size peer_expected=expected_sequence peer_sent=send_sequence
        peer_out_of_order=frags_cant_match peer_posted=specific_receives
        peer_unexpected=unexpected_frags""",
    "mca_pml_ob1_recv_frag_t": """fragment_size fragment_header=hdr fragment_range=range
        fragment_length=segments[0].seg_len""",
    "mca_pml_ob1_t": """pml_deferred_sends=send_pending
        pml_homeless=non_existing_communicator_pending""",
    "ompi_coll_libnbc_component_t": "collective_pool=requests",
    "TRANSPORT": """transport_segment=my_segment transport_segment_size=segment_size
        transport_box_size=fbox_size transport_endpoints=endpoints transport_fifo=my_fifo""",
    "mca_btl_base_endpoint_t": """endpoint_size endpoint_box=fbox_in.buffer
        endpoint_box_start=fbox_in.start endpoint_box_sequence=fbox_in.seq
        endpoint_local_rank=peer_smp_rank endpoint_segment=segment_base endpoint_fifo=fifo
        endpoint_backlog=pending_frags""",
}


def expressions() -> dict[str, str]:
    found = {
        "transport": "OMPI_MAJOR_VERSION < 5",
        "comm_name_is_inline": "sizeof ((ompi_communicator_t *)0)->c_name > sizeof(char *)",
        "comm_context": "CONTEXT",
    }
    for type_, fields in FIELDS.items():
        for name, _, member in (field.partition("=") for field in fields.split()):
            found[name] = f"offsetof({type_}, {member})" if member else f"sizeof({type_})"
    return found


def main() -> int:
    # The values are read off the assembly, so nothing is linked or run.
    marks = (f'__asm__("# mpidbg {n} %c0" : : "i"({value}));' for n, value in expressions().items())
    source = f"{HEADERS}\nvoid marks(void) {{ {' '.join(marks)} }}"
    command = [os.environ.get("CC", "cc"), *sys.argv[1:], "-w", "-S", "-o", "-", "-x", "c", "-"]
    done = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        return done.returncode
    values: dict[str, object] = {
        name: int(number) for name, number in re.findall(r"# mpidbg (\w+) (\d+)", done.stdout)
    }
    values["transport"] = '"vader"' if values["transport"] else '"sm"'
    values["comm_name_is_inline"] = bool(values["comm_name_is_inline"])
    changed = (name for name in Layout._fields if values[name] != Layout._field_defaults.get(name))
    print("Layout(", *(f"    {name}={values[name]}," for name in changed), ")", sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
