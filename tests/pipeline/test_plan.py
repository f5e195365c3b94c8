from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from tfidf_spark.pipeline.job import Job
from tfidf_spark.pipeline.plan import plan
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.listing import InputFile
from tfidf_spark.sources.interface import Source
from tfidf_spark.work_sizes import WorkSizes


class Sizes(Source):
    """Files that exist only as sizes. The first half of a CSV file has a place to cut every megabyte."""

    read = None

    def find_cuts(self, *_):
        def next_cut(file, position):
            cut = position if file.format == "parquet" else position + (999 - position) % 10**6
            return cut if file.format == "parquet" or cut < file.size // 2 else file.size

        return next_cut


def tasks_for(sizes, format, cores=2):
    files = [InputFile(f"/{number:06}", size, "", str(number), format) for number, size in enumerate(sizes)]
    return plan(Job(SimpleNamespace(cores=cores, map=None), None, WorkSizes()), Sizes([], files), Settings())


@given(
    st.lists(st.integers(0, 10**9), min_size=1, max_size=20), st.sampled_from(["parquet", "csv"]), st.integers(1, 64)
)
def test_splits_cover_every_byte_once_and_in_order(sizes, format, cores):
    covered = []
    for split in (split for task in tasks_for(sizes, format, cores) for split in task):
        if split.start == 0:
            covered.append(0)
        assert (split.part.name, split.start) == (str(len(covered) - 1), covered[-1])
        assert format == "parquet" or split.start % 10**6 in (0, 999)
        covered[-1] = split.end
    assert covered == sizes


def test_one_large_file_is_shared_out_and_many_small_ones_are_not():
    assert len(tasks_for([600 * 10**6], "parquet")) == 10
    assert len(tasks_for([2000] * 50_000, "files")) == 4
