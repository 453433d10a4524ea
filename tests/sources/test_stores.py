"""S3 is tested against moto on this machine. No client is made for Google's store or Azure's."""

import gzip
import io
import logging
import os
import pickle
import traceback

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline import InputError
from eddyline.base.columns import concat
from eddyline.sources import open_source, stores
from eddyline.sources.addresses import parse_address, without_secrets

SECRET = "very/secret+key"


@pytest.fixture(scope="module")
def server():
    moto = pytest.importorskip("moto.server")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("NO_PROXY", "127.0.0.1")
        server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        client = pytest.importorskip("boto3").client("s3", "us-east-1", endpoint_url=endpoint)
        client.create_bucket(Bucket="lake")
        yield client
        server.stop()


@pytest.fixture
def put(server):
    def put(key, content):
        server.put_object(Bucket="lake", Key=key, Body=content)

    return put


def parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def test_objects_prefixes_and_globs_read_as_files_do(put, read):
    put("hv/year=2024/part 2.csv.gz", gzip.compress(b"n\n1\n"))
    put("hv/year=2024/part 10.parquet", parquet(pa.table({"n": [2]})))
    put("hv/year=2025/0.jsonl", b'{"n": 3}')
    put("hv/_SUCCESS", b"")
    for end in ("hv", "hv/", "hv/*", "hv/*/*", "hv/year=202?/*.*", "hv/**", "**/year=*/*"):
        assert read(f"s3://lake/{end}").to_pydict() == {"n": [1, 2, 3], "year": [2024, 2024, 2025]}
    source = open_source("s3://lake/hv/year=2025/0.jsonl")
    assert (source.name, source.paths, source.live) == ("0.jsonl", [], False)
    assert list(source.marks()) == ["s3://lake/hv/year=2025/0.jsonl"]


def test_each_part_reads_its_own_row_groups_after_a_journey(put):
    put("groups.parquet", parquet(pa.table({"n": range(40)}), row_group_size=10))
    parts = map(pickle.dumps, open_source("s3://lake/groups.parquet").split(2))
    read = [concat(pickle.loads(part).batches())["n"].to_pylist() for part in parts]
    assert read == [list(range(20)), list(range(20, 40))]


def test_a_delta_table_in_a_bucket_is_read_by_its_log(put, read, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, pa.table({"n": range(4), "k": [*"abab"]}), partition_by="k")
    deltalake.DeltaTable(tmp_path).delete("n = 1")
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        put(f"delta/{path.relative_to(tmp_path).as_posix()}", path.read_bytes())
    for address in ("s3://lake/delta", f"s3://testing:{SECRET}@lake/delta"):
        assert read(address).to_pydict() == {"n": [0, 2, 3], "k": ["a", "a", "b"]}


def test_a_run_goes_on_over_a_growing_prefix_and_records_no_secret(put, tmp_path, caplog):
    caplog.set_level(logging.INFO, "eddyline")
    for day in (1, 2):
        rows = (f"2024-01-0{day} 10:{n:02},{n % 7}.5,{n % 2}\n" for n in range(50))
        put(f"days/{day}.csv", "at,x,y\n" + "".join(rows))
        address = f"s3://testing:{SECRET}@lake/days/*.csv?region=us-east-1"
        result = eddyline.run(address, label="y", time="at", out=tmp_path)
        assert result.to_dict()["rows"] == 50 * day
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"secret+key" in content for content in [*files, caplog.text.encode()])


@pytest.mark.parametrize(
    ("address", "message"),
    [
        (f"s3://testing:{SECRET}@lake/absent.csv", "No such file: s3://lake/absent.csv"),
        (f"s3://testing:{SECRET}@lake/absent/*", "No file matches s3://lake/absent/"),
        (f"s3://testing:{SECRET}@la*/a.csv", "Name the bucket"),
        (f"s3://lake/a.csv?token={SECRET}", 'No s3:// option "token"'),
        (f"s3://testing:{SECRET}@/a.csv", "names no bucket"),
        (f"ftp://me:{SECRET}@127.0.0.1/a.csv", "give a path, or an s3://"),
    ],
    ids=range(6),
)
def test_a_wrong_address_gets_a_clear_message_with_no_secret(address, message, server):
    with pytest.raises(InputError, match=message) as raised:
        open_source(address)
    assert "secret+key" not in "".join(traceback.format_exception(raised.value))


def test_a_signature_is_no_part_of_what_is_shown():
    assert without_secrets("az://logs/a@b.csv?sv=2024&sig=abc%2F") == "az://logs/a@b.csv"
    assert without_secrets("C:/logs/a?b=c.csv") == "C:/logs/a?b=c.csv"


@pytest.mark.parametrize(
    ("address", "environment", "login"),
    [
        ("az://logs", {"ACCOUNT_NAME": "me"}, {}),
        ("az://logs", {"ACCOUNT": "me", "KEY": "k=="}, {"account_key": "k=="}),
        (
            "az://logs",
            {"CONNECTION_STRING": "AccountName=me;AccountKey=k=="},
            {"account_key": "k=="},
        ),
        ("az://logs?sig=s", {"ACCOUNT_NAME": "me", "ACCOUNT_KEY": "k"}, {"sas_token": "?sig=s"}),
    ],
)
def test_azures_usual_variables_become_its_clients_keywords(address, environment, login):
    variables = {f"AZURE_STORAGE_{name}": value for name, value in environment.items()}
    assert stores._azure_login(parse_address(address), variables) == {"account_name": "me", **login}


def test_googles_client_is_anonymous_only_on_request():
    assert "anonymous" not in stores._gcs_login(parse_address("gs://logs"), {})
    assert stores._gcs_login(parse_address("gs://logs?anonymous=true"), {})["anonymous"]
