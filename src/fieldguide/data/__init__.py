"""Readers: data sets, class sheets and benchmark folders."""

from fieldguide.data.dataset import Dataset
from fieldguide.data.readers import read_dataset
from fieldguide.data.sample_tables import Columns
from fieldguide.data.sheets import read_sheet

__all__ = ["Columns", "Dataset", "read_dataset", "read_sheet"]
