import threading

from war_env.jit.threads import _Helpers


def test_jobs_do_not_pile_up_behind_a_helper_that_cannot_run():
    helpers, busy, release = _Helpers(), threading.Event(), threading.Event()

    def stall(thread):
        busy.set()
        release.wait()

    helpers.send(stall, (), 1)
    busy.wait()
    for _ in range(100):
        helpers.send(stall, (), 1)
    waiting = helpers.inboxes[0].qsize()
    release.set()
    assert waiting == 1
