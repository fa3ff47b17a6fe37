"""The one place for validation, device choice and output type."""

from .base import Clusterer
from .job import Job, open_job
from .parameters import check_choice, check_enough_rows, check_integer, check_metric, check_real, random_source
from .values import check_symmetric

__all__ = [
    "Clusterer",
    "Job",
    "check_choice",
    "check_enough_rows",
    "check_integer",
    "check_metric",
    "check_real",
    "check_symmetric",
    "open_job",
    "random_source",
]
