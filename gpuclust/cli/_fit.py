"""`gpuclust fit`."""

from __future__ import annotations

from pathlib import Path
from time import perf_counter
from typing import Any

import click
import numpy as np

from ..density import DBSCAN
from ..io._write import check_output, write_labelled
from ..kmeans import KMeans
from . import _options as options
from ._terminal import counted, duration, example, say, shows_progress, working

_SIZES_SHOWN = 20


@click.command(
    short_help="Cluster the rows of a file.",
    epilog=example(
        "gpuclust fit kmeans points.csv -k 3 -o labelled.csv",
        "gpuclust fit dbscan points.csv --columns x,y --eps 0.5 -o labelled.parquet",
    ),
)
@click.argument("method", type=click.Choice(["kmeans", "dbscan"]))
@click.argument("file", type=options.FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT",
    help="File to write: .csv, .tsv (either with .gz) or .parquet.",
)
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
@click.option("-k", type=options.COUNT, default=8, metavar="N", help="kmeans: number of clusters (default 8).")
@click.option(
    "--eps",
    default=0.5,
    metavar="E",
    callback=options.check_distance,
    help="dbscan: neighbours' distance (default 0.5).",
)
@click.option(
    "--min-samples", type=options.COUNT, default=5, metavar="M", help="dbscan: neighbours of a core row (default 5)."
)
@options.seed_option
@options.device_option
@options.file_options
def fit(
    method: str,
    file: Path,
    output: Path,
    force: bool,
    k: int,
    eps: float,
    min_samples: int,
    seed: int,
    device: str,
    **reading: Any,
) -> None:
    """Cluster the rows of FILE (CSV, TSV, either gzipped, Parquet or .npy), and write them with a `cluster` column.

    Noise gets cluster -1, and a row with a missing value gets none.
    """
    options.refuse_options({"eps", "min_samples"} if method == "kmeans" else {"k"}, f"to {method}")
    check_output(output, file, force)
    table, features = options.load(file, **reading)
    model: KMeans | DBSCAN
    if method == "kmeans":
        options.check_enough_rows(len(features.X), k)
        model = KMeans(k, random_state=seed, device=device, verbose=shows_progress())
        title = f"k-means with k={k} and seed {seed}"
    else:
        model = DBSCAN(eps, min_samples=min_samples, device=device, verbose=shows_progress())
        title = f"DBSCAN with eps={eps} and min-samples={min_samples}"
    start = perf_counter()
    labels = model.fit_predict(features.X)
    seconds = perf_counter() - start
    with working(f"Writing {output}"):
        name = write_labelled(table, labels, features.complete, output, force)
    say(f"{title} took {duration(seconds)} on {model.device_}.")
    _describe(labels)
    kept = "" if name == "cluster" else ", since the input has a column 'cluster'"
    say(f"Wrote {output}, with the labels in column {name!r}{kept}.")


def _describe(labels: np.ndarray) -> None:
    sizes = np.bincount(labels[labels >= 0])
    if len(sizes):
        shown = ", ".join(map(str, sizes[:_SIZES_SHOWN])) + ", ..." * (len(sizes) > _SIZES_SHOWN)
        say(f"Found {counted(np.count_nonzero(sizes), 'cluster')}. Rows in each: {shown}")
    else:
        say("Found no cluster; try a larger --eps or a smaller --min-samples.")
    if n_noise := np.count_nonzero(labels < 0):
        say(f"Noise (cluster -1): {counted(n_noise, 'row')}.")
