import threading
import time

import pytest

from war_env.jit import threads
from war_env.jit.threads import _Helpers


def test_jobs_do_not_pile_up_behind_a_helper_that_cannot_run():
    helpers, busy, release = _Helpers(), threading.Event(), threading.Event()

    def stall(job):
        busy.set()
        release.wait()

    helpers.send(stall, (), None, 1)
    busy.wait()
    for _ in range(100):
        helpers.send(stall, (), None, 1)
    waiting = helpers.inboxes[0].qsize()
    release.set()
    assert waiting == 1


def test_after_an_error_it_waits_for_the_helpers_and_leaves_them_no_rows():
    begun, ended, jobs = threading.Event(), threading.Event(), []

    def work(job):
        thread, counters, _ = job
        if thread == 0:
            jobs.append(counters)
            begun.wait()
            raise KeyboardInterrupt  # each time, as for a person who keeps pressing
        begun.set()
        time.sleep(0.05)
        ended.set()

    work.signatures = ["compiled"]
    while not all(inbox.empty() for inbox in threads._helpers.inboxes):
        time.sleep(0.001)
    with pytest.raises(KeyboardInterrupt):
        threads.share_rows(work, (), 100, 2)
    assert ended.is_set()
    assert jobs[0][threads._CLAIMED :: threads._LINE].tolist() == [100, 100]
