"""What must hold for recorders and replicas that share a bucket."""
import concurrent.futures
import itertools
import json
import signal
import time

from fleet import Fleet, metric, own_page
from kit import same
from seaweed import wait_until

OUTAGE_SECONDS = 60


def paths(name: str, count: int, size: int = 3000) -> list[str]:
    return [f"/{name}{i}/{size}" for i in range(count)]


def record(f: Fleet, wanted: list[str], flags: str = "") -> None:
    with f.recorder("recorder", flags) as recorder:
        f.expect(recorder.port, wanted)
    same((recorder.process.returncode, f.waiting("recorder")), (0, []))


def wait_for_more(verdicts: list[str], more: int) -> None:
    goal = len(verdicts) + more
    wait_until("readers have asked more", lambda: len(verdicts) >= goal)


def case_two_recorders_and_two_replicas(f: Fleet) -> None:
    first, second, shared = paths("a", 200), paths("b", 200), paths("shared", 5)
    with f.recorder("a", "--max-file-age 1s") as a, f.recorder("b", "--max-file-size 100kB") as b, f.replica("x") as x, f.replica("y") as y:
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(f.expect, [a.port, b.port], [shared + first, second]))
        wait_until("the other recorder has a's files", lambda: first[-1] in own_page(b.port, f"cdx?url=site.test{first[-1]}")[1])
        f.expect(b.port, shared)
        turns = itertools.count(1)
        f.origin.route = lambda r: r.send(str(next(turns)))
        same([f.ask(a.port, "/turn")[1] for _ in range(3)], [b"1", b"2", b"3"])
        a.__exit__()
        b.__exit__()
        for replica in x, y:
            wait_until("the replica has all", lambda: own_page(replica.port, "cdx?url=site.test/*")[1].count("\n") == 413)
        with f.balancer(x, y) as port:
            same({f.verdict(port, path, 1 + i % 20) for i, path in enumerate(first + second + shared)}, {"right"})
            for turn in b"1", b"2", b"3":
                same({f.ask(port, "/turn", reader)[1] for reader in range(1, 21)}, {turn})
        assert min(metric(replica, 'requests_total{outcome="exact"}') for replica in (x, y)) > 0, "one replica had no readers"
    clients = [{line["client"].split(":")[0] for line in f.log(machine) if line["msg"] == "request"} for machine in "xy"]
    same((len(clients[0] | clients[1]), clients[0] & clients[1]), (20, set()))
    same(sum(row.get("revisit", False) for row in json.loads(f.run("z", "ls", f.collection, "--all", "--json").stdout)), len(shared))
    f.run("z", "check", f.collection)


def case_recorder_killed_during_an_upload(f: Fleet) -> None:
    wanted = paths("small", 50) + paths("large", 1, 150_000_000)
    recorder = f.recorder("recorder")
    f.expect(recorder.port, wanted)
    wait_until("the upload has begun", f.store.unfinished_uploads)
    time.sleep(0.1)
    recorder.process.kill()
    recorder.process.wait()
    same((len(f.waiting("recorder")), len(f.store.unfinished_uploads())), (2, 1))
    with f.recorder("recorder") as recorder:
        wait_until("nothing waits", lambda: metric(recorder, "waiting_files") == 0)
    same((f.waiting("recorder"), f.store.unfinished_uploads()), ([], []))
    f.expect_in_new_replica(wanted)


def case_replica_killed_under_load(f: Fleet) -> None:
    wanted = paths("a", 400, 40_000)
    record(f, wanted)
    with f.replica("x") as x, f.replica("y") as y, f.balancer(x, y) as port, f.load(port, wanted) as verdicts:
        wait_for_more(verdicts, 200)
        x.process.kill()
        wait_for_more(verdicts, 400)
    assert set(verdicts) <= {"right", "0"} and verdicts.count("0") <= 8, f"readers got {set(verdicts)}, {verdicts.count('0')} broken off"
    with f.replica("x") as x:
        f.expect(x.port, wanted)


def case_replica_drained_under_load(f: Fleet) -> None:
    wanted, large = paths("a", 200), "/large/40000000"
    record(f, [*wanted, large])
    with f.replica("x") as x, f.replica("y") as y, f.balancer(x, y) as port, f.load(port, wanted) as verdicts:
        wait_for_more(verdicts, 200)
        with x.open(large) as download:
            x.process.terminate()
            time.sleep(7)  # longer than a stop waits, and than a request to the store may be idle
            same(len(download.read()), 40_000_000)
        same(x.process.wait(10), 0)
        wait_for_more(verdicts, 200)
    same(set(verdicts), {"right"})


def case_store_killed_for_a_minute(f: Fleet) -> None:
    before, during = paths("before", 400, 40_000), paths("during", 100)
    record(f, before)
    with f.recorder("recorder", "--max-file-age 1s") as recorder, f.replica("x") as x:
        f.expect(x.port, before[:100])
        f.store.kill()
        with f.load(x.port, before) as verdicts:
            f.expect(recorder.port, during + before[:3])
            time.sleep(OUTAGE_SECONDS)
            same([own_page(proxy.port, "healthz")[0] for proxy in (recorder, x)], [200, 503])
            same((f.verdict(x.port, during[0]), metric(x, "storage_up")), ("503", 0))
            f.store.start()
            wait_until("the recorder has uploaded", lambda: not f.waiting("recorder"))
            wait_until("the replica has caught up", lambda: f.verdict(x.port, during[-1]) == "right")
        same(set(verdicts), {"right", "503"})
        f.expect(x.port, before + during)
    f.expect_in_new_replica(before + during)


def case_store_frozen(f: Fleet) -> None:
    wanted = paths("a", 3, 100_000)
    record(f, wanted)
    with f.replica("x") as x:
        f.store.process.send_signal(signal.SIGSTOP)
        try:
            same(f.verdict(x.port, wanted[1]), "503")
        finally:
            f.store.process.send_signal(signal.SIGCONT)
        wait_until("the replica answers", lambda: f.verdict(x.port, wanted[1]) != "503")
        f.expect(x.port, wanted)


def case_more_than_a_thousand_objects(f: Fleet) -> None:
    wanted = paths("a", 1100, 100)
    with f.recorder("recorder", "--max-file-size 1") as recorder:
        f.expect(recorder.port, wanted)
        wait_until("nothing waits", lambda: not f.waiting("recorder"))
    with f.replica("x") as x:
        same(metric(x, "storage_reads_total"), len(wanted))  # their index files
        f.expect(x.port, wanted)


def case_a_cold_record_costs_one_request(f: Fleet) -> None:
    wanted = [f"/a/{size}" for size in (100, 70_000, 900_000, 30_000_000)]
    record(f, wanted)
    with f.replica("x") as x:
        for path in wanted:
            for cost in 1, 0:
                before = metric(x, "storage_reads_total")
                f.expect(x.port, [path])
                same((path, metric(x, "storage_reads_total") - before), (path, cost))
