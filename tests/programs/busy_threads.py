"""One thread of rank 1 works until the gate opens. The others wait for it, each in its own way."""

import os
import threading
import time

from mpi4py import MPI


def newton():
    print("ready", flush=True)
    while not os.path.exists("go"):
        time.sleep(0.5)  # NEWTON
    lock.release()


def wait_for_lock():
    lock.acquire()


lock = threading.Lock()
lock.acquire()
if MPI.COMM_WORLD.rank == 1:
    threads = [threading.Thread(target=work) for work in (wait_for_lock, newton)]
    for thread in threads:
        thread.start()
    threads[1].join()  # JOIN
MPI.COMM_WORLD.Barrier()
