from hypothesis import given
from hypothesis import strategies as st

from tfidf_spark.readers.listing import InputFile
from tfidf_spark.store.planning import plan
from tfidf_spark.tuning import Tuning


def find_cuts(files, task_bytes):
    return {file: range(999, file.size // 2, 10**6) for file in files}


def tasks_for(sizes, format, cores=2):
    files = [InputFile(f"/{number:06}", size, "", str(number), format) for number, size in enumerate(sizes)]
    return plan(files, (), (), "utf-8", cores, Tuning(), find_cuts)


@given(
    st.lists(st.integers(0, 10**9), min_size=1, max_size=20), st.sampled_from(["parquet", "csv"]), st.integers(1, 64)
)
def test_splits_cover_every_byte_once_and_in_order(sizes, format, cores):
    covered = []
    for split in (split for task in tasks_for(sizes, format, cores) for split in task):
        if split.start == 0:
            covered.append(0)
        assert (split.file.name, split.start) == (str(len(covered) - 1), covered[-1])
        assert format == "parquet" or split.start % 10**6 in (0, 999)
        covered[-1] = split.end
    assert covered == sizes


def test_one_large_file_is_shared_out_and_many_small_ones_are_not():
    assert len(tasks_for([600 * 10**6], "parquet")) == 10
    assert len(tasks_for([2000] * 50_000, "files")) == 4
