import gc
import queue
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fishervec as fv
from fishervec.execution import map_ordered, map_range, progress_listener


def blas_threads(_=None):
    used = (own for own in threadpool_info() if "opencv" not in own["filepath"])
    return {
        own["num_threads"]
        for own in used
        if own["user_api"] == "blas" and "faiss" not in own["filepath"]
    }


def test_results_keep_their_order_when_the_first_is_slowest():
    second_done = threading.Event()

    def work(item):
        assert item or second_done.wait(10)
        second_done.set()
        return -item

    assert list(map_ordered(work, range(50), 2)) == [-item for item in range(50)]


def test_an_error_stops_the_work_early():
    started = []
    with pytest.raises(ZeroDivisionError):
        list(map_ordered(lambda item: started.append(item) or 1 / item, range(1000), 2))
    assert len(started) <= 8


def test_dropping_a_map_does_not_wait_for_a_task_that_needs_the_droppers_lock():
    lock, running, got_it = threading.Lock(), threading.Event(), queue.SimpleQueue()

    def work(item):
        if item:
            running.set()
            got_it.put(lock.acquire(timeout=10))

    with lock:
        results = map_ordered(work, range(2), 2)
        next(results)
        running.wait(10)
        del results
    assert got_it.get(timeout=20)


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no thread control")
def test_blas_has_one_thread_inside_and_its_own_again_after():
    gc.collect()  # a map that another test left unfinished still holds the limit
    with threadpool_limits(2):
        assert list(map_ordered(blas_threads, range(2), 2)) == [{1}, {1}]
        assert blas_threads() == {2}


def test_progress_is_reported():
    heard = []
    token = progress_listener.set(lambda *event: heard.append(event))
    list(map_ordered(abs, range(2), 1, "Counting"))
    progress_listener.reset(token)
    assert heard == [("Counting", 0, 2), ("Counting", 1, 2), ("Counting", 2, 2)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_number_of_jobs_is_refused(n_jobs):
    with pytest.raises(fv.InputError, match="n_jobs"):
        list(map_ordered(abs, range(2), n_jobs))


@pytest.mark.parametrize("count", [0, 1, 130, 1001])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_range_comes_back_whole_and_in_order(count, n_jobs):
    assert list(map_range(lambda index: -index, count, n_jobs)) == [-i for i in range(count)]
