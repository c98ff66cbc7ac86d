"""Replaying many recordings, each on its own, here or on a Dask cluster."""

import hashlib
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from uncert_seg_ros.errors import InputError, one_line
from uncert_seg_ros.files import remove_drafts, staged
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.replay.drive import ReplayOptions, replay
from uncert_seg_ros.replay.report import write_page
from uncert_seg_ros.replay.results import read_summary


def _folder_name(path: Path) -> str:
    """The same for a recording in every run, and different for two of one name."""
    return f"{path.name[:80]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:6]}"


def _job_key(path: Path, options: ReplayOptions, model_sha256: str) -> str:
    """Changes with the recording, the model, and any option that can change the result."""
    named = (path, options.label_map, options.parameters.get("ignore_mask"))
    files = [file for p in map(Path, filter(None, named)) for file in (p, *sorted(p.rglob("*")))]
    stats = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return hashlib.sha256(repr((stats, options, model_sha256)).encode()).hexdigest()


def _is_done(out: Path, job: str) -> bool:
    with suppress(InputError):
        return bool(read_summary(out)["job"] == job)
    return False


def _in_own_process(*arguments: Any) -> Any:
    """A pool of one, since a worker's death breaks its whole pool."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(replay, *arguments).result()


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install the extra `cluster`") from error
    return Client(address, timeout=15)


def _with_absolute_paths(options: ReplayOptions) -> ReplayOptions:
    keys = ("model", "ignore_mask", "torch_program")
    paths = {
        k: str(Path(v).expanduser().resolve()) for k in keys if (v := options.parameters.get(k))
    }
    label_map = options.label_map and options.label_map.resolve()
    return replace(options, parameters={**options.parameters, **paths}, label_map=label_map)


def replay_many(
    paths: Sequence[Path], out: Path, options: ReplayOptions, jobs: int, scheduler: str | None
) -> list[dict[str, Any]]:
    """Returns the drives as the index ranks them. One that failed has no figures."""
    if options.exits or (options.labels and Path(options.labels).is_dir()):
        raise InputError("--exits and a folder of --labels belong to one drive: give one INPUT")
    model = ModelFile.read(Parameters.of(options.parameters).node.model)
    options, out = _with_absolute_paths(options), out.resolve()
    keys = {path: _job_key(path, options, model.sha256) for path in map(Path.resolve, paths)}
    if jobs > 1 and not options.parameters.get("threads"):
        threads = max(1, (os.cpu_count() or 1) // jobs)
        options = replace(options, parameters={**options.parameters, "threads": threads})
    drives: list[dict[str, Any]] = []
    with ExitStack() as stack:
        submit: Any
        if scheduler:
            submit = partial(
                stack.enter_context(_dask_client(scheduler)).submit, replay, pure=False
            )
        else:
            pool = ThreadPoolExecutor(jobs)
            stack.callback(pool.shutdown, cancel_futures=True)
            submit = partial(pool.submit, _in_own_process)
        running: dict[Path, Future[Any]] = {
            path: submit(path, out / _folder_name(path), options, key)
            for path, key in keys.items()
            if not _is_done(out / _folder_name(path), key)
        }
        for path in tqdm(keys, "drives", disable=None):
            folder = _folder_name(path)
            try:
                summary = running[path].result() if path in running else read_summary(out / folder)
            except Exception as error:  # whatever befalls one drive, the others go on
                summary = {"figures": None, "notes": [one_line(error)]}
            about = {"name": path.name, "folder": folder, "skipped": path not in running}
            drives.append(about | {key: summary[key] for key in ("figures", "notes")})
    drives.sort(key=lambda drive: drive["figures"]["in_odd_share"] if drive["figures"] else -1)
    remove_drafts(out)
    with staged(out / "index.html") as draft:
        write_page(draft, "index", {"drives": drives})
    return drives
