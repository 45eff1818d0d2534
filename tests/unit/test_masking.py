import base64
import json

import pytest

from raysync.kube.exec import ExecFailed
from raysync.masking import mask_all, mask_outside_text, mask_text, mask_value, remember_secrets_in


@pytest.mark.parametrize(
    "value",
    [
        {"rayStartParams": {"redis-password": "hunter2"}},
        {"env": [{"name": "HF_TOKEN", "value": "hunter2"}]},
        {"env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "hunter2"}]},
        {"env": [{"name": "DATABASE", "value": "postgres://app:hunter2@db/x"}]},
        {"redisPassword": {"value": "hunter2"}},
        {"args": ["--api-key", "hunter2"]},
        {"args": ["login --token hunter2 && train"]},
        {"data": {"secret": "hunter2"}},
        {"data": {"app.yaml": "db:\n  password: hunter2\n"}},
        {"data": {"app.ini": "[db]\napi_key = hunter2\n"}},
        {"env": [{"name": "MIN_IO_TOKEN", "value": "hunter2"}]},
        {"env": [{"name": "SPECIAL_TOKEN", "value": "hunter2"}]},
        {"env": [{"name": "PGPASSWORD", "value": "hunter2"}]},
        {"env": [{"name": "SLACK_TOKENS", "value": "hunter2,other"}]},
        {"env": [{"name": "openaiKey", "value": "hunter2"}]},
        {"env": [{"name": "DATABASE", "value": "postgres://app:hun/hunter2@db/x"}]},
        {"env": [{"name": "DATABASE", "value": "redis://:12/hunter2@x@db/0"}]},
        {"env": [{"name": "sslPassPhrase", "value": "hunter2"}]},
        {"env": [{"name": "APIkey", "value": "hunter2"}]},
        {"env": [{"name": "BUDGET_API_TOKEN", "value": "hunter2"}]},
        {"env": [{"name": "INDEXES", "value": "http://mirror:8080/simple,https://me:hunter2@host/simple"}]},
        {"env": [{"name": "LOGIN", "value": "https://me:hunter2@host/?next=http://other:80/a@b"}]},
        {"args": ["serve --api-keys first,hunter2"]},
    ],
)
def test_a_password_like_value_is_hidden(value):
    assert "hunter2" not in str(mask_value(value))


def test_a_reference_to_a_secret_is_shown():
    value = {"env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "creds", "key": "hf"}}}]}
    assert mask_value(value) == value


def test_no_key_of_a_secret_is_taken_for_a_reference():
    assert mask_all({"data": {"key": "a", "secretName": "b"}}) == {"data": {"key": "***", "secretName": "***"}}


def test_the_rest_of_a_url_stays():
    assert mask_text("https://me:hunter2@git.example.com/a.git") == "https://***@git.example.com/a.git"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=1\nDB_PASS=x\nB=2", "A=1\nDB_PASS=***\nB=2"),
        ("OPENAI_KEY=a,b;c\nB=2", "OPENAI_KEY=***\nB=2"),
        ("export DB_PASS='a b' && train", "export DB_PASS=*** && train"),
        ("HF_TOKEN=x python train.py", "HF_TOKEN=*** python train.py"),
        ('{"DB_PASS": "x", "OPENAI_KEY":"y\\"z", "n": 1}', '{"DB_PASS": ***, "OPENAI_KEY":***, "n": 1}'),
        ('{"env": "A=1 DB_PASS=x B=2"}', '{"env": "A=1 DB_PASS=*** B=2"}'),
        ("env_vars:\n  DB_PASS: x y\n  B: 2", "env_vars:\n  DB_PASS: ***\n  B: 2"),
        ("env_vars: {DB_PASS: x, B: 2}", "env_vars: {DB_PASS: ***, B: 2}"),
        ("- name: HF_TOKEN\n  value: x, y\n- name: B", "- name: HF_TOKEN\n  value: ***\n- name: B"),
        ("- value: x\n  name: HF_TOKEN\n", "- value: ***\n  name: HF_TOKEN\n"),
        ("- name: HF_TOKEN\n  value: |\n    x\n    y\n- name: B", "- name: HF_TOKEN\n  value: ***\n- name: B"),
        ("- {name: HF_TOKEN, value: x}", "- {name: HF_TOKEN, value: ***}"),
        ('[{"name": "HF_TOKEN", "value": "x"}]', '[{"name": "HF_TOKEN", "value": ***}]'),
        ("db:\n  password: >-\n    x\n\n    y\n  host: h", "db:\n  password: ***\n  host: h"),
        ("export DB_PASS=a,b\nB=2", "export DB_PASS=***\nB=2"),
        ("- - password: x", "- - password: ***"),
        ('"password": |\n  x\nhost: h', '"password": ***\nhost: h'),
        ('{"api_keys": ["x", "y"], "n": 1}', '{"api_keys": ***, "n": 1}'),
        ('{"name" : "HF_TOKEN", "value" : "x"}', '{"name" : "HF_TOKEN", "value" : ***}'),
        ("- name:  HF_TOKEN  # Ours.\n  value: x", "- name:  HF_TOKEN  # Ours.\n  value: ***"),
        ("- name: HF_TOKEN\n  value:\n    x\n- name: B", "- name: HF_TOKEN\n  value:***\n- name: B"),
        ("- value: |\n    x\n  name: HF_TOKEN\n", "- value: ***\n  name: HF_TOKEN\n"),
        ("api_keys:\n- x\n- y\nhost: h", "api_keys:***\nhost: h"),
        (
            "-----BEGIN RSA PRIVATE KEY-----\nx\n-----END RSA PRIVATE KEY-----",
            "-----BEGIN RSA PRIVATE KEY-----***-----END RSA PRIVATE KEY-----",
        ),
    ],
)
def test_in_an_embedded_file_the_secret_is_hidden_and_the_rest_is_shown(text, expected):
    assert mask_value({"data": {"file": text}}) == {"data": {"file": expected}}


def test_in_an_env_file_a_value_runs_to_the_end_of_its_line():
    assert mask_value({"app.env": "DB_PASS=a b\nB=2"}) == {"app.env": "DB_PASS=***\nB=2"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_TOKENS", "4096"),
        ("MAX_NEW_TOKENS", "auto"),
        ("BATCH_TOKENS", "8192"),
        ("TOKENS_PER_MINUTE", "1000"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("tokenizer", "gpt2"),
        ("eos_token_id", "2"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "/var/run/file"),
        ("topologyKey", "kubernetes.io/hostname"),
        ("MONKEY", "yes"),
        ("REPOSITORY", "https://git.example.com:8443/a.git@v1"),
    ],
)
def test_what_is_no_secret_is_shown_in_every_form(name, value):
    forms = {
        name: value,
        "env": [{"name": name, "value": value}],
        "args": [f"--{name}", value, f"run --{name} {value} --{name}={value}"],
        "file": f"{name}={value}\n{name}: {value}\n- name: {name}\n  value: {value}\n{json.dumps({name: value})}",
    }
    assert mask_value(forms) == forms


def test_an_embedded_reference_to_a_secret_is_shown():
    text = "- name: HF_TOKEN\n  valueFrom:\n    secretKeyRef:\n      name: creds\n      key: hf\n"
    assert mask_value(text) == text


@pytest.mark.parametrize(
    "refusal",
    [
        'v1.EnvVar{Name:"HF_TOKEN", Value:"hunter2", ValueFrom:(*v1.EnvVarSource)(nil)}',
        "env [{Name:HF_TOKEN Value:hunter2 ValueFrom:nil}]",
        r'cannot parse "{\"name\":\"HF_TOKEN\",\"value\":\"hunter2\"}"',
    ],
)
def test_a_variable_that_a_refusal_quotes_is_hidden(refusal):
    assert "hunter2" not in mask_text(refusal)


def variable(value):
    return {"kind": "RayCluster", "spec": {"env": [{"name": "HF_TOKEN", "value": value}]}}


@pytest.mark.parametrize(
    "manifest",
    [
        variable('pa"ss/word'),
        {"kind": "ConfigMap", "data": {"file": "DB_PASS='pa\"ss/word'"}},
        {"kind": "Secret", "stringData": {"anything": 'pa"ss/word\n'}},
        {"kind": "Secret", "data": {"anything": base64.b64encode(b'pa"ss/word').decode()}},
    ],
)
def test_a_known_secret_is_hidden_in_outside_text_however_it_is_escaped(manifest):
    said = r'bad pa"ss/word, "pa\"ss/word" and pa%22ss%2Fword'
    assert mask_outside_text(said) == said
    remember_secrets_in("place", manifest)
    assert mask_outside_text(said) == 'bad ***, "***" and ***'


def test_a_known_secret_is_hidden_as_go_writes_it_in_json():
    remember_secrets_in("place", variable("salt&<pepper>"))
    assert mask_outside_text(r'bad "salt\u0026\u003cpepper\u003e"') == 'bad "***"'


def test_the_password_of_a_url_is_known_without_its_user():
    remember_secrets_in("place", {"kind": "ConfigMap", "data": {"url": "postgres://app:hunter2@db/x"}})
    assert mask_outside_text("app cannot log in with hunter2") == "app cannot log in with ***"


def test_a_known_secret_is_hidden_in_the_reason_that_an_exec_failed():
    remember_secrets_in("place", variable("hunter2"))
    assert ExecFailed("the runtime cannot set hunter2").reason == "the runtime cannot set ***"


def test_a_replaced_secret_stays_hidden_since_old_pods_may_print_it():
    remember_secrets_in("place", variable("the-first"))
    remember_secrets_in("place", variable("the-second"))
    assert mask_outside_text("the-first the-second") == "*** ***"


def test_a_short_secret_or_a_user_name_does_not_garble_other_words():
    remember_secrets_in("place", {"kind": "Secret", "stringData": {"username": "training", "password": "rain"}})
    assert mask_outside_text("training failed for rain") == "training failed for ***"


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "piece", ["a", "a-", "token=", "://a:", "value: ", 'token="', " ", "\\", "name: token\n", "name: a #", "value: |\n"]
)
def test_masking_ends_on_any_long_text(piece):
    assert isinstance(mask_value(piece * 2_000 + ":"), str)
