"""Replaying many recordings, each on its own, here or on a Dask cluster."""

import hashlib
import itertools
import logging
import multiprocessing
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from uncert_seg_ros.metrics.mask_files import find_masks
from uncert_seg_ros.metrics.mask_pairing import folders_of_drive
from uncert_seg_ros.perception import backends
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive import Pages, replay
from uncert_seg_ros.replay.frame_rows import read_rows
from uncert_seg_ros.replay.results import (
    FLEET_FILE,
    FLEET_FORMAT_VERSION,
    drive_titles,
    read_summary,
)
from uncert_seg_ros.replay.samples import Samples
from uncert_seg_ros.replay.verdict import LEVELS
from uncert_seg_ros.support.errors import InputError, exhausted, one_line, unwinding_on_sigterm
from uncert_seg_ros.support.files import remove_drafts, write_json
from uncert_seg_ros.support.ownership import owned_file, sole_writer

_workers = itertools.count()


def _folder_name(path: Path) -> str:
    """The same for a recording in every run, and different for two of one name."""
    return f"{path.name[:80]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:6]}"


def _labels_file(options: ReplayOptions) -> Path | None:
    """None where --labels names a topic."""
    return (
        Path(options.labels).resolve() if options.labels and Path(options.labels).exists() else None
    )


def check_labels(paths: Sequence[Path], labels: Path) -> None:
    masks, names = find_masks(labels, ()), [path.name for path in {x.resolve() for x in paths}]
    takers = Counter(folder for name in names for folder in folders_of_drive(masks, name))
    if shared := [folder for folder, count in takers.items() if count > 1]:
        raise InputError(
            f"the masks in {shared[0]} fit the names of several drives: give the drives names that "
            "differ, or replay the harvested images"
        )
    if not takers:
        raise InputError(
            f"{labels} has no folder of any drive's name: with several drives, keep each one's "
            "masks in a folder of its name, as harvest does"
        )


def _job_key(path: Path, options: ReplayOptions, model_sha256: str, out: Path) -> str:
    """Changes with the recording, the model, and any option that can change the result."""
    named = (path, _labels_file(options), options.label_map, options.parameters.get("ignore_mask"))
    files = [file for p in map(Path, filter(None, named)) for file in (p, *sorted(p.rglob("*")))]
    files = [file for file in files if file.is_file() and out not in file.parents]
    stats = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr((stats, options, model_sha256)).encode()).hexdigest()


def _is_done(out: Path, job: str) -> bool:
    with suppress(InputError):
        summary = read_summary(out)
        is_ours = summary["job"] == job and summary["verdict"]["level"] in LEVELS
        is_whole = all((out / name).exists() for name in summary.get("files", ()))
        rows = is_ours and is_whole and read_rows(out, summary["figures"]["frames"])
        return bool(rows and Samples(out, len(summary["classes"])))
    return False


def _replay_until_terminated(is_first: bool, *arguments: Any) -> Any:
    if not is_first:  # the first worker has named the back end
        logging.getLogger(backends.__name__).setLevel(logging.ERROR)
    with unwinding_on_sigterm():
        return replay(*arguments)


def _in_own_process(*arguments: Any) -> Any:
    """A pool of one, since a worker's death breaks its whole pool."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_replay_until_terminated, next(_workers) == 0, *arguments).result()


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
    label_map, params = (path and path.resolve() for path in (options.label_map, options.params))
    parameters = {**options.parameters, **paths}
    return replace(options, parameters=parameters, label_map=label_map, params=params)


def _stop(pool: ThreadPoolExecutor) -> None:
    pool.shutdown(wait=False, cancel_futures=True)
    for worker in multiprocessing.active_children():
        worker.terminate()
    pool.shutdown()


def _need_of_attention(drive: dict[str, Any]) -> tuple[int, float]:
    return LEVELS.index(drive["verdict"]["level"]), -drive["verdict"]["seconds"]


def replay_many(
    paths: Sequence[Path],
    out: Path,
    options: ReplayOptions,
    jobs: int,
    scheduler: str | None,
    pages: Pages | None = None,
) -> list[dict[str, Any]]:
    """Returns the drives as the index ranks them. One that failed has no figures."""
    if options.exits:
        raise InputError("--exits belongs to one drive: give one INPUT")
    if labels := _labels_file(options):
        check_labels(paths, labels)
        options = replace(options, labels=str(labels))
    model = Parameters.of(options.parameters).node.read_model()
    options, out = _with_absolute_paths(options), out.resolve()
    keys = {path: _job_key(path, options, model.sha256, out) for path in map(Path.resolve, paths)}
    with sole_writer(out), ExitStack() as stack:
        remove_drafts(out)
        names = [FLEET_FILE, "index.html"] if pages else [FLEET_FILE]
        listing, *index = (
            stack.enter_context(owned_file(out / name, "replay", options.overwrite))
            for name in names
        )
        drives = _replay_each(keys, out, options, jobs, scheduler, pages)
        drives.sort(key=_need_of_attention)
        if pages:
            pages.write_index(index[0], drives)
        listed = [{key: x[key] for key in ("name", "path", "folder", "error")} for x in drives]
        write_json(listing, {"format_version": FLEET_FORMAT_VERSION, "drives": listed})
    return drives


def _replay_each(
    keys: dict[Path, str],
    out: Path,
    options: ReplayOptions,
    jobs: int,
    scheduler: str | None,
    pages: Pages | None,
) -> list[dict[str, Any]]:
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
            stack.callback(_stop, pool)
            submit = partial(pool.submit, _in_own_process)
        running: dict[Path, Future[Any]] = {
            path: submit(path, out / _folder_name(path), options, key, pages)
            for path, key in keys.items()
            if not _is_done(out / _folder_name(path), key)
        }
        titles = drive_titles([path.name for path in keys], list(map(str, keys)))
        for path, title in zip(tqdm(keys, "drives", disable=None), titles, strict=True):
            folder = _folder_name(path)
            try:
                summary = running[path].result() if path in running else read_summary(out / folder)
            except Exception as error:  # whatever befalls one drive, the others go on
                if exhausted(error):
                    raise
                failure = {"level": "failed", "text": one_line(error), "seconds": 0}
                summary = {"figures": None, "notes": [one_line(error)], "verdict": failure}
                remove_drafts(out / folder)  # a dead worker's
            about = {
                "name": path.name,
                "title": title,
                "path": str(path),
                "folder": folder,
                "error": "" if summary["figures"] else summary["notes"][0],
                "skipped": path not in running,
            }
            drives.append(summary | about)
    return drives
