"""Messages a second from librdkafka's mock cluster, beside a consumer that only parses them.

The mock keeps about 5 MB a partition, so the simulated clickstream is sent compressed. The cluster
lives in this process, and each consumer in its own. Start-up is taken off: a consumer's rate is
that of the messages between a small topic and a large one, by the CPU time of all its threads.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import Producer

from benchmarks.measure import EDDYLINE, print_table, process_cost, times
from eddyline.sources.simulator import clickstream

SMALL = 10_000
LARGE = 700_000

PARSE_ONLY = """
import json, sys
from confluent_kafka import Consumer
servers, topic, left = sys.argv[1], sys.argv[2], int(sys.argv[3])
settings = {"bootstrap.servers": servers, "group.id": topic, "auto.offset.reset": "earliest"}
consumer = Consumer(settings)
consumer.subscribe([topic])
while left:
    left -= len([json.loads(message.value()) for message in consumer.consume(40_000, 0.2)])
consumer.close()
"""


def send(producer: Producer, topic: str, count: int) -> None:
    visits = pa.concat_tables(clickstream(days=12, visits=LARGE // 10))[:count]
    for name in ("time", "known_at"):
        visits = visits.set_column(
            visits.column_names.index(name), name, visits[name].cast("string")
        )
    for batch in visits.to_batches(20_000):
        for number, visit in enumerate(batch.to_pylist()):
            producer.produce(topic, json.dumps(visit), partition=number % 4)
        producer.flush()


def predicted(out: Path) -> int:
    return sum(pq.read_metadata(file).num_rows for file in out.glob("predictions/[0-9]*"))


def run_cost(url: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        options = ["--label=bought", "--time=time", "--label-time=known_at", f"--out={out}"]
        command = [EDDYLINE, "run", url, *options, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            while predicted(Path(out)) < count and run.poll() is None:
                time.sleep(0.1)
            run.send_signal(signal.SIGTERM)
            facts = json.load(run.stdout)
            usage = os.wait4(run.pid, 0)[2]
    assert (facts["rows"], facts["late_rows"]) == (count, 0)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    settings = {"compression.type": "zstd", "linger.ms": 500, "log_level": 0}
    producer = Producer({"test.mock.num.brokers": 1, **settings})
    [broker] = producer.list_topics(timeout=10).brokers.values()
    servers = f"{broker.host}:{broker.port}"
    ours = []
    theirs = []
    for count in (SMALL, LARGE):
        send(producer, topic := f"visits-{count}", count)
        if count == SMALL:
            run_cost(f"kafka://{servers}/{topic}", count)  # compiles
        ours.append(run_cost(f"kafka://{servers}/{topic}", count))
        parse_only = (sys.executable, "-c", PARSE_ONLY, servers, topic, count)
        theirs.append(process_cost(*parse_only, repeats=1).cpu_seconds)
    costs = {
        "`eddyline run`: consume, parse, order, predict, learn and watch": ours,
        "Only consuming, and `json.loads`": theirs,
    }
    print("Simulated visits from librdkafka's mock cluster, over loopback. Each is run once.\n")
    print_table(
        [
            "Consumer",
            "Messages a CPU second",
            "Speed, with `json.loads` at 1",
            f"Messages a CPU second with start-up, over {LARGE:,}",
        ],
        (
            [
                name,
                f"{(LARGE - SMALL) / (large - small):,.0f}",
                times(theirs[1] - theirs[0], large - small),
                f"{LARGE / large:,.0f}",
            ]
            for name, (small, large) in costs.items()
        ),
    )


if __name__ == "__main__":
    main()
