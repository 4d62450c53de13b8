"""Finds the calls in a binary, and has mpidbg look them up."""

import os
import re

from mpidbg.model.code import Address, Module
from mpidbg.read.symbols import Symbols
from tests.support.processes import run


def calls_in(path, callee="", objdump="objdump"):
    """The return addresses of the calls of functions whose names start like that."""
    listing = run([objdump, "-d", "--no-show-raw-insn", path]).stdout
    after_calls = re.findall(rf"\t(?:callq?|bl)\s.*<{callee}.*\n(?= *(\w+):)", listing)
    return [int(address, 16) for address in after_calls]


def sites_at(symbols, path, addresses, exact=False, build_id=""):
    """A resolved site of one frame for each."""
    module = Module(os.path.abspath(path), build_id)
    sites = [symbols.site((Address(module, address, exact),)) for address in addresses]
    symbols.resolve()
    return sites


def frames_at(path, addresses, exact=False):
    return [site.stack for site in sites_at(Symbols(), path, addresses, exact)]
