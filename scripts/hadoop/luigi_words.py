"""Two Luigi jobs in a chain, on Luigi's default HDFS client. scripts/test-mrjob runs them."""

from collections.abc import Iterable, Iterator

import luigi
from luigi.contrib.hadoop import JobTask
from luigi.contrib.hdfs import HdfsTarget


class Text(luigi.Task):
    """Writes to a temporary path in HDFS, which Luigi then renames."""

    def output(self) -> HdfsTarget:
        return HdfsTarget("/words/text")

    def run(self) -> None:
        with open("text.txt") as source, self.output().open("w") as target:
            target.write(source.read())


class Counts(JobTask):
    n_reduce_tasks = 2

    def requires(self) -> Text:
        return Text()

    def output(self) -> HdfsTarget:
        return HdfsTarget("/words/counts")

    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def reducer(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)


class Total(JobTask):
    n_reduce_tasks = 1

    def requires(self) -> Counts:
        return Counts()

    def output(self) -> HdfsTarget:
        return HdfsTarget("/words/total")

    def mapper(self, line: str) -> Iterator[tuple[str, int]]:
        yield "words", int(line.split("\t")[1])

    def reducer(self, key: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield key, sum(counts)
