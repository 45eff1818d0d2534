import pytest

from raysync.masking import mask_all, mask_text, mask_value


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
