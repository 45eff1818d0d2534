"""Which files are read as kubeconfigs."""

from raysync.kube.access.kubeconfig import load_kubeconfig


def test_a_tilde_that_the_shell_left_is_expanded_in_the_option_and_not_in_the_list(tmp_path, monkeypatch):
    (tmp_path / "prod").write_text("current-context: prod")
    (tmp_path / "staging").write_text("current-context: staging")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", f"~/prod:{tmp_path}/staging")
    assert load_kubeconfig("~/prod").current_context == "prod"
    assert load_kubeconfig("").current_context == "staging"
