"""Random programs in assembly, with the stacks that the contract gives them.

A program takes each decision from a tape, so a model can play it. The functions are tiny and often
unpadded, and call and jump to each other in every way that there is an instruction for.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

# rsi is the tape, rdx a checksum, and r8 and r9 point to the last two functions.
FILLERS = ["nop", "inc %edx", "rol %edx", "add $5, %edx", "lea 3(%rdx,%rdx,2), %rdx",
           "xor salt(%rip), %edx", "imul $77777, %edx", "endbr64"]
FRAMES = {  # the prologue and the epilogue
    "none": ("", ""),
    "push": ("push %rbx; .cfi_def_cfa_offset 16", "pop %rbx; .cfi_def_cfa_offset 8"),
    "large": ("sub $200, %rsp; .cfi_def_cfa_offset 208", "add $200, %rsp; .cfi_def_cfa_offset 8"),
    "aligned": ("push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsp, %rbp; "
                ".cfi_def_cfa_register rbp; sub $40, %rsp; and $-64, %rsp",
                "leave; .cfi_def_cfa rsp, 8; .cfi_restore rbp"),
}
WAYS = ["direct", "direct", "direct", "slot", "register", "tape"]
# program ROUNDS [THREADS]. Threads play at once, while a timer interrupts them.
DRIVER = """
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
long play(void);
_Atomic long sum, ticks;
void tick(int number) { ticks++; }
void *repeat(void *rounds)
{
    for (long n = atol(rounds); n > 0; n--)
        sum += play();
    return NULL;
}
int main(int argc, char **argv)
{
    int others = argc > 2 ? atoi(argv[2]) - 1 : 0;
    pthread_t threads[others + 1];
    signal(SIGALRM, tick);
    ualarm(others ? 2000 : 0, 2000);
    for (int i = 0; i < others; i++)
        pthread_create(&threads[i], NULL, repeat, argv[1]);
    repeat(argv[1]);
    for (int i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    return printf("%ld\\n", sum) < 0;
}
"""


@dataclass
class Step:
    kind: str  # filler, call, jump, return or fall
    conditional: bool = False
    way: str = ""
    target: int = 0
    text: str = ""


@dataclass
class Function:
    frame: str
    is_padded: bool
    steps: list[Step] = field(default_factory=list)


class CallGraph:
    """`events` lists (kind, function) for each call, jump and return of one call of `play`."""

    def __init__(self, seed: int, size: int = 24, rounds: int = 12) -> None:
        self.random = random.Random(seed)
        self.size, self.rounds = size, rounds
        self.names = [f"f{index}" for index in range(size)]
        self.functions = [self.invent_function(index) for index in range(size)]
        self.tape: list[str] = []
        self.events: list[tuple[str, str]] = []
        for _ in range(rounds):
            self.budget = 25
            self.play(self.target_of(Step("call", way="tape"), -1))

    def invent_transfer(self, kind: str, index: int, conditional: bool) -> Step:
        """Only a conditional step may lead backwards, so that every run can end."""
        way = self.random.choice(WAYS)
        first = 0 if conditional else index + 1
        if way == "register":
            first = max(first, self.size - 2)
        target = self.random.randrange(first, self.size)
        if conditional and way == "direct" and self.random.random() < 0.2:
            target = index
        return Step(kind, conditional, way, target)

    def invent_function(self, index: int) -> Function:
        pick, is_last = self.random.choice, index == self.size - 1
        function = Function(pick(["none", "none", *FRAMES]), self.random.random() < 0.3)
        for _ in range(pick([0, 1, 2, 3, 5])):
            kind = pick(["filler", "filler", "call", "call", "jump", "again"])
            conditional = kind == "jump" or is_last or self.random.random() < 0.5
            function.steps.append(Step(kind, kind == "again", text=pick(FILLERS))
                                  if kind in ("filler", "again")
                                  else self.invent_transfer(kind, index, conditional))
        end = "return" if is_last else pick(["return", "return", "jump", "jump", "fall"])
        if end == "fall" and function.frame == "none":
            function.steps.append(Step("filler", text="inc %edx"))
        function.steps.append(self.invent_transfer(end, index, False) if end == "jump"
                              else Step(end, target=index + 1))
        return function

    def target_of(self, step: Step, index: int) -> int:
        if step.way != "tape":
            return step.target
        target = self.random.randrange(0 if step.conditional else index + 1, self.size)
        self.tape.append(f".quad f{target}")
        return target

    def decide(self) -> bool:
        taken = self.budget > 0 and self.random.random() < 0.5
        self.budget -= 1
        self.tape.append(f".byte {int(taken)}")
        return taken

    def play(self, index: int) -> None:
        self.events.append(("call", self.names[index]))
        position = 0
        while (step := self.functions[index].steps[position]).kind != "return":
            position += 1
            if step.kind == "filler" or step.conditional and not self.decide():
                continue
            if step.kind == "call":
                self.play(self.target_of(step, index))
                continue
            target = index if step.kind == "again" else self.target_of(step, index)
            if target != index:
                self.events.append(("jump", self.names[target]))
            index, position = target, 0
        self.events.append(("return", ""))

    def transfer_text(self, step: Step) -> str:
        verb = "call" if step.kind == "call" else "jmp"
        return {"direct": f"{verb} f{step.target}",
                "slot": f"{verb} *f{step.target}@GOTPCREL(%rip)",
                "register": f"{verb} *%r{8 + step.target - (self.size - 2)}",
                "tape": f"lodsq; {verb} *%rax"}[step.way]

    def step_text(self, step: Step, index: int) -> str:
        epilogue = FRAMES[self.functions[index].frame][1]
        test = "lodsb; test %al, %al"
        if step.kind == "filler":
            return step.text
        if step.kind == "again":
            return f"{test}; jnz .Lagain{index}"
        if step.kind in ("return", "fall"):
            return f"{epilogue}; {'ret' if step.kind == 'return' else ''}"
        text = self.transfer_text(step)
        if step.kind == "jump" and step.conditional and step.way == "direct" and not epilogue:
            return f"{test}; jnz f{step.target}"
        if step.kind == "jump":
            text = f".cfi_remember_state; {epilogue}; {text}; .cfi_restore_state"
        return f"{test}; jz 1f; {text}; 1:" if step.conditional else text

    def assembly(self, exported: bool = False, cfi: bool = True) -> str:
        """Functions that are exported from a library reach each other through its PLT."""
        lines = [".text; .globl play; .type play, @function; play: .cfi_startproc",
                 "lea tape(%rip), %rsi; xor %edx, %edx",
                 f"mov f{self.size - 2}@GOTPCREL(%rip), %r8",
                 f"mov f{self.size - 1}@GOTPCREL(%rip), %r9",
                 *["lodsq; call *%rax"] * self.rounds,
                 "mov %edx, %eax; ret; .cfi_endproc; .size play, . - play"]
        for index, (name, function) in enumerate(zip(self.names, self.functions)):
            lines += [".p2align 4" if function.is_padded else "",
                      f".globl {name}" if exported else "",
                      f".type {name}, @function; {name}: .cfi_startproc",
                      f"{FRAMES[function.frame][0]}; .Lagain{index}:",
                      *(self.step_text(step, index) for step in function.steps),
                      f".cfi_endproc; .size {name}, . - {name}"]
        lines += [".data; salt: .long 12345; tape:", *self.tape, '.section .note.GNU-stack, ""']
        statements = (part.strip() for line in lines for part in line.split(";"))
        kept = (part if cfi else part.partition(".cfi_")[0] for part in statements)
        return "".join(f"{part}\n" for part in kept if part)

    def expected(self, skipped: frozenset[str] = frozenset(), fold: bool = False) -> Counter[str]:
        """The calls of each stack, from `play` on."""
        calls: Counter[str] = Counter()
        contexts = [["play"]]  # of each machine frame
        for kind, name in self.events:
            if kind == "return":
                contexts.pop()
                continue
            frames = contexts[-1] if kind == "call" else contexts.pop()
            if kind == "jump" and frames[-1] in skipped:
                frames = frames[:-1]
            first = 0 if fold else len(contexts[-1])
            if name in frames[first:] and (fold or kind == "jump"):
                frames = frames[:frames.index(name, first)]
            contexts.append([*frames, name])
            calls[";".join(contexts[-1])] += name not in skipped
        return +calls

    def edges(self) -> Counter[tuple[str, str]]:
        edges: Counter[tuple[str, str]] = Counter()
        running = ["play"]
        for kind, name in self.events:
            caller = running[-1] if kind == "call" else running.pop()
            if kind != "return":
                edges[caller, name] += 1
                running.append(name)
        return edges
