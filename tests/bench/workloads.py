"""The commands that are measured. Each makes what it needs in the current folder, once."""

import json
import random
import subprocess
from collections.abc import Callable
from pathlib import Path

from measure import Command, run

PROGRAMS = Path(__file__).resolve().parent / "programs"
SHARED_WORKLOADS = PROGRAMS.parent.parent / "workloads"


def generated(name: str, make: Callable[[], bytes]) -> str:
    if not Path(name).exists():
        Path(name).write_bytes(make())
    return name


def compiled(source: Path, *flags: str) -> str:
    if not Path(source.stem).exists():
        run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", source, *flags, "-o", source.stem])
    return f"./{source.stem}"


def shared_workload(name: str) -> str:
    run(["make", "-f", SHARED_WORKLOADS / "Makefile", "OUT=."])
    return f"./{name}"


def lua(scale: int = 600) -> Command:
    return [shared_workload("lua"), "mix.lua", str(scale)]


def sqlite(scale: int = 500) -> Command:
    return [shared_workload("sqlite"), str(scale)]


def xz(scale: int = 100) -> Command:
    return [shared_workload("xz"), str(scale)]


def perl() -> Command:
    return ["perl", PROGRAMS / "words.pl"]


def python() -> Command:
    return ["/usr/bin/python3", "-I", PROGRAMS / "words.py"]


def orders() -> bytes:
    dice = random.Random(1)
    return json.dumps([{"id": index, "customer": f"c{dice.randrange(5000):x}",
                        "items": [{"price": dice.randrange(9999) / 100, "count": dice.randrange(9)}
                                  for _ in range(3)]} for index in range(60_000)]).encode()


def jq() -> Command:
    totals = "group_by(.customer) | map([.[0].customer, (map(.items[] | .price * .count) | add)])"
    return ["jq", "-c", totals, generated("orders.json", orders)]


def catalogue() -> bytes:
    dice = random.Random(2)
    books = (f'<book id="b{index}" year="{dice.randrange(1900, 2000)}"><title>Volume &amp; '
             f"{dice.random()}</title><price>{dice.randrange(99)}</price></book>\n"
             for index in range(300_000))
    return f"<catalogue>{''.join(books)}</catalogue>".encode()


def xmllint() -> Command:
    return ["xmllint", "--xpath", "sum(/catalogue/book[@year > 1950]/price)",
            generated("catalogue.xml", catalogue)]


def video() -> bytes:
    """Smooth noise that pans, so that the motion search has something to find."""
    dice, width, height, frames = random.Random(3), 640, 360, 60
    scene = b"".join(bytes([dice.randrange(256)]) * dice.randrange(1, 24) for _ in range(60_000))
    pictures = (scene[frame * (width + 3):][:width * height * 3 // 2] for frame in range(frames))
    return f"YUV4MPEG2 W{width} H{height} F25:1\n".encode() + b"FRAME\n".join([b"", *pictures])


def x264() -> Command:
    return ["x264", "--quiet", "--no-progress", "--threads", "1", "-o", "-",
            generated("video.y4m", video)]


def cc1plus() -> Command:
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    source = generated("regex.ii",
                       lambda: subprocess.check_output(["g++", "-E", PROGRAMS / "regex.cc"]))
    return [compiler, "-quiet", "-fpreprocessed", "-O2", source, "-o", "-"]


def node() -> Command:
    return ["node", "-e", "1"]


def calls(threads: int, contexts: int, rounds: int) -> Command:
    return [compiled(PROGRAMS / "calls.c"), str(threads), str(contexts), str(rounds)]


def functions(count: int) -> Command:
    """A program that calls each of so many functions once. Assembly is quick to build."""
    def function(name: str, body: str) -> str:
        return (f".globl {name}\n.type {name}, @function\n{name}: .cfi_startproc\n"
                f"push %rbx\n.cfi_def_cfa_offset 16\n{body}\nmov $0, %eax\n"
                f"pop %rbx\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n.size {name}, . - {name}\n")

    names = [f"leaf_{index}" for index in range(count)]
    parts = [function("main", "\n".join(f"call {name}" for name in names)),
             *(function(name, "") for name in names)]
    source = generated(f"functions_{count}.s", lambda: "".join(parts).encode())
    return [compiled(Path(source), "-Wa,--noexecstack")]
