"""One contender in a process of its own. It checks each result, and then times the work."""

import json
import logging
import statistics
import sys
import time
from pathlib import Path

from .. import avx2
from .contenders import CONTENDERS
from .job import BEAMS, MIXED, Job, check, prepare

_SECONDS = 3  # for which a work is repeated. The checked run has warmed it up.


def write_job(path: str, *arguments: object) -> None:
    Path(path).write_text(json.dumps(prepare(*arguments)))


def time_works(path: str, contender: str, works: list[str]) -> dict[str, float]:
    job, found = Job(*json.loads(Path(path).read_text())), {}
    for name, work in CONTENDERS[contender](job, works):
        if name not in works or (job.size == MIXED and name.endswith("lrp")):
            continue
        check(job, name, work(), contender)
        times: list[float] = []
        while sum(times) < _SECONDS:
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        found[name] = statistics.median(times) / (len(job.batches) if name in BEAMS else 1)
    if avx2.held():
        avx2.check_libraries()
    return found


if __name__ == "__main__":
    logging.getLogger("minilrp.unread").disabled = True
    function, arguments = json.loads(sys.argv[1])
    print(json.dumps({each.__name__: each for each in (write_job, time_works)}[function](*arguments)))
