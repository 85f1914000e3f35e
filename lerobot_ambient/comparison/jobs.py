"""Running LeRobot's commands side by side, each in a process of its own."""

import multiprocessing
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import torch

from ..errors import AmbientError, our_cause
from .settings import Flags

_CAUSE = "\nCause: "
_PRELOADED = [
    "lerobot.scripts.lerobot_train",
    "lerobot.scripts.lerobot_eval",
    "lerobot_ambient.policy.modeling_ambient_diffusion",
]


def lerobot(script: str, flags: Flags) -> None:
    """What the `lerobot-<script>` command does."""
    sys.argv = [f"lerobot-{script}", *(f"--{name}={value}" for name, value in flags.items())]
    print(*sys.argv, flush=True)
    import_module(f"lerobot.scripts.lerobot_{script}").main()


class Jobs:
    """Any thread may `run` a job, and waits its turn."""

    def __init__(self, at_once: int) -> None:
        # Importing LeRobot takes as long as a small job, so all are forked from one process that has it.
        # Not with a GPU: those imports touch its driver, which does not survive a fork.
        forks = sys.platform == "linux" and not torch.accelerator.is_available()
        self.context: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
        self.context.set_forkserver_preload(_PRELOADED)
        self.slots, self.threads = threading.Semaphore(at_once), max(1, torch.get_num_threads() // at_once)
        self.running: dict[str, tuple[BaseProcess, Path]] = {}
        self.stopped, self.lock = False, threading.Lock()

    def run(self, name: str, log: Path, function: Callable[..., None], *args: Any) -> None:
        with self.slots:
            with self.lock:
                if self.stopped:
                    raise CancelledError
                log.parent.mkdir(parents=True, exist_ok=True)
                log.write_bytes(b"")
                process = self.context.Process(target=_job, args=(log, self.threads, function, args))
                process.start()
                self.running[name] = process, log
            process.join()
            with self.lock:
                del self.running[name]
                if self.stopped:
                    raise CancelledError
            if process.exitcode:
                self.stop()
                cause = _tail(log).rpartition(_CAUSE)[2].strip()
                raise AmbientError(f"{name} failed with status {process.exitcode}: {cause}\nIts log is {log}")

    def stop(self) -> None:
        with self.lock:
            self.stopped = True
            for process, _ in self.running.values():
                process.kill()

    def progress(self) -> str:
        with self.lock:
            logs = {name: _tail(log) for name, (_, log) in self.running.items()}
        return ", ".join(
            " ".join([name, *re.findall(r"Training: +(\d+%)", log)[-1:]]) for name, log in logs.items()
        )


def _tail(log: Path) -> str:
    return log.read_bytes()[-2000:].decode(errors="replace")


def _job(log: Path, threads: int, function: Callable[..., None], args: tuple[Any, ...]) -> None:
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    try:
        function(*args)
    except Exception as error:
        traceback.print_exc()
        sys.exit(f"{_CAUSE}{our_cause(error)}")


def _end_with_parent() -> None:
    """An orphan would write into the folder in which the comparison is resumed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
